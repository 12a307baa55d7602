//! A worker from start to end, and above all its shutdown.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    closures::Closures,
    dispatcher::{Dispatcher, Mode},
    errand::Errand,
    history,
    slot::Floor,
    trip::Courier,
};
use crate::{
    client::{Membership, Pending},
    model::Error,
    run::{Host, Started},
};

/// How long a worker with nothing to store waits for the answer to its last claim.
const LAST_CLAIM: Duration = Duration::from_secs(2);

/// What a worker left undone when it stopped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shutdown {
    /// Runs that failed after the signal or were aborted. They were handed back with no attempt used.
    pub interrupted: u64,
    /// Jobs whose end could not be stored in time, because Redis was away or the handler would
    /// not yield. Unless this process stores it after all, they run again when their lease expires.
    pub unsettled: u64,
    /// Closures that were aborted or never started.
    pub closures_dropped: u64,
    /// Jobs still waiting in a memory store, which ends with the process.
    pub left_in_memory: u64,
}

pub(super) type Report = Option<Result<Shutdown, Error>>;

pub(super) struct Life {
    pub host: Arc<Host>,
    pub floor: Arc<Floor>,
    pub courier: Arc<Courier>,
    pub closures: Arc<Closures>,
    pub stop: CancellationToken,
    pub timeout: Duration,
    pub drains: bool,
    pub report: watch::Sender<Report>,
    pub membership: Membership,
    /// What runs on the keeper's thread.
    pub _tasks: Vec<AbortOnDropHandle<()>>,
}

impl Life {
    pub async fn live(self, mut dispatcher: Dispatcher, errand: Option<Errand>) {
        let recording = history::keep(self.floor.clone(), self.host.valir.clone());
        let _recording = AbortOnDropHandle::new(tokio::spawn(recording));
        let working = async {
            match errand {
                Some(errand) => errand.run(&mut dispatcher).await,
                None => dispatcher.work_until(|_, _| false).await,
            }
        };
        let served = tokio::select! {
            biased;
            () = self.stop.cancelled() => Ok(()),
            ended = working => ended,
        };
        let stopped = match served {
            Ok(()) => self.shut_down(&mut dispatcher).await,
            failed => failed,
        };
        if let Err(error) = stopped {
            tracing::error!(worker = self.host.id, %error, "the worker cannot go on");
            self.floor.lock().board.hand_back_waiting(Instant::now());
            self.closures.close();
            self.host.stopping.cancel();
            self.host.aborting.cancel();
            self.membership.fail();
            self.report.send_replace(Some(Err(error)));
        }
        self.floor.close();
    }

    async fn shut_down(&self, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        tracing::info!(worker = self.host.id, "the worker is stopping");
        // Part of the timeout is kept for storing what is aborted.
        let reserve = (self.timeout / 25).clamp(Duration::from_millis(250), Duration::from_secs(1));
        let patience = self.timeout.saturating_sub(reserve).max(self.timeout / 2);
        let since = *self.courier.presence.leaving_since.get_or_init(Instant::now);
        let abort_at = since + patience.min(Duration::from_hours(24 * 365));
        {
            let board = &mut self.floor.lock().board;
            board.started = Started::WhileDraining;
            if !self.drains {
                board.hand_back_waiting(Instant::now());
            }
        }
        self.closures.close();
        self.host.stopping.cancel();

        let mut finished = tokio::select! {
            biased;
            finished = self.finish(dispatcher) => finished.map(|()| true)?,
            () = sleep_until(abort_at) => false,
            () = self.host.aborting.cancelled() => false,
        };
        if !finished {
            dispatcher.mode = Mode::Closing;
            self.floor.lock().board.hand_back_waiting(Instant::now());
            self.host.aborting.cancel();
            finished = timeout(reserve * 9 / 10, self.finish(dispatcher))
                .await
                .ok()
                .transpose()?
                .is_some();
        }
        let report = self.count(dispatcher).await;
        self.membership.leave();
        self.report.send_replace(Some(Ok(report)));

        if !finished {
            // A handler that does not yield keeps its lease until it returns. After that, storing
            // is worth trying for as long as the leases could last.
            dispatcher.work_until(|_, board| board.is_idle()).await?;
            let lease = self.host.valir.config().store.lease;
            timeout(lease, self.finish(dispatcher)).await.ok().transpose()?;
        }
        Ok(())
    }

    /// Ends the work in hand, however long that takes.
    async fn finish(&self, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        let drains = self.drains && !self.host.aborting.is_cancelled();
        dispatcher.mode = if drains { Mode::Draining } else { Mode::Closing };
        tokio::select! {
            biased;
            failed = dispatcher.work_until(|_, _| false) => failed?,
            () = self.closures.finished() => {}
        }
        if drains {
            self.drain(dispatcher).await?;
            dispatcher.mode = Mode::Closing;
        }
        dispatcher.work_until(Dispatcher::is_settled).await?;

        // A claim that is still in flight may bring jobs, which must be handed back.
        let answered =
            dispatcher.work_until(|it, board| !it.has_claims_in_flight() && it.is_settled(board));
        // Resigning changes the roster, and a claim that learnt of that would declare the worker again.
        let last_words = async { (answered.await, self.courier.presence.resign().await).0 };
        let last_words =
            async { tokio::join!(last_words, history::store(&self.floor, &self.host.valir)).0 };
        timeout(LAST_CLAIM, last_words).await.ok().transpose()?;
        dispatcher.work_until(Dispatcher::is_settled).await
    }

    /// Runs what is ready or debounced, in rounds, since those runs may make more.
    async fn drain(&self, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        let (queues, pending) =
            (dispatcher.queues().cloned().collect::<Vec<_>>(), self.host.valir.pending());
        let mut flushed = HashSet::new();
        for round in (0..).take_while(|_| !queues.is_empty()) {
            dispatcher.look_again();
            dispatcher.work_until(Dispatcher::is_drained).await?;
            if round == Pending::MOST_ROUNDS {
                break;
            }
            let before = flushed.len();
            // If the store is away, the calls stay pending there.
            flushed.extend(pending.release(&queues).await.unwrap_or_default());
            if flushed.len() == before {
                break;
            }
        }
        Ok(())
    }

    async fn count(&self, dispatcher: &mut Dispatcher) -> Shutdown {
        let mut report = {
            let board = &self.floor.lock().board;
            Shutdown {
                interrupted: board.interruptions,
                unsettled: (dispatcher.unsettled(board) + board.running) as u64,
                closures_dropped: self.closures.dropped(),
                left_in_memory: 0,
            }
        };
        let backend = self.host.valir.backend();
        let queues: Vec<_> =
            dispatcher.queues().filter(|_| !backend.is_durable()).cloned().collect();
        for queue in &queues {
            report.left_in_memory += backend.stats(queue).await.map_or(0, |stats| stats.waiting());
        }
        if (Shutdown { interrupted: 0, ..report }) == Shutdown::default() {
            tracing::info!(worker = self.host.id, report.interrupted, "the worker has stopped");
        } else {
            tracing::warn!(
                worker = self.host.id,
                ?report,
                "the worker has stopped, and left work undone"
            );
        }
        report
    }
}
