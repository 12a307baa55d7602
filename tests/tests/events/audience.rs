//! One topic, the workers that subscribe to it, and a log of what they hear.

use valir::{Error, EventEnvelope, Published, Queue, QueueStats, Valir, Worker, WorkerBuilder};
use valir_tests::{Store, eventually};

use crate::stage::Log;

pub struct Audience {
    pub valir: Valir,
    pub topic: String,
    pub log: Log,
}

impl Audience {
    pub async fn new(store: &Store, topic: &str) -> Self {
        Self::of(store.connect().await, topic)
    }

    pub fn of(valir: Valir, topic: &str) -> Self {
        Self { valir, topic: topic.into(), log: Log::default() }
    }

    pub fn worker(&self, subscriptions: &[&str]) -> WorkerBuilder {
        self.valir.worker().queues(subscriptions.iter().copied()).state(self.log.clone())
    }

    /// A worker for these subscriptions' `#[event_handler]`s.
    pub async fn serve(&self, subscriptions: &[&str]) -> Worker {
        self.worker(subscriptions).start().await.unwrap()
    }

    /// A worker that subscribes at run time, and notes each event as `subscription payload`.
    pub async fn listen(&self, subscriptions: &[&str]) -> Worker {
        let worker = self.valir.worker().without_queues().start().await.unwrap();
        for &subscription in subscriptions {
            let (log, name) = (self.log.clone(), subscription.to_owned());
            let note = move |event: EventEnvelope| {
                log.note(format!("{name} {}", String::from_utf8_lossy(&event.payload)));
                async {}
            };
            worker.subscribe(&self.topic, subscription, note).await.unwrap();
        }
        worker
    }

    /// Leaves these subscriptions with no worker, so that their events pile up.
    pub async fn create(&self, subscriptions: &[&str]) {
        self.listen(subscriptions).await.stop().await.unwrap();
    }

    pub async fn try_publish(&self, payload: impl ToString) -> Result<Published, Error> {
        self.valir.publish_raw(&self.topic, payload.to_string()).await
    }

    /// Returns how many subscriptions it reached.
    pub async fn publish(&self, payload: impl ToString) -> usize {
        self.try_publish(payload).await.unwrap().subscriptions
    }

    pub async fn unsubscribe(&self, subscription: &str) -> bool {
        self.valir.unsubscribe(&self.topic, subscription).await.unwrap()
    }

    pub fn queue(&self, subscription: &str) -> Queue {
        self.valir.subscription(&self.topic, subscription)
    }

    pub async fn stats(&self, subscription: &str) -> QueueStats {
        self.queue(subscription).stats().await.unwrap()
    }

    /// How many events wait for each of these subscriptions.
    pub async fn waiting(&self, subscriptions: &[&str]) -> Vec<u64> {
        let mut lengths = Vec::new();
        for subscription in subscriptions {
            lengths.push(self.stats(subscription).await.waiting());
        }
        lengths
    }

    /// The log, once no event waits or runs in these subscriptions.
    pub async fn finished(&self, subscriptions: &[&str]) -> Vec<String> {
        for subscription in subscriptions {
            let is_idle = |stats: QueueStats| stats.waiting() + stats.running == 0;
            let what = format!("{subscription} has no events left");
            eventually(&what, async || is_idle(self.stats(subscription).await)).await;
        }
        self.log.lines()
    }

    /// Like [`Self::finished`], where the order is not promised.
    pub async fn heard(&self, subscriptions: &[&str]) -> Vec<String> {
        self.finished(subscriptions).await;
        self.log.sorted()
    }
}
