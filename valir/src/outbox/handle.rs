//! An outbox, as an operator or a test sees it.

use std::{fmt, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Pool,
    relay::{Pass, Relay},
    service::BUSY_PAUSE,
    table::Table,
};
use crate::{
    client::Valir,
    model::{Error, JobId},
};

impl Valir {
    /// This namespace's rows in the [outbox](crate::outbox) of `pool`'s database.
    pub fn outbox(&self, pool: impl Pool) -> Outbox {
        let table = Table::new(pool.into_database(), &self.config().store.namespace);
        Outbox { valir: self.clone(), table }
    }
}

/// One namespace's rows in one database, from [`Valir::outbox`].
#[derive(Clone)]
pub struct Outbox {
    pub(super) valir: Valir,
    pub(super) table: Table,
}

/// How an outbox is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How long ago the first row that waits was written, on the database's clock. Zero if none
    /// waits.
    pub lag: Duration,
    /// The rows that could not be relayed.
    pub marked: u64,
}

/// A row that could not be relayed. It stays until it is retried, or deleted with SQL.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MarkedRow {
    /// Its primary key.
    pub seq: i64,
    /// What `in_tx` returned, unless that is damaged.
    pub id: Option<JobId>,
    /// Why it could not.
    pub error: String,
}

impl Outbox {
    /// Its cost does not grow with the rows that wait.
    pub async fn stats(&self) -> Result<Stats, Error> {
        self.table.stats().await
    }

    /// The first 100 rows that could not be relayed.
    pub async fn marked(&self) -> Result<Vec<MarkedRow>, Error> {
        self.table.marked().await
    }

    /// Lets the relays try every marked row again. Returns how many there were.
    pub async fn retry_marked(&self) -> Result<u64, Error> {
        self.table.unmark().await
    }

    /// Relays what is committed, without a worker, and returns how many rows that was. If another
    /// relay is at work, it waits for its turn.
    pub async fn relay(&self) -> Result<u64, Error> {
        let never = CancellationToken::new();
        let mut relay = Relay::new(self, &never);
        while relay.pass().await? == Pass::Busy {
            sleep(BUSY_PAUSE).await;
        }
        Ok(relay.relayed)
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outbox").field(&self.valir).finish()
    }
}
