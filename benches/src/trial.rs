//! The kinds of measurement. Each is written once, against [`Contender`], so that everyone is held
//! to the same rule.

mod drain;
mod enqueue;
mod footprint;
mod idle;
mod latency;
mod worker;

use std::{sync::Arc, time::Duration};

use anyhow::Result;

pub use self::enqueue::Feed;
use crate::{contender::Contender, setup::Setup};

#[derive(Clone, Copy)]
pub enum Trial {
    /// How fast jobs are stored.
    Enqueue(Feed),
    /// How fast a backlog is run and acknowledged.
    Drain { feed: Feed, concurrency: usize },
    /// How soon after the call to enqueue an idle worker starts the handler.
    Latency,
    /// How long after a delayed job falls due an idle worker starts the handler.
    Lateness,
    /// How much of Redis's memory a waiting job takes.
    Footprint(Feed),
    /// How many requests a worker sends when it has nothing to do.
    Idle,
}

/// What one measurement works with.
pub struct Bench {
    pub contender: Arc<dyn Contender>,
    pub redis: redis::Client,
    pub setup: Setup,
    pub jobs: usize,
    pub batch: usize,
}

/// What one measurement found.
pub struct Sample {
    /// In the order of [`Trial::figures`].
    pub figures: Vec<f64>,
    /// The time that grows with the number of jobs, filling a backlog included.
    pub busy: Duration,
}

#[derive(Clone, Copy)]
pub enum Length {
    /// As many jobs as keep the contender busy for this long.
    Time(Duration),
    /// The same count for everyone, where the figure depends on it.
    Jobs(usize),
}

#[derive(Clone, Copy)]
pub struct Figure {
    /// Tells apart the figures of a trial that has several.
    pub label: &'static str,
    pub unit: Unit,
}

#[derive(Clone, Copy)]
pub enum Unit {
    JobsPerSecond,
    Milliseconds,
    BytesPerJob,
    RequestsPerSecond,
}

impl Unit {
    pub fn more_is_better(self) -> bool {
        matches!(self, Self::JobsPerSecond)
    }
}

impl Trial {
    pub async fn run(self, bench: &Bench) -> Result<Sample> {
        match self {
            Self::Enqueue(feed) => enqueue::measure(bench, feed).await,
            Self::Drain { feed, concurrency } => drain::measure(bench, feed, concurrency).await,
            Self::Latency => latency::measure(bench, [50, 99]).await,
            Self::Lateness => latency::measure(bench, [0, 99]).await,
            Self::Footprint(feed) => footprint::measure(bench, feed).await,
            Self::Idle => idle::measure(bench).await,
        }
    }

    pub fn figures(self) -> Vec<Figure> {
        let (labels, unit): (&[_], _) = match self {
            Self::Enqueue(_) | Self::Drain { .. } => (&[""], Unit::JobsPerSecond),
            Self::Latency => (&["p50", "p99"], Unit::Milliseconds),
            Self::Lateness => (&["least", "p99"], Unit::Milliseconds),
            Self::Footprint(_) => (&[""], Unit::BytesPerJob),
            Self::Idle => (&[""], Unit::RequestsPerSecond),
        };
        labels.iter().map(|label| Figure { label, unit }).collect()
    }

    pub fn length(self) -> Length {
        let millis = |millis| Length::Time(Duration::from_millis(millis));
        match self {
            Self::Enqueue(_) => millis(500),
            Self::Drain { feed: Feed::Batches, .. } => millis(900),
            // Nearly all of this goes on filling the backlog.
            Self::Drain { feed: Feed::Tasks(_), .. } => millis(2_000),
            Self::Latency => Length::Jobs(1_000),
            Self::Lateness => Length::Jobs(200),
            Self::Footprint(_) => Length::Jobs(10_000),
            Self::Idle => Length::Jobs(0),
        }
    }
}

/// The nearest-rank percentile of at least one value.
pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100).saturating_sub(1)]
}
