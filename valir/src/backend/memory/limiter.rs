//! Sliding windows in memory.

use std::{collections::VecDeque, time::Duration};

use async_trait::async_trait;

use super::{Memory, expiring::Expiring};
use crate::{
    backend::limiter::Limiter,
    model::{Decision, Error, Timestamp},
};

/// For each key, when its calls leave the window, soonest first.
pub(super) type Windows = Expiring<String, VecDeque<Timestamp>>;

#[async_trait]
impl Limiter for Memory {
    async fn admit(&self, key: &str, max: u32, window: Duration) -> Result<Decision, Error> {
        tokio::task::consume_budget().await;
        let (mut windows, key) = (self.windows.lock(), key.to_owned());
        let now = self.clock.now();
        windows.expire(now);
        let mut none = VecDeque::new();
        let calls = windows.get(&key).unwrap_or(&mut none);
        calls.drain(..calls.partition_point(|leaves| *leaves <= now));
        if let Some(blocking) = calls.len().checked_sub(max as usize) {
            return Ok(Decision::new(0, calls[blocking].since(now)));
        }
        calls.push_back(now + window);
        let remaining = max - u32::try_from(calls.len()).unwrap_or(max);
        let calls = std::mem::take(calls);
        windows.insert(key, calls, now + window);
        Ok(Decision::new(remaining, Duration::ZERO))
    }
}
