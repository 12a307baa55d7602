//! What a store must do for the relays of an outbox.
//!
//! Relays take turns, which keeps rows in order. A store takes a shipment only from the relay whose
//! turn it is, and keeps its receipt until the next shipment or the end of the turn. A relay does
//! either only once the receipt's rows are deleted, so no row is stored twice.

use std::time::Duration;

use async_trait::async_trait;

use super::{CHUNK_COST, cost};
use crate::model::{Error, JobId, Submission};

#[async_trait]
pub(crate) trait Turns {
    /// `None` while another relay has the turn. Else the turn, and the receipt that the last one
    /// left, which may be empty.
    async fn begin_turn(
        &self,
        outbox: &str,
        term: Duration,
    ) -> Result<Option<(Turn, Vec<u8>)>, Error>;

    /// Stores all the jobs and the receipt, or nothing. It starts the turn's term again.
    async fn ship(
        &self,
        turn: &mut Turn,
        shipment: Shipment,
        receipt: &[u8],
    ) -> Result<Shipped, Error>;

    /// Drops the receipt too. It does nothing if the turn has become another's.
    async fn end_turn(&self, turn: Turn) -> Result<(), Error>;
}

pub(crate) struct Turn {
    pub(super) outbox: String,
    /// Changes with each shipment.
    pub(super) token: u64,
    /// After this long without a shipment, another relay may take over.
    pub(super) term: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shipped {
    Yes,
    /// It has events that rest on topics which have changed since.
    Outdated,
    /// The turn is another relay's.
    Overtaken,
}

/// Jobs in order, each with the id that it must keep if it has one.
#[derive(Default)]
pub(crate) struct Shipment {
    pub(super) jobs: Vec<Submission>,
    pub(super) ids: Vec<Option<JobId>>,
    cost: usize,
}

impl Shipment {
    pub fn push(&mut self, id: Option<JobId>, job: Submission) {
        self.cost += cost(&job);
        self.jobs.push(job);
        self.ids.push(id);
    }

    /// By the measure of [`chunk_len`](super::chunk_len).
    pub fn is_full(&self) -> bool {
        self.cost >= CHUNK_COST
    }

    /// Versions only grow, so if the oldest is the store's, all are.
    pub(super) fn topics_version(&self) -> Option<u64> {
        self.jobs.iter().filter_map(|job| job.topics_version).min()
    }
}
