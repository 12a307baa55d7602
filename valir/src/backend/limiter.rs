//! What a store must do for rate limits.

use std::time::Duration;

use async_trait::async_trait;

use crate::model::{Decision, Error};

#[async_trait]
pub(crate) trait Limiter {
    /// Counts one call, if fewer than `max` were counted under `key` in the last `window`.
    /// One key always comes with one window.
    async fn admit(&self, key: &str, max: u32, window: Duration) -> Result<Decision, Error>;
}
