//! The layer under the macro. The JSON is written and read here, so that the same work is timed.

use anyhow::Result;
use async_trait::async_trait;
use valir::{Envelope, JobContext, Valir};

use super::queues;
use crate::{
    contender::{Contender, QUEUE, Shift},
    payload::Payload,
};

const JOB: &str = "raw-ping";

pub struct Raw(pub Valir);

#[async_trait]
impl Contender for Raw {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.0.queue(QUEUE).enqueue_raw(JOB, serde_json::to_vec(&payload)?).await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let queue = self.0.queue(QUEUE);
        let requests = payloads
            .iter()
            .map(|payload| Ok(queue.enqueue_raw(JOB, serde_json::to_vec(payload)?)))
            .collect::<Result<Vec<_>>>()?;
        self.0.enqueue_batch(requests).await?;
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
        let worker = self.0.worker().handle_raw(JOB, handler).queues([QUEUE]);
        let worker = worker.concurrency(concurrency).start().await?;
        stop.cancelled().await;
        worker.stop().await?;
        Ok(())
    }

    async fn unsettled(&self) -> Result<u64> {
        queues::unsettled(&[self.0.queue(QUEUE)]).await
    }
}
