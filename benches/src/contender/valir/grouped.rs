//! Each batch as a group, whose callback is the batch's last job.

use anyhow::{Context, Result};
use async_trait::async_trait;
use valir::Valir;

use super::{Ping, queues, work};
use crate::{
    contender::{Contender, Shift},
    payload::Payload,
};

const QUEUE: &str = "default";

pub struct Grouped(pub Valir);

#[async_trait]
impl Contender for Grouped {
    async fn enqueue(&self, payload: Payload) -> Result<()> {
        self.enqueue_batch(vec![payload]).await
    }

    async fn enqueue_batch(&self, mut payloads: Vec<Payload>) -> Result<()> {
        let callback = Ping::from(payloads.pop().context("the batch is empty")?);
        self.0.group().add_all(payloads.into_iter().map(Ping::from)).on_success(callback).await?;
        Ok(())
    }

    async fn work(&self, shift: Shift) -> Result<()> {
        work(self.0.worker().queues([QUEUE]), shift).await
    }

    async fn unsettled(&self) -> Result<u64> {
        queues::unsettled(&[self.0.queue(QUEUE)]).await
    }

    async fn stored(&self) -> Result<u64> {
        let (mut stored, mut after) = (self.unsettled().await?, None);
        while let page @ [.., last] = &self.0.groups(after).await?[..] {
            (stored, after) = (stored + page.len() as u64, Some(last.id));
        }
        Ok(stored)
    }
}
