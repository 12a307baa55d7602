//! Each job as a schedule of its own.
//!
//! A call stores the schedule, and a worker stores each of its ticks. As for the peers, no worker
//! runs while the calls are timed, and a drain runs one tick of each schedule and stores the next.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use tokio::task::yield_now;
use valir::Valir;

use super::{Ping, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
    setup::{Feature, PERIOD},
    tally::PATIENCE,
};

const QUEUE: &str = "default";

pub struct Recurring {
    valir: Valir,
    feature: Feature,
    schedules: AtomicU64,
}

impl Recurring {
    pub fn new(valir: Valir, feature: Feature) -> Self {
        Self { valir, feature, schedules: AtomicU64::new(0) }
    }

    /// By a worker of another queue, which runs none of them.
    async fn store_first_ticks(&self) -> Result<()> {
        let planner = self.valir.worker().queues(["elsewhere"]).start().await?;
        let started = Instant::now();
        while self.unsettled().await? > 0 {
            ensure!(started.elapsed() < PATIENCE, "a schedule got no tick");
            yield_now().await;
        }
        planner.stop().await?;
        Ok(())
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
        if let Feature::Recurring = self.feature {
            self.store_first_ticks().await?;
        }
        let (mut count, mut last) = (0, None);
        loop {
            let mut page = self.valir.schedules(last.as_deref()).await?;
            count += page.len() as u64;
            match page.pop() {
                Some(schedule) => last = Some(schedule.name),
                None => return Ok(count),
            }
        }
    }
}
