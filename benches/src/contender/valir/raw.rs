//! The layer under the macro. The JSON is written and read here, so that the same work is timed.

use anyhow::Result;
use async_trait::async_trait;
use valir::{Enqueue, Envelope, JobContext, Queue, Valir, WorkerBuilder};

use super::queues;
use crate::{
    contender::{Contender, QUEUE, Shift},
    payload::Payload,
};

pub struct Raw {
    valir: Valir,
    /// Jobs take them in turn.
    names: Vec<String>,
}

impl Raw {
    pub fn new(valir: Valir, types: usize) -> Self {
        Self { valir, names: (0..types).map(|number| format!("raw-ping-{number}")).collect() }
    }

    fn request(&self, queue: &Queue, payload: &Payload) -> Result<Enqueue> {
        let name = &self.names[payload.index as usize % self.names.len()];
        Ok(queue.enqueue_raw(name, serde_json::to_vec(payload)?))
    }
}

#[async_trait]
impl Contender for Raw {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.request(&self.valir.queue(QUEUE), &payload)?.await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let queue = self.valir.queue(QUEUE);
        let requests = payloads.iter().map(|payload| self.request(&queue, payload));
        self.valir.enqueue_batch(requests.collect::<Result<Vec<_>>>()?).await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let handler = move |envelope: Envelope, _: JobContext| {
            let tally = tally.clone();
            async move {
                let payload: Payload = serde_json::from_slice(&envelope.payload)?;
                tally.run(payload.index).await;
                anyhow::Ok(())
            }
        };
        let handle =
            |worker: WorkerBuilder, name: &String| worker.handle_raw(name, handler.clone());
        let worker = self.names.iter().fold(self.valir.worker(), handle).queues([QUEUE]);
        let worker = worker.concurrency(concurrency).start().await?;
        stop.cancelled().await;
        worker.stop().await?;
        Ok(())
    }

    async fn unsettled(&self) -> Result<u64> {
        queues::unsettled(&[self.valir.queue(QUEUE)]).await
    }
}
