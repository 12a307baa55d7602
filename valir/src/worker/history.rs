//! Counts a worker's runs, and adds them to the store's history every few seconds.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{board::Ticket, slot::Floor};
use crate::{
    backend::{Disposal, LeaseId},
    client::Valir,
    model::Tally,
    run::Ended,
};

/// How long runs are gathered before they are stored. A worker that runs nothing stores nothing.
const PERIOD: Duration = Duration::from_secs(2);

/// What a tally needs of a job from before its run.
#[derive(Clone, Copy)]
pub(super) struct Before {
    attempts: u32,
    /// How long it had been due when it was claimed: a token is the store's time of the claim, so
    /// the worker's own clock does not come into it.
    waited: u64,
    claimed_at: Instant,
}

impl Before {
    pub fn new(ticket: &Ticket) -> Self {
        Self {
            attempts: ticket.record.attempts,
            waited: LeaseId::claimed_at(ticket.stub.seat.token)
                .0
                .saturating_sub(ticket.record.due.0),
            claimed_at: ticket.stub.claimed_at,
        }
    }

    #[inline]
    pub fn tally(self, ended: &Ended, start: Instant, end: Instant) -> Tally {
        let micros = |time: Duration| time.as_secs() * 1_000_000 + u64::from(time.subsec_micros());
        let (wait, run) = (self.waited + micros(start - self.claimed_at), micros(end - start));
        let times = Tally {
            total_wait: wait,
            longest_wait: wait,
            total_run: run,
            longest_run: run,
            ..Tally::default()
        };
        let Ended::Normally(fate) = ended else { return Tally::default() };
        match fate.disposal() {
            None | Some(Disposal::Done { .. }) => Tally { succeeded: 1, ..times },
            Some(Disposal::Bury { .. }) => Tally { dead: 1, ..times },
            Some(Disposal::Retry { attempts, .. }) if *attempts > self.attempts => {
                Tally { retried: 1, ..times }
            }
            _ => Tally::default(),
        }
    }
}

pub(super) async fn keep(floor: Arc<Floor>, valir: Valir) {
    loop {
        floor.tallied.notified().await;
        sleep(PERIOD).await;
        store(&floor, &valir).await;
    }
}

/// History is not worth waiting out an outage for: what cannot be stored is left out of it.
pub(super) async fn store(floor: &Floor, valir: &Valir) {
    let tally = std::mem::take(&mut floor.lock().tally);
    if tally.runs() > 0
        && let Err(error) = valir.backend().partition(0).record_history(&tally).await
    {
        tracing::debug!(%error, "cannot record history");
    }
}
