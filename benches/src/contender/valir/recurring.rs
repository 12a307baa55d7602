//! Each job as a schedule of its own.
//!
//! As for the peers, no worker runs while they are stored. So the drain has to store two ticks of
//! each: the one that it runs, and the next.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::try_join_all;
use valir::Valir;

use super::{Ping, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
    setup::PERIOD,
};

const QUEUE: &str = "default";

pub struct Recurring {
    valir: Valir,
    schedules: AtomicU64,
}

impl Recurring {
    pub fn new(valir: Valir) -> Self {
        Self { valir, schedules: AtomicU64::new(0) }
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
