//! Why a policy gave up.

use std::time::Duration;

/// Why a [`Policy`](crate::Policy) gave up.
///
/// It is an error for any `E` that can be printed, `anyhow::Error` and `String` included, so its
/// `source` cannot be the `E`: match on [`Failed`](Self::Failed) to get that back.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError<E> {
    /// The last attempt returned this.
    #[error("{0:#}")]
    Failed(E),

    /// The last attempt ran out of time.
    #[error("the call timed out")]
    TimedOut,

    /// The circuit breaker turned the attempt away.
    #[error("the circuit breaker is open for another {retry_after:.1?}")]
    CircuitOpen {
        /// How long until it lets one through.
        retry_after: Duration,
    },

    /// This setting of the policy or its breaker is zero, so no call was made.
    #[error("the policy's `{0}` must not be zero")]
    ZeroSetting(&'static str),
}
