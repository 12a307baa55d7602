//! Valir, through its macro and on its defaults.

mod declared;
mod events;
mod grouped;
mod queues;
mod raw;
mod recurring;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use valir::{Valir, WorkerBuilder};

use self::{
    declared::Declared, events::Events, grouped::Grouped, queues::Queues, raw::Raw,
    recurring::Recurring,
};
use super::{Connected, Contender, Entrant, Shift, VALIR};
use crate::{payload::Payload, setup::Feature, tally::Tally};

pub const ENTRANT: Entrant = Entrant {
    name: VALIR,
    settings: "defaults",
    backlog_limit: None,
    connect: |url, feature| Box::pin(connect(url, feature)),
    way,
};

fn way(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Retried => Some("retried: a `backoff` of 1 ms"),
        Feature::FanOut(_) => Some("fan-out: each delivery counts as a job"),
        Feature::Recurring => Some(
            "schedules: a worker stores the first ticks later, which only `schedules-10k-first` counts",
        ),
        _ => None,
    }
}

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

/// One job type, with any feature chosen on the request.
struct Typed {
    valir: Valir,
    feature: Feature,
    queues: Queues,
}

async fn connect(url: String, feature: Feature) -> Connected {
    let valir = Valir::connect(&url).await?;
    Ok(match feature {
        Feature::Raw { types } => Arc::new(Raw::new(valir, types)),
        Feature::Plain | Feature::Queues(_) | Feature::Delay(_) | Feature::Keyed => {
            Arc::new(Typed { valir, feature, queues: Queues::new(feature) })
        }
        Feature::FanOut(subscriptions) => Arc::new(Events::new(valir, subscriptions)?),
        Feature::Grouped => Arc::new(Grouped(valir)),
        Feature::Recurring | Feature::NewlyRecurring => Arc::new(Recurring::new(valir, feature)),
        _ => Arc::new(Declared::new(valir, feature).await?),
    })
}

async fn work(worker: WorkerBuilder, Shift { concurrency, tally, stop }: Shift) -> Result<()> {
    let worker = worker.state(tally).concurrency(concurrency).start().await?;
    stop.cancelled().await;
    worker.stop().await?;
    Ok(())
}

#[async_trait]
impl Contender for Typed {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        let index = payload.index;
        let request = self.valir.enqueue(Ping::from(payload));
        match self.feature {
            Feature::Queues(_) => request.queue(self.queues.next_name()),
            Feature::Delay(delay) => request.delay(delay),
            Feature::Keyed => request.idempotency_key(index.to_string()),
            _ => request,
        }
        .await?;
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let valir = &self.valir;
        let jobs = payloads.into_iter().map(Ping::from);
        match self.feature {
            Feature::Queues(_) => valir.enqueue_batch(jobs).queue(self.queues.next_name()),
            Feature::Delay(delay) => valir.enqueue_batch(jobs).delay(delay),
            Feature::Keyed => valir.enqueue_batch(jobs.map(|job| {
                let key = job.index.to_string();
                valir.enqueue(job).idempotency_key(key)
            })),
            _ => valir.enqueue_batch(jobs),
        }
        .await?;
        Ok(())
    }

    async fn work(&self, shift: Shift) -> Result<()> {
        work(self.valir.worker().queues(self.queues.names()), shift).await
    }

    async fn unsettled(&self) -> Result<u64> {
        self.queues.unsettled(&self.valir).await
    }
}
