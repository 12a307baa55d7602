//! Reading the queues and the topics, and what only tests need of a store.

use std::time::Duration;

use async_trait::async_trait;

use super::{Memory, store::Store};
use crate::{
    backend::{Backlog, Census, Found, Outline},
    model::{Body, Error, Timestamp, WorkerInfo},
};

#[async_trait]
impl Census for Memory {
    async fn probe(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn workers(&self) -> Result<Option<Vec<WorkerInfo>>, Error> {
        Ok(None)
    }

    async fn outline(&self) -> Result<Outline, Error> {
        self.call(|store| {
            let queues = store.queues.iter().filter(|queue| queue.waiting() > 0);
            let topics = store.topics.iter().filter(|(_, all)| !all.is_empty());
            Outline {
                queues: queues.map(|queue| queue.name.to_string()).collect(),
                topics: topics.map(|(topic, all)| (topic.clone(), all.clone())).collect(),
            }
        })
        .await
    }

    async fn backlogs(&self, queues: &[String]) -> Result<Vec<Backlog>, Error> {
        self.call(|store| {
            let backlog = |queue: &String| Backlog {
                stats: store.stats(queue),
                oldest: store.now.since(store.first_due(queue).unwrap_or(store.now)),
            };
            queues.iter().map(backlog).collect()
        })
        .await
    }
}

impl Store {
    fn first_due(&self, queue: &str) -> Option<Timestamp> {
        let queue = &self.queues[self.find_queue(queue)?];
        let firsts =
            queue.lines.values().filter_map(|ids| ids.iter().find_map(|id| self.jobs.get(id)));
        firsts.map(|job| job.record.due).chain(queue.next_due()).min()
    }
}

impl Memory {
    /// The stored jobs that `wanted` accepts, oldest first.
    pub async fn jobs(&self, wanted: impl Fn(&Body) -> bool) -> Vec<Found> {
        let found = self.call(|store| {
            let jobs = store.jobs.iter().filter(|(_, job)| wanted(&job.record.body));
            jobs.filter_map(|(id, _)| store.look_up(*id)).collect()
        });
        found.await.unwrap_or_default()
    }

    /// Moves this store's clock ahead of tokio's.
    pub fn skip(&self, duration: Duration) {
        self.clock.skip(duration);
        self.work.notify_waiters();
    }
}
