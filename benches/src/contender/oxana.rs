//! Oxana, with its traits written out, which is all that its derives do.

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use async_trait::async_trait;
use oxana::{FromContext, JobContext, QueueConfig, QueueThrottle, Storage};
use serde::{Deserialize, Serialize};

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::{
    payload::Payload,
    setup::{Feature, MOST_PER_MS},
    tally::Tally,
};

pub const ENTRANT: Entrant = Entrant {
    name: "oxana",
    settings: "2.5.0; `dequeue_timeout` 1 ms, no default features",
    backlog_limit: None,
    connect: |url, feature| Box::pin(connect(url, feature)),
    way,
};

fn way(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Delay(_) => Some("delayed: `enqueue_at`, `schedule_poll_interval` 1 ms"),
        Feature::Retried => Some("retried: no `retry_delay`, `retry_poll_interval` 1 ms"),
        Feature::Unique => Some("unique: `unique_id`"),
        Feature::Paced { keys: 1 } => Some("rate: a queue's `throttle`"),
        _ => None,
    }
}

const POLL: Duration = Duration::from_millis(1);

struct Oxana {
    storage: Storage,
    feature: Feature,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let storage = Storage::from_url(url)?;
    Ok(Arc::new(Oxana { storage, feature }))
}

struct Queue;

impl oxana::Queue for Queue {
    fn to_config() -> QueueConfig {
        QueueConfig::as_static(QUEUE)
    }
}

/// The same queue, as a worker that throttles it knows it.
struct Throttled;

impl oxana::Queue for Throttled {
    fn to_config() -> QueueConfig {
        QueueConfig::as_static(QUEUE).throttle(QueueThrottle { window_ms: 1, limit: MOST_PER_MS })
    }
}

impl oxana::Job for Payload {
    /// The default, the type's whole path, would be stored with every job.
    fn name() -> &'static str {
        "ping"
    }
}

#[derive(Serialize, Deserialize)]
struct Unique(Payload);

impl oxana::Job for Unique {
    fn name() -> &'static str {
        "unique"
    }

    fn unique_id(&self) -> Option<String> {
        Some(self.0.index.to_string())
    }
}

struct Handler(Arc<Tally>);

impl FromContext<Arc<Tally>> for Handler {
    fn from_context(tally: &Arc<Tally>) -> Self {
        Self(tally.clone())
    }
}

#[async_trait]
impl oxana::Worker<Payload> for Handler {
    type Error = io::Error;

    async fn process(&self, payload: Payload, _: &JobContext) -> io::Result<()> {
        self.0.attempt(payload.index).await
    }

    fn retry_delay(&self, _: &Payload, _: u32) -> u64 {
        0
    }
}

#[async_trait]
impl oxana::Worker<Unique> for Handler {
    type Error = io::Error;

    async fn process(&self, job: Unique, _: &JobContext) -> io::Result<()> {
        self.0.attempt(job.0.index).await
    }
}

#[async_trait]
impl Contender for Oxana {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        match self.feature {
            Feature::Delay(delay) => {
                let due = SystemTime::now() + delay;
                self.storage.enqueue_at(Queue, payload, due.into()).await
            }
            Feature::Unique => self.storage.enqueue(Queue, Unique(payload)).await,
            _ => self.storage.enqueue(Queue, payload).await,
        }?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        self.storage.enqueue_list(Queue, payloads).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let runtime = self.storage.runtime(tally);
        let runtime = match self.feature {
            Feature::Delay(_) => runtime.schedule_poll_interval(POLL),
            Feature::Retried => runtime.retry_poll_interval(POLL),
            _ => runtime,
        };
        let runtime = match self.feature {
            Feature::Paced { .. } => runtime
                .throttled_queue_fallback_wait(POLL)
                .queue_with_concurrency::<Throttled>(concurrency),
            _ => runtime.queue_with_concurrency::<Queue>(concurrency),
        };
        runtime
            .worker::<Handler, Payload>()
            .worker::<Handler, Unique>()
            // How long it sleeps after finding the queue empty: ten seconds by default.
            .dequeue_timeout(POLL)
            .shutdown_on(async move {
                stop.cancelled().await;
                Ok(())
            })
            .run()
            .await?;
        Ok(())
    }

    async fn unsettled(&self) -> Result<u64> {
        // An acknowledgement deletes the job's record.
        Ok(self.storage.jobs_count().await? as u64)
    }
}
