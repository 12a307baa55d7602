//! One turn of a relay: rows into the store, and then out of the table.
//!
//! It may be dropped, or its process killed, at any point. The turn then lapses, and whoever begins
//! the next one deletes the rows of the last receipt before reading any.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{
    Outbox,
    loading::{Load, Loaded},
    table::{Receipt, Row},
};
use crate::{
    backend::outbox::{Shipped, Turn},
    model::{Error, Parcel},
};

/// How long a dead relay holds up the others, unless the client's lease is shorter.
const TERM: Duration = Duration::from_secs(2);
const LONGEST_TERM: Duration = Duration::from_mins(1);

pub(super) struct Relay<'a> {
    outbox: &'a Outbox,
    /// Ends a turn before its next page.
    stopping: &'a CancellationToken,
    /// Doubles while this relay is overtaken, or slow relays would overtake each other for ever.
    term: Duration,
    /// Whether a turn has ended since the start or an error, so that no receipt is left behind.
    is_tidy: bool,
    pub relayed: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// What was committed when it began has been relayed, or the relay is stopping.
    Done,
    /// Another relay has the turn.
    Busy,
}

impl<'a> Relay<'a> {
    pub fn new(outbox: &'a Outbox, stopping: &'a CancellationToken) -> Self {
        Self { outbox, stopping, term: Self::shortest_term(outbox), is_tidy: false, relayed: 0 }
    }

    fn shortest_term(outbox: &Outbox) -> Duration {
        outbox.valir.config().store.lease.min(TERM)
    }

    pub async fn pass(&mut self) -> Result<Pass, Error> {
        let (backend, table) = (self.outbox.valir.backend(), &self.outbox.table);
        let glance = table.glance().await?;
        if !glance.has_rows && self.is_tidy {
            return Ok(Pass::Done);
        }
        let Some((mut turn, receipt)) = backend.begin_turn(&glance.identity, self.term).await?
        else {
            return Ok(Pass::Busy);
        };
        self.is_tidy = false;
        if !receipt.is_empty() {
            let damaged = |_| Error::Redis("the outbox's receipt is damaged".into());
            table.delete(&postcard::from_bytes::<Receipt>(&receipt).map_err(damaged)?).await?;
        }

        let mut newer = None;
        while newer.is_none() && !self.stopping.is_cancelled() {
            let mut page = table.page().await?;
            if let Some(first) = page.rows.iter().position(|row| row.format > Parcel::FORMAT) {
                newer = page.rows.drain(first..).next();
            }
            match self.relay(&mut turn, &page.rows).await? {
                Shipped::Yes if page.is_last => break,
                Shipped::Yes => {}
                Shipped::Outdated => newer = None,
                Shipped::Overtaken => {
                    self.term = (self.term * 2).min(LONGEST_TERM);
                    return Ok(Pass::Busy);
                }
            }
        }
        backend.end_turn(turn).await?;
        (self.term, self.is_tidy) = (Self::shortest_term(self.outbox), true);
        newer.map_or(Ok(Pass::Done), |row| {
            Err(Error::NewerRow { row: row.seq, found: row.format, known: Parcel::FORMAT })
        })
    }

    /// In as many shipments as it takes, up to the first that is refused.
    async fn relay(&mut self, turn: &mut Turn, rows: &[Row]) -> Result<Shipped, Error> {
        let Outbox { valir, table } = self.outbox;
        let mut load = Load::default();
        for row in rows {
            if let Loaded::Never(error) = load.add(valir, row).await? {
                table.mark(row.seq, &error).await?;
                tracing::error!(row = row.seq, %error, "an outbox row cannot be relayed, and is marked");
            }
            if load.shipment.is_full() {
                match self.ship(turn, std::mem::take(&mut load)).await? {
                    Shipped::Yes => {}
                    refused => return Ok(refused),
                }
            }
        }
        self.ship(turn, load).await
    }

    async fn ship(&mut self, turn: &mut Turn, load: Load) -> Result<Shipped, Error> {
        let (Load { shipment, receipt, broadcasts, .. }, backend) =
            (load, self.outbox.valir.backend());
        if receipt.0.is_empty() {
            return Ok(Shipped::Yes);
        }
        let stored = postcard::to_stdvec(&receipt).expect("numbers always serialize");
        let shipped = backend.ship(turn, shipment, &stored).await?;
        if shipped != Shipped::Yes {
            return Ok(shipped);
        }
        for event in broadcasts {
            if let Err(error) = backend.broadcast(event).await {
                tracing::warn!(%error, "events from the outbox were not broadcast");
                break;
            }
        }
        self.outbox.table.delete(&receipt).await?;
        self.relayed += receipt.0.len() as u64;
        tracing::debug!(rows = receipt.0.len(), "relayed from the outbox");
        Ok(Shipped::Yes)
    }
}
