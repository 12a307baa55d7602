//! Oxana, with its traits written out, which is all that its derives do.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use oxana::{FromContext, JobContext, QueueConfig, Storage};

use super::{Connected, Contender, Entrant, QUEUE, Shift};
use crate::{payload::Payload, tally::Tally};

pub const ENTRANT: Entrant = Entrant {
    name: "oxana",
    settings: "2.5.0; `dequeue_timeout` 1 ms, no default features",
    backlog_limit: None,
    connect: |url, _| Box::pin(connect(url)),
};

struct Oxana(Storage);

async fn connect(url: String) -> Connected {
    let storage = Storage::from_url(url)?;
    Ok(Arc::new(Oxana(storage)))
}

struct Queue;

impl oxana::Queue for Queue {
    fn to_config() -> QueueConfig {
        QueueConfig::as_static(QUEUE)
    }
}

impl oxana::Job for Payload {
    /// The default, the type's whole path, would be stored with every job.
    fn name() -> &'static str {
        "ping"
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
    type Error = Infallible;

    async fn process(&self, payload: Payload, _: &JobContext) -> Result<(), Infallible> {
        self.0.run(payload.index).await;
        Ok(())
    }
}

#[async_trait]
impl Contender for Oxana {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.0.enqueue(Queue, payload).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        self.0.enqueue_list(Queue, payloads).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        self.0
            .runtime(tally)
            .queue_with_concurrency::<Queue>(concurrency)
            .worker::<Handler, Payload>()
            // How long it sleeps after finding the queue empty: ten seconds by default.
            .dequeue_timeout(Duration::from_millis(1))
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
        Ok(self.0.jobs_count().await? as u64)
    }
}
