//! What a job queue must do to be raced. To add one, give it a file here and a place in [`ALL`].

mod apalis;
mod bullmq;
mod chasquimq;
mod oxana;
mod valir;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::{payload::Payload, setup::Feature, tally::Tally};

pub const ALL: [Entrant; 5] =
    [valir::ENTRANT, chasquimq::ENTRANT, apalis::ENTRANT, bullmq::ENTRANT, oxana::ENTRANT];

pub const VALIR: &str = "valir";

/// The queue's name, wherever one must be given.
const QUEUE: &str = "bench";

#[async_trait]
pub trait Contender: Send + Sync {
    /// Returns once the job is stored.
    async fn enqueue(&self, payload: Payload) -> Result<()>;

    /// Returns once every job is stored. A peer is sent only plain and grouped jobs this way.
    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()>;

    /// Starts a worker that passes each job to the [`Tally`], and returns once it has stopped.
    async fn work(&self, shift: Shift) -> Result<()>;

    /// Asks the store how many jobs are waiting, or claimed and not yet acknowledged.
    async fn unsettled(&self) -> Result<u64>;

    /// Asks the store how many jobs it has before any has run, callbacks and first ticks included.
    async fn stored(&self) -> Result<u64> {
        self.unsettled().await
    }
}

/// A worker's orders.
pub struct Shift {
    pub concurrency: usize,
    pub tally: Arc<Tally>,
    pub stop: CancellationToken,
}

/// A contender before it has connected.
#[derive(Clone, Copy)]
pub struct Entrant {
    pub name: &'static str,
    /// Where it departs from its defaults, for the report.
    pub settings: &'static str,
    /// How it provides a feature, for the report. A peer that has no way sits out those rows.
    pub way: fn(Feature) -> Option<&'static str>,
    /// A backlog that its worker survives, if a longer one breaks it.
    pub backlog_limit: Option<usize>,
    pub connect: fn(url: String, Feature) -> BoxFuture<'static, Connected>,
}

type Connected = Result<Arc<dyn Contender>>;

impl Entrant {
    pub fn is_valir(&self) -> bool {
        self.name == VALIR
    }
}
