//! Every decision of one run of a policy, for the async loop and the blocking one alike.

use std::time::Duration;

use tokio::time::Instant;

use super::{CircuitBreaker, Policy, PolicyError, breaker::Pass};

pub(super) struct Progress<'a> {
    policy: &'a Policy,
    failures: u32,
    /// The clock is read only for a total timeout.
    began: Option<Instant>,
    pass: Pass,
}

impl<'a> Progress<'a> {
    #[inline]
    pub fn new<E>(policy: &'a Policy) -> Result<Self, PolicyError<E>> {
        let fresh = Self { policy, failures: 0, began: None, pass: Pass::Ordinary };
        if policy.is_plain {
            return Ok(fresh);
        }
        let zero = if policy.retry.max_attempts == Some(0) {
            "max_attempts"
        } else if policy.timeout == Some(Duration::ZERO) {
            "timeout"
        } else if policy.total_timeout == Some(Duration::ZERO) {
            "total_timeout"
        } else if let Some(setting) = policy.breaker.as_ref().and_then(CircuitBreaker::zero_setting)
        {
            setting
        } else {
            return Ok(Self { began: policy.total_timeout.map(|_| Instant::now()), ..fresh });
        };
        Err(PolicyError::ZeroSetting(zero))
    }

    #[inline]
    pub fn begin_attempt<E>(&mut self) -> Result<(), PolicyError<E>> {
        if let Some(breaker) = &self.policy.breaker {
            let open = |retry_after| PolicyError::CircuitOpen { retry_after };
            self.pass = breaker.admit().map_err(open)?;
        }
        Ok(())
    }

    #[inline]
    pub fn time_for_attempt(&self) -> Option<Duration> {
        match (self.policy.timeout, self.time_left()) {
            (Some(each), Some(left)) => Some(each.min(left)),
            (each, left) => each.or(left),
        }
    }

    /// The service answered, with `answer`.
    #[inline]
    pub fn succeeded<T>(&self, answer: T) -> T {
        if let Some(breaker) = &self.policy.breaker {
            breaker.succeeded(self.pass);
        }
        answer
    }

    /// The wait before the next attempt, or `failure` if there will be none.
    #[inline]
    pub fn failed<E>(
        &mut self,
        failure: PolicyError<E>,
        is_transient: impl FnOnce(&E) -> bool,
    ) -> Result<Duration, PolicyError<E>> {
        if matches!(&failure, PolicyError::Failed(error) if !is_transient(error)) {
            return Err(self.succeeded(failure));
        }
        let Policy { retry, breaker, .. } = self.policy;
        let open_for = breaker.as_ref().map_or(Duration::ZERO, |it| it.failed(self.pass));
        self.failures += 1;
        if self.failures >= retry.attempts() {
            return Err(failure);
        }
        let wait = retry.delay(self.failures - 1);
        // A retry that would be turned away is not worth the wait, or the loss of this error.
        let is_futile = wait < open_for || self.time_left().is_some_and(|left| left <= wait);
        if is_futile { Err(failure) } else { Ok(wait) }
    }

    #[inline]
    fn time_left(&self) -> Option<Duration> {
        Some(self.policy.total_timeout?.saturating_sub(self.began?.elapsed()))
    }
}
