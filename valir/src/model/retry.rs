//! How often a job is tried, and how long it waits in between.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const DEFAULT_MAX_ATTEMPTS: u32 = 20;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(10);
const DEFAULT_MAX_BACKOFF: Duration = Duration::from_hours(1);

/// The retry options that were given. Those that were not have their defaults.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Retry {
    pub max_attempts: Option<u32>,
    pub backoff: Option<Duration>,
    pub max_backoff: Option<Duration>,
}

impl Retry {
    pub const UNSET: Self = Self { max_attempts: None, backoff: None, max_backoff: None };

    /// These options, with the gaps filled from `fallback`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            max_attempts: self.max_attempts.or(fallback.max_attempts),
            backoff: self.backoff.or(fallback.backoff),
            max_backoff: self.max_backoff.or(fallback.max_backoff),
        }
    }

    pub(crate) fn attempts(self) -> u32 {
        self.max_attempts.unwrap_or(DEFAULT_MAX_ATTEMPTS)
    }

    /// The wait before retry number `retry`, counted from 0.
    pub(crate) fn delay(self, retry: u32) -> Duration {
        let base = self.backoff.unwrap_or(DEFAULT_BACKOFF);
        // A base above the default cap was chosen on purpose; the default must not cut it.
        let cap = self.max_backoff.unwrap_or(DEFAULT_MAX_BACKOFF.max(base));
        backoff(base, cap, retry)
    }
}

/// `min(cap, base × 2^retry) + random(0, base / 4)`.
pub(crate) fn backoff(base: Duration, cap: Duration, retry: u32) -> Duration {
    let doubled = base.saturating_mul(2_u32.saturating_pow(retry));
    doubled.min(cap).saturating_add(base.mul_f64(fastrand::f64() / 4.0))
}
