//! Each job as a schedule of its own.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::task::yield_now;
use valir::{Valir, Worker};

use super::{Ping, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
    setup::PERIOD,
    tally::PATIENCE,
};

const QUEUE: &str = "default";

pub struct Recurring {
    valir: Valir,
    schedules: AtomicU64,
    /// Stores the first ticks, which the peers do in the call, and runs none.
    planner: Worker,
}

impl Recurring {
    pub async fn new(valir: Valir) -> Result<Self> {
        let planner = valir.worker().queues(["elsewhere"]).start().await?;
        Ok(Self { valir, schedules: AtomicU64::new(0), planner })
    }
}

#[async_trait]
impl Contender for Recurring {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        let schedule = self.valir.schedule(payload.index.to_string());
        schedule.every(PERIOD).job(Ping::from(payload)).await?;
        self.schedules.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn enqueue_batch(&self, payloads: Vec<Payload>) -> Result<()> {
        try_join_all(payloads.into_iter().map(|payload| self.enqueue(payload))).await.map(drop)
    }

    async fn work(&self, shift: Shift) -> Result<()> {
        work(self.valir.worker().queues([QUEUE]), shift).await
    }

    /// A tick is settled once the next one is stored.
    async fn unsettled(&self) -> Result<u64> {
        Ok(self.schedules.load(Relaxed) - self.valir.queue(QUEUE).stats().await?.scheduled)
    }

    async fn stored(&self) -> Result<u64> {
        let started = Instant::now();
        while self.unsettled().await? > 0 && started.elapsed() < PATIENCE {
            yield_now().await;
        }
        self.planner.stop().await?;
        Ok(self.valir.queue(QUEUE).len().await?)
    }
}
