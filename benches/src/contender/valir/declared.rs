//! The features that need a job type of their own.

use std::{io, sync::Arc};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use valir::{Enqueue, JobResult, Valir, context, debounce, job, throttle};

use super::{queues, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
    setup::{Feature, MOST_AT_ONCE, MOST_PER_MS},
    tally::Tally,
};

const QUEUE: &str = "declared";
const STUCK_BATCH: usize = 10_000;

#[context(isolate)]
struct Tenant {
    id: u64,
}

#[job(queue = "declared")]
async fn for_tenant(payload: Payload, _tenant: &Tenant, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared", handlers(first, second, third))]
struct Chained {
    index: u64,
    pad: String,
}

#[job(handles = Chained, order = 1)]
async fn first(job: Chained, tally: &Arc<Tally>) {
    tally.run(job.index).await;
}

#[job(handles = Chained, order = 2)]
async fn second(job: Chained, tally: &Arc<Tally>) {
    tally.run(job.index).await;
}

#[job(handles = Chained, order = 3)]
async fn third(job: Chained, tally: &Arc<Tally>) {
    tally.run(job.index).await;
}

#[job(queue = "declared", backoff = "1ms")]
async fn retried(payload: Payload, tally: &Arc<Tally>) -> io::Result<()> {
    tally.attempt(payload.index).await
}

#[job(queue = "declared")]
async fn tracked(payload: Payload, tally: &Arc<Tally>) -> JobResult<u64> {
    tally.run(payload.index).await;
    Ok(payload.index)
}

#[job(queue = "declared", serial(key = key, name = "line"))]
async fn serial(_key: u64, payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

/// The first of these runs until the worker is told to stop, and so holds back the rest.
#[job(queue = "declared", serial(key = u64::MAX, name = "line"))]
async fn stuck(_index: u64, stop: &CancellationToken) {
    stop.cancelled().await;
}

#[job(queue = "declared", concurrency(MOST_AT_ONCE, key = key))]
async fn limited(_key: u64, payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared", rate(MOST_PER_MS, window = "1ms", key = key))]
async fn paced(_key: u64, payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared", unique(key = payload.index))]
async fn unique(payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared")]
#[debounce("1h", key = key)]
async fn debounced(_key: u64, payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared")]
#[throttle("1h", key = key)]
async fn throttled(_key: u64, payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

#[job(queue = "declared")]
#[debounce("10ms", key = ())]
async fn briefly_debounced(payload: Payload, tally: &Arc<Tally>) {
    tally.run(payload.index).await;
}

pub struct Declared {
    valir: Valir,
    feature: Feature,
    /// Jobs that are in the queue throughout, and are no part of the measurement.
    stuck: u64,
}

impl Declared {
    pub async fn new(valir: Valir, feature: Feature) -> Result<Self> {
        let stuck = if let Feature::Held(held) = feature { held + 1 } else { 0 };
        for first in (0..stuck).step_by(STUCK_BATCH) {
            let indexes = (first..stuck).take(STUCK_BATCH);
            valir.enqueue_batch(indexes.map(|index| Stuck { index })).await?;
        }
        Ok(Self { valir, feature, stuck })
    }

    fn request(&self, payload: Payload) -> Result<Enqueue> {
        let (valir, index) = (&self.valir, payload.index);
        Ok(match self.feature {
            Feature::Context => {
                valir.enqueue(ForTenant { payload }).context(Tenant { id: index % 1_000 })
            }
            Feature::Chain => valir.enqueue(Chained { index, pad: payload.pad }),
            Feature::Retried => valir.enqueue(Retried { payload }),
            Feature::Serial { keys } => valir.enqueue(Serial { key: index % keys, payload }),
            Feature::Held(_) => valir.enqueue(Serial { key: 0, payload }),
            Feature::Limited { keys } => valir.enqueue(Limited { key: index % keys, payload }),
            Feature::Paced { keys } => valir.enqueue(Paced { key: index % keys, payload }),
            Feature::Unique => valir.enqueue(Unique { payload }),
            Feature::Debounced { keys } => valir.enqueue(Debounced { key: index % keys, payload }),
            Feature::Throttled { keys } => valir.enqueue(Throttled { key: index % keys, payload }),
            Feature::BrieflyDebounced => valir.enqueue(BrieflyDebounced { payload }),
            _ => bail!("this feature has no untracked job type"),
        })
    }
}

#[async_trait]
impl Contender for Declared {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        if let Feature::Tracked = self.feature {
            self.valir.enqueue(Tracked { payload }).track().await?;
        } else {
            self.request(payload)?.await?;
        }
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        let requests = payloads.into_iter().map(|payload| self.request(payload));
        self.valir.enqueue_batch(requests.collect::<Result<Vec<_>>>()?).await?;
        Ok(())
    }

    async fn work(&self, shift: Shift) -> Result<()> {
        work(self.valir.worker().queues([QUEUE]).state(shift.stop.clone()), shift).await
    }

    async fn unsettled(&self) -> Result<u64> {
        let all = queues::unsettled(&[self.valir.queue(QUEUE)]).await?;
        all.checked_sub(self.stuck).context("a held job was lost")
    }
}
