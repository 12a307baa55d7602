//! BullMQ's official Rust port.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use bullmq::{
    BulkJob, Job, Queue, QueueOptions, Worker, WorkerOptions, options::RedisConnectionOptions,
    types::RemoveOnFinish,
};
use serde::Deserialize;

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::payload::Payload;

pub const ENTRANT: Entrant = Entrant {
    name: "bullmq",
    settings: "`bullmq-official` 1.4.4; `remove_on_complete`",
    backlog_limit: None,
    connect: |url, _| Box::pin(connect(url)),
};

const JOB: &str = "ping";

/// An idle worker sits out the whole timeout, and every job is settled before it is told to stop.
const CLOSE_TIMEOUT_MS: u64 = 50;

struct BullMq {
    connection: RedisConnectionOptions,
    queue: Queue,
}

async fn connect(url: String) -> Connected {
    let connection = RedisConnectionOptions { url, ..RedisConnectionOptions::default() };
    let options = QueueOptions { connection: connection.clone(), ..QueueOptions::default() };
    let queue = Queue::with_options(QUEUE, options).await?;
    Ok(Arc::new(BullMq { connection, queue }))
}

#[async_trait]
impl Contender for BullMq {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.queue.add(JOB, payload).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let jobs = payloads.into_iter().map(|payload| BulkJob::new(JOB, payload));
        self.queue.add_bulk(jobs.collect()).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let options = WorkerOptions {
            connection: self.connection.clone(),
            concurrency,
            remove_on_complete: Some(RemoveOnFinish::Bool(true)),
            ..WorkerOptions::default()
        };
        let handler = move |job: Job, _| {
            let tally = tally.clone();
            async move {
                tally.run(Payload::deserialize(job.data())?.index).await;
                Ok(serde_json::Value::Null)
            }
        };
        let worker = Worker::with_options(QUEUE, handler, options).await?;
        stop.cancelled().await;
        Ok(worker.close(CLOSE_TIMEOUT_MS).await?)
    }

    async fn unsettled(&self) -> Result<u64> {
        let counts = self.queue.get_job_counts().await?;
        Ok(counts.waiting + counts.active)
    }
}
