//! How many jobs ran, and how long they waited and took.

use std::time::Duration;

/// How far back history goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Span {
    /// In steps of 15 seconds.
    #[default]
    Hour,
    /// In steps of 10 minutes.
    Day,
}

impl Span {
    pub(crate) const ALL: [Self; 2] = [Self::Hour, Self::Day];

    /// The length of one step.
    pub fn step(self) -> Duration {
        match self {
            Self::Hour => Duration::from_secs(15),
            Self::Day => Duration::from_mins(10),
        }
    }

    pub(crate) fn steps(self) -> u64 {
        match self {
            Self::Hour => 240,
            Self::Day => 144,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
        }
    }
}

/// The runs that ended in some stretch of time. One that snoozed or was interrupted is left out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Runs that succeeded.
    pub succeeded: u64,
    /// Runs that failed, and were to be tried again.
    pub retried: u64,
    /// Runs that failed, and left a dead letter.
    pub dead: u64,
    // In microseconds.
    pub(crate) total_wait: u64,
    pub(crate) total_run: u64,
    pub(crate) longest_wait: u64,
    pub(crate) longest_run: u64,
}

impl Tally {
    /// All the runs.
    pub fn runs(&self) -> u64 {
        self.succeeded + self.failed()
    }

    /// The runs that failed.
    pub fn failed(&self) -> u64 {
        self.retried + self.dead
    }

    /// How long their jobs had been due when they started. `None` if nothing ran.
    pub fn wait(&self) -> Option<Times> {
        self.times(self.total_wait, self.longest_wait)
    }

    /// How long they took. `None` if nothing ran.
    pub fn run_time(&self) -> Option<Times> {
        self.times(self.total_run, self.longest_run)
    }

    /// Makes it the tally of both.
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.succeeded += other.succeeded;
        self.retried += other.retried;
        self.dead += other.dead;
        self.total_wait = self.total_wait.saturating_add(other.total_wait);
        self.total_run = self.total_run.saturating_add(other.total_run);
        self.longest_wait = self.longest_wait.max(other.longest_wait);
        self.longest_run = self.longest_run.max(other.longest_run);
    }

    fn times(&self, total: u64, longest: u64) -> Option<Times> {
        let mean = Duration::from_micros(total.checked_div(self.runs())?);
        Some(Times { mean, longest: Duration::from_micros(longest) })
    }
}

/// How long something took, over many runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// On average.
    pub mean: Duration,
    /// At worst.
    pub longest: Duration,
}
