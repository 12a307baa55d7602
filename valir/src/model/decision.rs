//! A rate limiter's answer.

use std::time::Duration;

/// What [`RateLimiter::check`](crate::RateLimiter::check) decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "the call may have been refused: look at `allowed`"]
#[non_exhaustive]
pub struct Decision {
    /// Whether the call may go ahead. Only one that may is counted.
    pub allowed: bool,
    /// How many more calls the window has room for now.
    pub remaining: u32,
    /// How long until there is room. It is zero if the call is allowed.
    pub retry_after: Duration,
}

impl Decision {
    pub(crate) fn new(remaining: u32, retry_after: Duration) -> Self {
        Self { allowed: retry_after.is_zero(), remaining, retry_after }
    }
}
