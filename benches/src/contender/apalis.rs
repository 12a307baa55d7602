//! apalis on its Redis backend.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::Result;
use apalis::prelude::*;
use apalis_redis::{Config, ConnectionManager, RedisStorage};
use async_trait::async_trait;

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::{payload::Payload, setup::Feature, tally::Tally};

pub const ENTRANT: Entrant = Entrant {
    name: "apalis",
    settings: "1.0.0; `batch_size(1000)`, `lock_tasks(false)`, `emit_events(false)`, 0.1 ms poll",
    // Its fetch script unpacks every due job at once, and Lua's stack has 8,000 slots.
    backlog_limit: Some(7_900),
    connect: |url, feature| Box::pin(connect(url, feature)),
    way,
};

/// Its stored retries are not raced: each waits a second or more, and no setting changes that.
fn way(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Delay(_) => Some("delayed: `run_after`, which counts in whole seconds"),
        Feature::Keyed => Some("keyed: `idempotency_key`"),
        Feature::Tracked => Some("tracked: it stores every result"),
        _ => None,
    }
}

const WORKER: &str = "worker";

/// Its latency follows this interval. Any shorter, and an idle worker does nothing but poll.
const POLL: Duration = Duration::from_micros(100);

struct Apalis {
    url: String,
    feature: Feature,
    redis: ConnectionManager,
    storage: RedisStorage<Payload>,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let redis = apalis_redis::connect(url.as_str()).await?;
    let storage = RedisStorage::new(redis.clone()).with_config(config());
    Ok(Arc::new(Apalis { url, feature, redis, storage }))
}

/// `persist_results` stays on: without it, apalis never acknowledges a job. Its pub/sub wake-up is
/// no alternative to polling: a push always goes to the scheduled set, which publishes nothing.
fn config() -> Config {
    Config::default().queue(QUEUE).batch_size(1_000).lock_tasks(false).emit_events(false)
}

/// apalis's interval, kept ticking. That one does not poll the timer that it starts on each tick,
/// so a tick that coincides with an empty fetch leaves the worker asleep until its next heartbeat.
struct SteadyInterval(IntervalStrategy);

impl PollStrategy for SteadyInterval {
    fn poll_drive(&mut self, cx: &mut Context<'_>, snapshot: &PollSnapshot) -> Poll<Option<()>> {
        let tick = self.0.poll_drive(cx, snapshot);
        while self.0.poll_drive(cx, snapshot).is_ready() {}
        tick
    }
}

async fn handle(payload: Payload, tally: Data<Arc<Tally>>) -> u64 {
    tally.run(payload.index).await;
    payload.index
}

#[async_trait]
impl Contender for Apalis {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        let index = payload.index;
        let task = TaskBuilder::new(payload);
        let task = match self.feature {
            Feature::Delay(delay) => task.run_after(delay),
            Feature::Keyed => task.idempotency_key(index.to_string()),
            _ => task,
        };
        Ok(self.storage.clone().push_task(task.build()).await?)
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        Ok(self.storage.clone().push_bulk(payloads).await?)
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let backend = RedisStorage::new(apalis_redis::connect(self.url.as_str()).await?)
            .with_config(config())
            .poll_with_strategy(SteadyInterval(IntervalStrategy::new(POLL)));
        let worker = WorkerBuilder::new(WORKER)
            .backend(backend)
            .concurrency(concurrency)
            .data(tally)
            .build(handle);
        let stopped = async move {
            stop.cancelled().await;
            Ok::<_, WorkerError>(())
        };
        Ok(worker.run_until(stopped).await?)
    }

    async fn unsettled(&self) -> Result<u64> {
        let config = self.storage.get_config();
        let counts: [u64; 3] = redis::pipe()
            .atomic()
            .zcard(config.scheduled_jobs_set())
            .llen(config.active_jobs_list())
            .scard(format!("{}:{WORKER}", config.inflight_jobs_set()))
            .query_async(&mut self.redis.clone())
            .await?;
        Ok(counts.iter().sum())
    }
}
