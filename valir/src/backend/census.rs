//! Looking at a namespace as a whole: who works there, and what waits.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use async_trait::async_trait;

use crate::model::{Error, QueueStats, Subscription, WorkerInfo};

#[async_trait]
pub(crate) trait Census {
    /// Fails if the store would refuse a job.
    async fn probe(&self) -> Result<(), Error>;

    /// The workers whose last [declaration](super::Backend::declare) still counts. `None` for a
    /// store that keeps none, because all of its workers are in this process.
    async fn workers(&self) -> Result<Option<Vec<WorkerInfo>>, Error>;

    async fn outline(&self) -> Result<Outline, Error>;

    /// One for each queue, in order.
    async fn backlogs(&self, queues: &[String]) -> Result<Vec<Backlog>, Error>;
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// Every queue that has ready or scheduled jobs, and perhaps some that had.
    pub queues: BTreeSet<String>,
    pub topics: BTreeMap<String, Vec<Subscription>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Backlog {
    pub stats: QueueStats,
    /// For how long the first of the ready jobs has been due.
    pub oldest: Duration,
}

impl Backlog {
    /// Takes in the same queue's backlog in another partition.
    pub fn add(&mut self, other: Self) {
        let QueueStats { ready, unhandled, scheduled, held, running, dead, expired, paused } =
            other.stats;
        self.stats.ready += ready;
        self.stats.unhandled += unhandled;
        self.stats.scheduled += scheduled;
        self.stats.held += held;
        self.stats.running += running;
        self.stats.dead += dead;
        self.stats.expired += expired;
        self.stats.paused |= paused;
        self.oldest = self.oldest.max(other.oldest);
    }
}
