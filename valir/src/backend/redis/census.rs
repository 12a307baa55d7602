//! Reading the workers, the queues and the topics.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use async_trait::async_trait;
use redis::Value;

use super::{
    Client, Redis, format, library,
    request::{bytes, garbled, list, reply},
};
use crate::{
    backend::{Backlog, Census, Outline},
    model::{Error, QueueStats, WorkerInfo},
};

/// Few enough for Redis to count them in a millisecond or two.
const QUEUES_AT_ONCE: usize = 128;

#[async_trait]
impl Census for Redis {
    async fn probe(&self) -> Result<(), Error> {
        self.on_each(Client::probe).await.map(drop)
    }

    async fn workers(&self) -> Result<Option<Vec<WorkerInfo>>, Error> {
        let described = list(self.0.read(self.0.script(&library::WORKERS)).await?)?;
        let read = |worker| serde_json::from_slice(&bytes(worker).ok()?).ok();
        Ok(Some(described.into_iter().filter_map(read).collect()))
    }

    async fn outline(&self) -> Result<Outline, Error> {
        let mut outline = Outline::default();
        for own in self.on_each(|client| client.read(client.script(&library::OUTLINE))).await? {
            let (ready, scheduled, topics): (Vec<String>, Vec<String>, Vec<Value>) = reply(own)?;
            outline.queues.extend(ready.into_iter().chain(scheduled));
            let mut topics = topics.into_iter();
            while let Some((topic, subscriptions)) = topics.next().zip(topics.next()) {
                let subscriptions =
                    format::read_list(&bytes(subscriptions)?).ok_or_else(garbled)?;
                outline.topics.insert(reply(topic)?, subscriptions);
            }
        }
        Ok(outline)
    }

    async fn backlogs(&self, queues: &[String]) -> Result<Vec<Backlog>, Error> {
        let mut sums = vec![Backlog::default(); queues.len()];
        for backlogs in self.on_each(|client| client.backlogs(queues)).await? {
            sums.iter_mut().zip(backlogs).for_each(|(sum, backlog)| sum.add(backlog));
        }
        Ok(sums)
    }
}

impl Client {
    async fn probe(&self) -> Result<Value, Error> {
        // Nothing else would notice a policy that was changed under open connections.
        if let Some(node) = self.server.topology.known_primary(|| self.prefix.as_bytes()) {
            node.may_evict.store(true, Relaxed);
        }
        self.read(self.script(&library::PROBE)).await
    }

    async fn backlogs(&self, queues: &[String]) -> Result<Vec<Backlog>, Error> {
        let mut backlogs = Vec::with_capacity(queues.len());
        for queues in queues.chunks(QUEUES_AT_ONCE) {
            let mut request = self.script(&library::STATS);
            request.arg(queues);
            for counts in list(self.read(request).await?)? {
                let (ready, unhandled, scheduled, held, running, dead, expired, paused, oldest) =
                    reply(counts)?;
                backlogs.push(Backlog {
                    stats: QueueStats {
                        ready,
                        unhandled,
                        scheduled,
                        held,
                        running,
                        dead,
                        expired,
                        paused,
                    },
                    oldest: Duration::from_micros(oldest),
                });
            }
        }
        Ok(backlogs)
    }
}
