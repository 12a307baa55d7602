//! A worker's word that it lives: to the store, for every process to read, and to health checks.

use std::{
    any::Any,
    collections::BTreeSet,
    sync::{Arc, LazyLock, OnceLock},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as Turn, oneshot},
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{keeper::Keeper, slot::Floor};
use crate::{
    backend::{Backend, Roster, Steps},
    client::{Member, Valir},
    model::{Error, WorkerInfo},
    outbox::Outbox,
    run::{Host, Registry},
};

/// Under a short lease, declaring at a third of this keeps an idle worker quiet.
const SHORTEST_TERM: Duration = Duration::from_secs(6);

static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let variable = ["HOSTNAME", "COMPUTERNAME"].into_iter().find_map(|it| std::env::var(it).ok());
    let name = variable.or_else(|| std::fs::read_to_string("/proc/sys/kernel/hostname").ok());
    name.unwrap_or_default().trim().into()
});

pub(super) struct Presence {
    host: Arc<Host>,
    floor: Arc<Floor>,
    keeper: Arc<Keeper>,
    steps: Steps,
    /// Those that it relays.
    pub outboxes: Vec<Outbox>,
    queues: Mutex<BTreeSet<String>>,
    started_at: SystemTime,
    /// When its shutdown began, which is earlier than its `stop` if a server goes first.
    pub leaving_since: OnceLock<Instant>,
    /// Held during each periodic declaration, so that none can follow the resignation.
    resigned: Turn<bool>,
}

impl Presence {
    pub fn new(
        keeper: &Arc<Keeper>,
        floor: &Arc<Floor>,
        registry: &Registry,
        outboxes: Vec<Outbox>,
    ) -> Arc<Self> {
        Arc::new(Self {
            host: keeper.host.clone(),
            floor: floor.clone(),
            keeper: keeper.clone(),
            steps: registry.steps.clone(),
            outboxes,
            queues: Mutex::new(registry.queues.clone()),
            started_at: SystemTime::now(),
            leaving_since: OnceLock::new(),
            resigned: Turn::new(false),
        })
    }

    pub fn queues(&self) -> Vec<String> {
        self.queues.lock().iter().cloned().collect()
    }

    pub async fn add_queue(&self, queue: String) {
        self.queues.lock().insert(queue);
        self.repeat(self.host.valir.backend()).await;
    }

    /// Tells the other workers which steps this one links, and learns theirs.
    pub async fn declare(&self) -> Result<Roster, Error> {
        self.host.valir.backend().declare(&self.info(), &self.steps, self.term()).await
    }

    /// Starts what reports on the worker for as long as it lives.
    #[cfg_attr(
        not(feature = "metrics"),
        expect(clippy::unnecessary_wraps, reason = "gauges can fail")
    )]
    pub fn start(self: &Arc<Self>) -> Result<Vec<AbortOnDropHandle<()>>, Error> {
        let tasks = [
            // On the keeper's thread, where no handler can hold it up.
            self.keeper.runtime.spawn(self.clone().keep_declaring()),
            // A backlog matters most when handlers block the runtime, and a timer on that thread
            // keeps no paused clock busy.
            #[cfg(feature = "metrics")]
            crate::backend::background::runtime()?
                .spawn(super::gauges::of_queues(&self.host, self)),
            #[cfg(feature = "metrics")]
            tokio::spawn(super::gauges::of_outboxes(self.host.clone(), self.outboxes.clone())),
        ];
        Ok(tasks.map(AbortOnDropHandle::new).into())
    }

    async fn keep_declaring(self: Arc<Self>) {
        while self.host.valir.backend().is_durable() {
            sleep(self.term() / 3).await;
            self.repeat(self.host.valir.detached()).await;
        }
    }

    pub async fn resign(&self) {
        *self.resigned.lock().await = true;
        let _it_expires_anyway =
            self.host.valir.backend().declare(&self.info(), &self.steps, Duration::ZERO).await;
    }

    async fn repeat(&self, backend: &dyn Backend) {
        let resigned = self.resigned.lock().await;
        if !*resigned {
            let _tried_again_soon = backend.declare(&self.info(), &self.steps, self.term()).await;
        }
    }

    /// Jobs wait for a dead worker's steps, so those count for no longer than its leases.
    fn term(&self) -> Duration {
        let lease = self.host.valir.config().store.lease;
        if self.steps.is_empty() { lease.max(SHORTEST_TERM) } else { lease }
    }

    fn is_stopping(&self) -> bool {
        self.leaving_since.get().is_some()
    }
}

/// The outboxes that this client's workers relay.
pub(crate) fn relayed_outboxes(valir: &Valir) -> Vec<Outbox> {
    let members = valir.crew().members();
    let all =
        members.iter().filter_map(|member| (&**member as &dyn Any).downcast_ref::<Presence>());
    all.flat_map(|presence| presence.outboxes.clone()).collect()
}

#[async_trait]
impl Member for Presence {
    fn info(&self) -> WorkerInfo {
        let (concurrency, running) = {
            let board = &self.floor.lock().board;
            (board.concurrency(), board.running)
        };
        WorkerInfo {
            id: self.host.id.clone(),
            host: MACHINE.clone(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: self.started_at,
            seen_at: SystemTime::now(),
            concurrency,
            running,
            stopping: self.is_stopping(),
            queues: self.queues(),
            leases: self.keeper.holdings().iter().map(|holding| holding.token()).collect(),
        }
    }

    async fn pulse(&self) -> bool {
        let (probe, answered) = oneshot::channel();
        {
            let probes = &mut self.floor.lock().probes;
            probes.retain(|earlier| !earlier.is_closed());
            probes.push(probe);
        }
        self.floor.changed.notify_one();
        tokio::select! {
            biased;
            // A shutdown has a deadline of its own, and rests the dispatcher now and then.
            () = self.host.stopping.cancelled() => true,
            alive = async { answered.await.is_ok() && self.keeper.pulse().await } => alive,
        }
    }
}
