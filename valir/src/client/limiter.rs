//! The rate limiter.

use std::{fmt, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use super::{Valir, turns::Turns};
use crate::model::{Decision, Error, limits, micros};

impl Valir {
    /// Admits at most `max` calls for each key in any span of `window`, across all processes.
    /// Limiters with the same name and window count together.
    pub fn rate_limiter(&self, name: impl Into<String>, max: u32, window: Duration) -> RateLimiter {
        RateLimiter { valir: self.clone(), name: name.into(), max, window, waiting: Arc::default() }
    }
}

/// An exact sliding window for each key, from [`Valir::rate_limiter`].
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let logins = valir::Valir::in_memory().rate_limiter("logins", 1, Duration::from_secs(60));
/// assert!(logins.check("ada").await?.allowed);
/// assert!(!logins.check("ada").await?.allowed);
/// assert!(logins.check("grace").await?.allowed);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RateLimiter {
    valir: Valir,
    name: String,
    max: u32,
    window: Duration,
    waiting: Arc<Turns<()>>,
}

impl RateLimiter {
    /// Counts a call under `key` if there is room, and says whether there was.
    pub async fn check(&self, key: impl fmt::Display) -> Result<Decision, Error> {
        self.admit(&self.stored_key(&key.to_string())?).await
    }

    /// Waits until there is room under `key`, and counts a call.
    pub async fn acquire(&self, key: impl fmt::Display) -> Result<(), Error> {
        let key = self.stored_key(&key.to_string())?;
        let (mut decision, mut decided) = (self.admit(&key).await?, Instant::now());
        if decision.allowed {
            return Ok(());
        }
        // Only the first waiter asks, so that a crowd does not rush the store for each opening.
        let place = self.waiting.join(&key);
        let _turn = place.turn().await;
        while !decision.allowed {
            if let Some(left) = decision.retry_after.checked_sub(decided.elapsed()) {
                sleep(left).await;
            }
            (decision, decided) = (self.admit(&key).await?, Instant::now());
        }
        Ok(())
    }

    async fn admit(&self, stored_key: &str) -> Result<Decision, Error> {
        self.valir.backend().admit(stored_key, self.max, self.window).await
    }

    /// It holds the window, because a shorter one would forget calls that a longer one counts.
    fn stored_key(&self, key: &str) -> Result<String, Error> {
        let Self { name, max, window, .. } = self;
        limits::check_name("the rate limiter's name", name)?;
        limits::check_key("the rate limiter's key", key)?;
        if *max == 0 || window.is_zero() {
            let what = if *max == 0 { "maximum" } else { "window" };
            return Err(Error::Invalid(format!(
                "the {what} of the rate limiter {name:?} must not be zero"
            )));
        }
        Ok(format!("{}:{}:{name}:{key}", micros(*window), name.len()))
    }
}

impl fmt::Debug for RateLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimiter")
            .field("name", &self.name)
            .field("max", &self.max)
            .field("window", &self.window)
            .finish_non_exhaustive()
    }
}
