//! A worker that ends by itself, once it has nothing left to do.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{
    WorkerBuilder, broadcasts,
    dispatcher::{Dispatcher, Mode},
};
use crate::{
    model::{Body, Error},
    outbox::Outbox,
    run::{Host, Registry, Report},
};

/// After waiting this often, the jobs are taken to go on for ever.
const MOST_WAITS: u32 = 100_000;
/// Other processes may cancel what a worker on Redis is waiting for.
const RECHECK: Duration = Duration::from_secs(1);

impl WorkerBuilder {
    /// Works until no job of its queues is ready, running or due later, and says what happened.
    ///
    /// In memory, delays, retries and debounces take no real time. It needs state only for the
    /// jobs that it meets, and fails with [`Error::Startup`] if one of those lacks some. It starts
    /// no schedule.
    ///
    /// ```standalone_crate
    /// use std::time::Duration;
    /// use valir::{Valir, job};
    ///
    /// #[job]
    /// async fn remind(order: u64) {}
    ///
    /// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
    /// let valir = Valir::in_memory();
    /// valir.enqueue(Remind { order: 7 }).delay(Duration::from_hours(24)).await?;
    /// assert_eq!(valir.worker().run_until_idle().await?.succeeded, 1);
    /// # Ok(()) }
    /// ```
    pub async fn run_until_idle(self) -> Result<Report, Error> {
        self.run_errand(Until::Idle).await
    }

    /// Like [`run_until_idle`](Self::run_until_idle), but lets only `duration` pass, and leaves
    /// the jobs that are due later. With zero, it runs what is ready now.
    pub async fn run_for(self, duration: Duration) -> Result<Report, Error> {
        self.run_errand(Until::Passed(duration)).await
    }

    async fn run_errand(self, until: Until) -> Result<Report, Error> {
        let worker = self.drain_on_shutdown(false).launch(Some(until)).await?;
        let _stops_if_the_caller_gives_up = worker.stop.clone().drop_guard();
        worker.stopped().await?;

        let (mut report, unhandled) = worker.host.meter.take_tally();
        let faults = unhandled.iter().filter_map(|name| worker.registry.faults_of(name));
        let faults: Vec<_> = faults.flatten().cloned().collect();
        if !faults.is_empty() {
            return Err(Error::Startup(faults));
        }
        let backend = worker.host.valir.backend();
        let mut queues = backend.outline().await?.queues;
        queues.extend(worker.courier.presence.queues());
        let backlogs = backend.backlogs(&Vec::from_iter(queues)).await?;
        report.waiting = backlogs.iter().map(|backlog| backlog.stats.waiting()).sum();
        Ok(report)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Until {
    Idle,
    Passed(Duration),
}

pub(super) struct Errand {
    pub until: Until,
    pub host: Arc<Host>,
    pub registry: Arc<Registry>,
    /// Heard here and not by a task, which could not say when it has no more.
    pub broadcasts: Option<mpsc::Receiver<Body>>,
    pub outboxes: Vec<Outbox>,
}

impl Errand {
    pub async fn run(mut self, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        dispatcher.mode = Mode::Draining;
        let (start, mut skipped) = (Instant::now(), Duration::ZERO);
        for _ in 0..MOST_WAITS {
            let left = match self.until {
                Until::Idle => None,
                Until::Passed(all) => Some(all.saturating_sub(start.elapsed() + skipped)),
            };
            let before = Instant::now();
            self.run_what_is_ready(dispatcher).await?;
            if left == Some(Duration::ZERO) {
                return Ok(());
            }
            let left = left.map(|left| left.saturating_sub(before.elapsed()));
            let Some(wait) = self.next_due(dispatcher).await?.into_iter().chain(left).min() else {
                return Ok(());
            };
            skipped = skipped.saturating_add(self.let_pass(wait, dispatcher).await?);
        }
        Err(Error::Invalid(format!(
            "the worker is not idle after waiting {MOST_WAITS} times; for a job that snoozes or \
             enqueues itself for ever, use `run_for` with a shorter time"
        )))
    }

    /// In rounds, since jobs, outbox rows and broadcasts make more of each other.
    async fn run_what_is_ready(&mut self, dispatcher: &mut Dispatcher) -> Result<(), Error> {
        loop {
            if dispatcher.queues().next().is_some() {
                dispatcher.look_again();
                dispatcher.work_until(Dispatcher::is_drained).await?;
            }
            // A handler may wait for a job.
            let before = dispatcher.leases_taken;
            let more = tokio::select! {
                biased;
                more = self.feed() => more?,
                failed = dispatcher.work_until(|_, _| false) => failed.map(|()| true)?,
            };
            if !more && dispatcher.leases_taken == before {
                return Ok(());
            }
        }
    }

    /// Does the work that is in no queue. Returns whether there was any.
    async fn feed(&mut self) -> Result<bool, Error> {
        let mut any = false;
        for outbox in &self.outboxes {
            any |= outbox.relay().await? > 0;
        }
        while let Some(event) = self.broadcasts.as_mut().and_then(|events| events.try_recv().ok()) {
            broadcasts::handle(&self.host, &self.registry, &event).await;
            any = true;
        }
        Ok(any)
    }

    /// How long until one of the waiting jobs may be able to run.
    async fn next_due(&self, dispatcher: &mut Dispatcher) -> Result<Option<Duration>, Error> {
        let Some(due) = dispatcher.next_due else { return Ok(None) };
        // The store also names the end of other workers' leases, which is no reason to stay.
        let queues: Vec<_> = dispatcher.queues().map(ToString::to_string).collect();
        let backlogs = self.host.valir.backend().backlogs(&queues).await?;
        let waits = backlogs.iter().map(|backlog| backlog.stats).any(|stats| {
            stats.scheduled > 0 || (!stats.paused && stats.waiting() > stats.unhandled)
        });
        Ok(waits.then(|| due.saturating_duration_since(Instant::now())))
    }

    /// Returns how much of it passed on the store's clock alone.
    async fn let_pass(
        &self,
        wait: Duration,
        dispatcher: &mut Dispatcher,
    ) -> Result<Duration, Error> {
        let wait = match self.host.valir.backend().as_memory() {
            Some(memory) if !is_paused() => {
                memory.skip(wait);
                return Ok(wait);
            }
            Some(_) => wait,
            None => wait.min(RECHECK),
        };
        timeout(wait, dispatcher.work_until(|_, _| false)).await.ok().transpose()?;
        Ok(Duration::ZERO)
    }
}

/// Whether tokio's clock stands still while the real one moves.
fn is_paused() -> bool {
    let (before, real) = (Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {
        std::hint::spin_loop();
    }
    Instant::now() == before
}
