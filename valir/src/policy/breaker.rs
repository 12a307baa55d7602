//! The circuit breaker.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Stops calls to a service that keeps failing. Clones share their state, within one process.
///
/// ```
/// use std::time::Duration;
/// use valir::{CircuitBreaker, Policy, PolicyError};
///
/// let breaker = CircuitBreaker::new(1, Duration::from_secs(30));
/// let policy = Policy::new().circuit_breaker(breaker.clone());
/// let call = || Err::<(), _>("down");
/// assert_eq!(policy.run_blocking(call), Err(PolicyError::Failed("down")));
/// assert!(breaker.is_open());
/// assert!(matches!(policy.run_blocking(call), Err(PolicyError::CircuitOpen { .. })));
/// ```
#[derive(Debug, Clone)]
pub struct CircuitBreaker {
    max_failures: u32,
    cool_down: Duration,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Clone, Copy)]
enum State {
    Closed { failures: u32 },
    Open { since: Instant },
}

/// Why an attempt was let through.
#[derive(Debug, Clone, Copy)]
pub(super) enum Pass {
    Ordinary,
    /// To see whether the service is back.
    Probe,
}

impl CircuitBreaker {
    /// Opens when `max_failures` attempts in a row have failed. It then lets one attempt through
    /// after each `cool_down`, and closes when such a one succeeds.
    pub fn new(max_failures: u32, cool_down: Duration) -> Self {
        Self { max_failures, cool_down, state: Arc::new(Mutex::new(State::Closed { failures: 0 })) }
    }

    /// Whether it has opened, and no attempt has succeeded since.
    pub fn is_open(&self) -> bool {
        matches!(*self.state.lock(), State::Open { .. })
    }

    pub(super) fn zero_setting(&self) -> Option<&'static str> {
        if self.max_failures == 0 {
            return Some("max_failures");
        }
        self.cool_down.is_zero().then_some("cool_down")
    }

    /// A pass, or how long until there is one.
    pub(super) fn admit(&self) -> Result<Pass, Duration> {
        let mut state = self.state.lock();
        let State::Open { since } = *state else { return Ok(Pass::Ordinary) };
        match self.cool_down.saturating_sub(since.elapsed()) {
            Duration::ZERO => {
                // The wait starts again now, so a probe that never reports blocks nothing.
                *state = State::Open { since: Instant::now() };
                Ok(Pass::Probe)
            }
            left => Err(left),
        }
    }

    pub(super) fn succeeded(&self, pass: Pass) {
        let mut state = self.state.lock();
        // An attempt from before it opened says nothing about the service now.
        if !matches!((*state, pass), (State::Open { .. }, Pass::Ordinary)) {
            *state = State::Closed { failures: 0 };
        }
    }

    /// Returns how long it will now turn attempts away.
    pub(super) fn failed(&self, pass: Pass) -> Duration {
        let mut state = self.state.lock();
        match (*state, pass) {
            (State::Closed { failures }, _) if failures + 1 < self.max_failures => {
                *state = State::Closed { failures: failures + 1 };
                Duration::ZERO
            }
            (State::Open { since }, Pass::Ordinary) => {
                self.cool_down.saturating_sub(since.elapsed())
            }
            _ => {
                *state = State::Open { since: Instant::now() };
                self.cool_down
            }
        }
    }
}
