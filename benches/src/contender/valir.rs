//! Valir, through its macro and on its defaults.

mod queues;
mod raw;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use valir::Valir;

use self::{queues::Queues, raw::Raw};
use super::{Connected, Contender, Entrant, Shift, VALIR};
use crate::{payload::Payload, setup::Feature, tally::Tally};

pub const ENTRANT: Entrant = Entrant {
    name: VALIR,
    settings: "defaults",
    backlog_limit: None,
    connect: |url, feature| Box::pin(connect(url, feature)),
};

#[valir::job]
async fn ping(index: u64, pad: String, tally: &Arc<Tally>) {
    drop(pad);
    tally.run(index).await;
}

impl From<Payload> for Ping {
    fn from(Payload { index, pad }: Payload) -> Self {
        Self { index, pad }
    }
}

struct Typed {
    valir: Valir,
    feature: Feature,
    queues: Queues,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let valir = Valir::connect(&url).await?;
    Ok(match feature {
        Feature::Raw => Arc::new(Raw(valir)),
        _ => Arc::new(Typed { valir, feature, queues: Queues::new(feature) }),
    })
}

#[async_trait]
impl Contender for Typed {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        let index = payload.index;
        let request = self.valir.enqueue(Ping::from(payload));
        match self.feature {
            Feature::Plain | Feature::Raw => request,
            Feature::Queues(_) => request.queue(self.queues.next_name()),
            Feature::Delay(delay) => request.delay(delay),
            Feature::Keyed => request.idempotency_key(index.to_string()),
        }
        .await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let valir = &self.valir;
        let jobs = payloads.into_iter().map(Ping::from);
        match self.feature {
            Feature::Plain | Feature::Raw => valir.enqueue_batch(jobs),
            Feature::Queues(_) => valir.enqueue_batch(jobs).queue(self.queues.next_name()),
            Feature::Delay(delay) => valir.enqueue_batch(jobs).delay(delay),
            Feature::Keyed => valir.enqueue_batch(jobs.map(|job| {
                let key = job.index.to_string();
                valir.enqueue(job).idempotency_key(key)
            })),
        }
        .await?;
        Ok(())
    }

    async fn work(&self, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
        let worker = self.valir.worker().state(tally).queues(self.queues.names());
        let worker = worker.concurrency(concurrency).start().await?;
        stop.cancelled().await;
        worker.stop().await?;
        Ok(())
    }

    async fn unsettled(&self) -> Result<u64> {
        self.queues.unsettled(&self.valir).await
    }
}
