//! The bank, the carrier and the mail.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use valir::JobError;

/// A call that names an order takes effect once, however often it is made.
#[async_trait]
pub trait Partners: Send + Sync {
    /// A card that is declined gives a [`JobError::permanent`], since a retry would not help.
    async fn charge(&self, order: i64, card: &str, cents: i64) -> Result<()>;
    /// Gives back what was charged, if anything was.
    async fn refund(&self, order: i64) -> Result<()>;
    /// Hands the order to the carrier.
    async fn ship(&self, order: i64) -> Result<()>;
    /// Sends one message.
    async fn mail(&self, to: &str, text: &str) -> Result<()>;
}

/// They only log. They take their time, fail now and then, and decline the card `"declined"`.
pub struct Pretend;

#[async_trait]
impl Partners for Pretend {
    async fn charge(&self, order: i64, card: &str, cents: i64) -> Result<()> {
        call("the bank").await?;
        if card == "declined" {
            return Err(JobError::permanent("the card was declined").into());
        }
        tracing::info!(order, cents, "charged");
        Ok(())
    }

    async fn refund(&self, order: i64) -> Result<()> {
        tracing::info!(order, "refunded");
        Ok(())
    }

    async fn ship(&self, order: i64) -> Result<()> {
        call("the carrier").await.inspect(|()| tracing::info!(order, "shipped"))
    }

    async fn mail(&self, _to: &str, text: &str) -> Result<()> {
        call("the mail server").await.inspect(|()| tracing::info!(text, "mailed"))
    }
}

async fn call(partner: &str) -> Result<()> {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(50..500))).await;
    ensure!(fastrand::u8(..10) > 0, "{partner} did not answer");
    Ok(())
}
