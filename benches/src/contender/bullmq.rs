//! BullMQ's official Rust port.

use std::{sync::Arc, time::UNIX_EPOCH};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bullmq::{
    BulkJob, DeduplicationOptions, FlowJob, FlowProducer, FlowProducerOptions, Job, JobOptions,
    Queue, QueueOptions, Worker, WorkerOptions, job_scheduler::RepeatOptions,
    options::RedisConnectionOptions, types::RemoveOnFinish,
};
use serde::Deserialize;

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::{
    payload::Payload,
    setup::{Feature, LONG_WINDOW, MOST_AT_ONCE, MOST_PER_MS, PERIOD},
};

pub const ENTRANT: Entrant = Entrant {
    name: "bullmq",
    settings: "`bullmq-official` 1.4.4; `remove_on_complete`",
    backlog_limit: None,
    connect: |url, feature| Box::pin(connect(url, feature)),
    way,
};

fn way(feature: Feature) -> Option<&'static str> {
    Some(match feature {
        Feature::Delay(_) => "delayed: `delay`",
        Feature::Retried => "retried: `attempts`, with no backoff",
        Feature::Tracked => "tracked: completed jobs are kept",
        Feature::Keyed => "keyed: `deduplication` with a `ttl`",
        Feature::Unique => "unique: `deduplication` with `keep_last_if_active`",
        Feature::Debounced { .. } => {
            "debounced: `delay`, and `deduplication` with `extend` and `replace`"
        }
        Feature::Throttled { .. } => {
            "throttled: `deduplication` with a `ttl`, which drops the later calls"
        }
        Feature::Limited { keys: 1 } => "concurrency: `set_global_concurrency`",
        Feature::Paced { keys: 1 } => "rate: `set_global_rate_limit`, a fixed window",
        Feature::Grouped => "groups: a flow, whose parent is the callback",
        Feature::Recurring => "schedules: `upsert_job_scheduler` with `every`",
        _ => return None,
    })
}

const JOB: &str = "ping";

/// An idle worker sits out the whole timeout, and every job is settled before it is told to stop.
const CLOSE_TIMEOUT_MS: u64 = 50;

struct BullMq {
    connection: RedisConnectionOptions,
    queue: Queue,
    flows: Option<FlowProducer>,
    feature: Feature,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let connection = RedisConnectionOptions { url, ..RedisConnectionOptions::default() };
    let options = QueueOptions { connection: connection.clone(), ..QueueOptions::default() };
    let queue = Queue::with_options(QUEUE, options).await?;
    match feature {
        Feature::Limited { .. } => queue.set_global_concurrency(MOST_AT_ONCE).await?,
        Feature::Paced { .. } => queue.set_global_rate_limit(MOST_PER_MS, 1).await?,
        _ => {}
    }
    let mut flows = None;
    if let Feature::Grouped = feature {
        let options = FlowProducerOptions::new().connection(connection.clone());
        flows = Some(FlowProducer::with_options(options).await?);
    }
    Ok(Arc::new(BullMq { connection, queue, flows, feature }))
}

fn job_options(feature: Feature, index: u64) -> JobOptions {
    let options = JobOptions::new();
    let keyed =
        |key: u64| DeduplicationOptions { id: key.to_string(), ..DeduplicationOptions::default() };
    let lasting =
        |key| DeduplicationOptions { ttl: Some(LONG_WINDOW.as_millis() as u64), ..keyed(key) };
    match feature {
        Feature::Delay(delay) => options.delay(delay),
        Feature::Retried => options.attempts(2),
        Feature::Keyed => options.deduplication(lasting(index)),
        Feature::Unique => options.deduplication(DeduplicationOptions {
            keep_last_if_active: Some(true),
            ..keyed(index)
        }),
        Feature::Debounced { keys } => {
            options.delay(LONG_WINDOW).deduplication(DeduplicationOptions {
                extend: Some(true),
                replace: Some(true),
                ..lasting(index % keys)
            })
        }
        Feature::Throttled { keys } => options.deduplication(lasting(index % keys)),
        _ => options,
    }
}

#[async_trait]
impl Contender for BullMq {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        if let Feature::Recurring = self.feature {
            let repeat = RepeatOptions {
                every: Some(PERIOD.as_millis() as u64),
                start_date: Some((UNIX_EPOCH.elapsed()? + PERIOD).as_millis() as u64),
                ..RepeatOptions::default()
            };
            let (id, data) = (format!("s{}", payload.index), serde_json::to_value(payload)?);
            self.queue.upsert_job_scheduler(&id, repeat, Some(JOB), Some(data), None).await?;
            return Ok(());
        }
        let options = job_options(self.feature, payload.index);
        self.queue.add(JOB, payload).options(options).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        if let Some(flows) = &self.flows {
            let jobs = payloads.into_iter().map(|payload| FlowJob::new(JOB, QUEUE, payload));
            let mut children = jobs.collect::<Result<Vec<_>, _>>()?;
            flows.add(children.pop().context("the batch is empty")?.children(children)).await?;
            return Ok(());
        }
        let jobs = payloads.into_iter().map(|payload| BulkJob::new(JOB, payload));
        self.queue.add_bulk(jobs.collect()).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let is_tracked = matches!(self.feature, Feature::Tracked);
        let options = WorkerOptions {
            connection: self.connection.clone(),
            concurrency,
            remove_on_complete: Some(RemoveOnFinish::Bool(!is_tracked)),
            ..WorkerOptions::default()
        };
        let handler = move |job: Job, _| {
            let tally = tally.clone();
            async move {
                let Payload { index, .. } = Payload::deserialize(job.data())?;
                tally
                    .attempt(index)
                    .await
                    .map_err(|error| bullmq::Error::ProcessingError(error.to_string()))?;
                Ok(is_tracked.then_some(index).into())
            }
        };
        let worker = Worker::with_options(QUEUE, handler, options).await?;
        stop.cancelled().await;
        Ok(worker.close(CLOSE_TIMEOUT_MS).await?)
    }

    async fn unsettled(&self) -> Result<u64> {
        let counts = self.queue.get_job_counts().await?;
        // A schedule always has its next tick among the delayed jobs.
        let delayed = if let Feature::Recurring = self.feature { 0 } else { counts.delayed };
        Ok(counts.waiting + delayed + counts.active)
    }

    async fn stored(&self) -> Result<u64> {
        let counts = self.queue.get_job_counts().await?;
        Ok(counts.waiting + counts.delayed + counts.active + counts.waiting_children)
    }
}
