//! The memory backend: the same transitions as Redis's, under one lock, on tokio's clock.

mod amend;
#[cfg(feature = "cache")]
mod cache;
mod census;
mod claim;
mod clock;
mod expiring;
mod gates;
mod groups;
mod limiter;
mod lock;
mod merge;
mod operate;
mod outbox;
mod queue;
mod schedules;
mod settle;
mod store;
mod windows;

use std::{pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc},
    time::timeout,
};

use self::{clock::Clock, store::Store};
use super::{
    AfterCancel, Backend, Checkpoint, Claimed, Ending, Exchanged, Flow, Found, Hints, LeaseId,
    Patience, Renewal, Roster, Settings, Settlement, Steps, Subscribers, Sweep, Term, Topic, Want,
    Watch, topics::Inbox,
};
use crate::model::{Admission, Body, Error, JobId, Key, Record, Submission, WorkerInfo};

pub(crate) struct Memory {
    store: Mutex<Store>,
    clock: Clock,
    hints: Hints,
    /// Wakes every idle worker.
    work: Notify,
    locks: Mutex<lock::Lines>,
    windows: Mutex<limiter::Windows>,
    #[cfg(feature = "cache")]
    caches: cache::Caches,
    inboxes: Mutex<Vec<Inbox>>,
    outboxes: Mutex<outbox::Outboxes>,
}

impl Memory {
    pub fn new(settings: &Settings) -> Self {
        Self {
            store: Mutex::new(Store::new(settings.keep_results)),
            clock: Clock::default(),
            hints: Hints::default(),
            work: Notify::new(),
            locks: Mutex::default(),
            windows: Mutex::new(limiter::Windows::new()),
            #[cfg(feature = "cache")]
            caches: cache::Caches::default(),
            inboxes: Mutex::default(),
            outboxes: Mutex::default(),
        }
    }

    /// One atomic step, as a script is on Redis.
    fn step<T>(&self, change: impl FnOnce(&mut Store) -> T) -> T {
        let mut store = self.store.lock();
        store.advance_to(self.clock.now());
        let reply = change(&mut store);
        let (wake, hints) = (std::mem::take(&mut store.wake), std::mem::take(&mut store.hints));
        drop(store);
        if wake {
            self.work.notify_waiters();
        }
        if !hints.is_empty() {
            self.hints.send(hints);
        }
        reply
    }

    /// A step that lets other tasks run now and then, as a call to Redis would.
    async fn call<T>(&self, change: impl FnOnce(&mut Store) -> T) -> Result<T, Error> {
        tokio::task::consume_budget().await;
        Ok(self.step(change))
    }
}

#[async_trait]
impl Backend for Memory {
    async fn submit(&self, jobs: Vec<Submission>) -> Result<Vec<Admission>, Error> {
        self.call(|store| jobs.into_iter().map(|job| store.submit(job)).collect()).await
    }

    async fn exchange(
        &self,
        settlements: &[Settlement],
        want: Option<&Want>,
        _: Patience,
    ) -> Result<Exchanged, Error> {
        self.call(|store| Exchanged {
            lost: store.settle(settlements),
            claimed: want.map(|want| store.claim(want)).unwrap_or_default(),
        })
        .await
    }

    async fn claim_when_ready(
        &self,
        want: &Want,
        _at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Claimed, Error> {
        let work = self.work.notified();
        let known = self.step(|store| store.news_for(want));
        let mut roused = pin!(async {
            tokio::select! {
                () = work => {}
                () = interrupt.notified() => {}
            }
        });
        match known {
            Some(Duration::ZERO) => {}
            Some(until_due) => drop(timeout(until_due, &mut roused).await),
            None => roused.await,
        }
        self.call(|store| store.claim(want)).await
    }

    async fn renew(&self, leases: &[LeaseId], term: Term) -> Result<Renewal, Error> {
        self.call(|store| store.renew(leases, term)).await
    }

    async fn checkpoint(
        &self,
        lease: &LeaseId,
        id: JobId,
        what: Checkpoint,
    ) -> Result<bool, Error> {
        self.call(|store| store.checkpoint(lease, id, what)).await
    }

    async fn look_up(&self, id: JobId) -> Result<Option<Found>, Error> {
        self.call(|store| store.look_up(id)).await
    }

    async fn ending(&self, id: JobId) -> Result<Ending, Error> {
        self.call(|store| store.ending(id)).await
    }

    async fn set_flow(&self, queue: &str, flow: Flow) -> Result<(), Error> {
        self.call(|store| store.set_flow(queue, flow)).await
    }

    async fn purge_some(&self, queue: &str) -> Result<(u64, bool), Error> {
        self.call(|store| (store.purge(queue), false)).await
    }

    async fn dead(
        &self,
        queue: &str,
        cursor: Option<u64>,
    ) -> Result<(Vec<Record>, Option<u64>), Error> {
        self.call(|store| store.dead(queue, cursor)).await
    }

    async fn take_pending(&self, key: &Key, after: AfterCancel) -> Result<Vec<Body>, Error> {
        self.call(|store| store.take_pending(key, after)).await
    }

    async fn sweep_pending(
        &self,
        sweep: Sweep<'_>,
        _: u64,
    ) -> Result<(Vec<JobId>, Option<u64>), Error> {
        self.call(|store| (store.sweep_pending(sweep), None)).await
    }

    async fn topic(&self, topic: &str, wanted: Option<&Subscribers>) -> Result<Subscribers, Error> {
        self.call(|store| {
            if let Some(wanted) = wanted.filter(|wanted| wanted.version == store.topics_version) {
                store.topics.insert(topic.into(), wanted.all.clone());
                store.topics_version += 1;
            }
            let all = store.topics.get(topic).cloned().unwrap_or_default();
            Subscribers { version: store.topics_version, epoch: 0, all }
        })
        .await
    }

    async fn broadcast(&self, event: Body) -> Result<(), Error> {
        self.inboxes.lock().retain(|inbox| inbox.put(event.clone()));
        Ok(())
    }

    async fn hear_broadcasts(&self) -> Result<mpsc::Receiver<Body>, Error> {
        let (inbox, events) = Inbox::new();
        self.inboxes.lock().push(inbox);
        Ok(events)
    }

    async fn declare(&self, _: &WorkerInfo, steps: &Steps, _: Duration) -> Result<Roster, Error> {
        self.store.lock().annals.steps.extend(steps.iter().cloned());
        // Every worker of this store is in this program, so all link the same steps.
        Ok(Roster::default())
    }

    fn watch(&self, topic: Topic) -> Watch {
        self.hints.watch(topic, None)
    }

    fn detached(self: Arc<Self>) -> Arc<dyn Backend> {
        self
    }

    #[cfg(feature = "cache")]
    fn cache(&self, name: &str) -> Arc<dyn super::cache::CacheStore> {
        self.caches.lock().entry(name.into()).or_default().clone()
    }

    fn is_durable(&self) -> bool {
        false
    }

    fn as_memory(&self) -> Option<&Self> {
        Some(self)
    }
}
