//! Retries, timeouts and a circuit breaker around any call. None of it needs a store.

mod breaker;
mod error;
mod progress;

use std::time::Duration;

use tokio::time::{sleep, timeout};

use self::progress::Progress;
pub use self::{breaker::CircuitBreaker, error::PolicyError};
use crate::model::Retry;

const DEFAULTS: Retry =
    Retry { max_attempts: Some(3), backoff: Some(Duration::from_secs(1)), max_backoff: None };

/// How to make a call that may fail. Running one allocates nothing.
///
/// ```
/// use std::time::Duration;
/// use valir::Policy;
///
/// # async fn fetch_rate() -> std::io::Result<f64> { Ok(1.1) }
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// let policy = Policy::new().max_attempts(5).timeout(Duration::from_secs(2));
/// let rate = policy.run(fetch_rate).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Policy {
    retry: Retry,
    timeout: Option<Duration>,
    total_timeout: Option<Duration>,
    breaker: Option<CircuitBreaker>,
    /// No setting is zero, and none has to be consulted before a first attempt.
    is_plain: bool,
}

impl Policy {
    /// Three attempts, a second apart and then two, with jitter; no timeout and no breaker.
    pub const fn new() -> Self {
        Self { retry: DEFAULTS, timeout: None, total_timeout: None, breaker: None, is_plain: true }
    }

    /// How often the call is made, the first time included. The default is 3.
    pub const fn max_attempts(mut self, max_attempts: u32) -> Self {
        self.retry.max_attempts = Some(max_attempts);
        self.reviewed()
    }

    /// The wait before the first retry, which doubles for each one after. The default is a second.
    /// Each wait gains up to a quarter of this at random, as a job's does.
    pub const fn backoff(mut self, backoff: Duration) -> Self {
        self.retry.backoff = Some(backoff);
        self
    }

    /// Where the doubling stops. The default is an hour.
    pub const fn max_backoff(mut self, max_backoff: Duration) -> Self {
        self.retry.max_backoff = Some(max_backoff);
        self
    }

    /// Drops an attempt that takes longer than this, and counts it as failed. The default is no
    /// limit. It does not apply to blocking calls, which cannot be interrupted.
    pub const fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self.reviewed()
    }

    /// Limits the attempts and the waits together: no retry starts after this long, and an async
    /// attempt is dropped then. The default is no limit.
    pub const fn total_timeout(mut self, timeout: Duration) -> Self {
        self.total_timeout = Some(timeout);
        self.reviewed()
    }

    /// Makes no attempt while `breaker` is open, and tells it how each one went.
    pub fn circuit_breaker(mut self, breaker: CircuitBreaker) -> Self {
        self.breaker = Some(breaker);
        self.reviewed()
    }

    /// Makes a request to call `call` until it succeeds or the policy gives up. Await it, after
    /// [`when`](Attempts::when) if only some errors are worth a retry.
    pub fn run<Call, Attempt, T, E>(
        &self,
        call: Call,
    ) -> Attempts<'_, Call, impl Future<Output = Result<T, PolicyError<E>>>>
    where
        Call: FnMut() -> Attempt,
        Attempt: Future<Output = Result<T, E>>,
    {
        Attempts { policy: self, call, start: |policy, call| policy.attempts(call, |_| true) }
    }

    /// Like [`run`](Self::run), for a call that is not async. It sleeps this thread in between.
    #[inline]
    pub fn run_blocking<T, E>(
        &self,
        call: impl FnMut() -> Result<T, E>,
    ) -> Result<T, PolicyError<E>> {
        self.run_blocking_when(call, |_| true)
    }

    /// Like [`run_blocking`](Self::run_blocking), with the predicate of [`Attempts::when`].
    #[inline]
    pub fn run_blocking_when<T, E>(
        &self,
        mut call: impl FnMut() -> Result<T, E>,
        mut is_transient: impl FnMut(&E) -> bool,
    ) -> Result<T, PolicyError<E>> {
        let mut progress = Progress::new(self)?;
        loop {
            progress.begin_attempt()?;
            match call() {
                Ok(value) => return Ok(progress.succeeded(value)),
                Err(error) => {
                    let failure = PolicyError::Failed(error);
                    std::thread::sleep(progress.failed(failure, &mut is_transient)?);
                }
            }
        }
    }

    const fn reviewed(mut self) -> Self {
        self.is_plain = !matches!(self.retry.max_attempts, Some(0))
            && self.timeout.is_none()
            && self.total_timeout.is_none()
            && self.breaker.is_none();
        self
    }

    async fn attempts<Attempt: Future<Output = Result<T, E>>, T, E>(
        &self,
        mut call: impl FnMut() -> Attempt,
        mut is_transient: impl FnMut(&E) -> bool,
    ) -> Result<T, PolicyError<E>> {
        let mut progress = Progress::new(self)?;
        loop {
            progress.begin_attempt()?;
            let wait = {
                let outcome = match progress.time_for_attempt() {
                    None => Ok(call().await),
                    Some(limit) => timeout(limit, call()).await,
                };
                let failure = match outcome {
                    Ok(Ok(value)) => return Ok(progress.succeeded(value)),
                    Ok(Err(error)) => PolicyError::Failed(error),
                    Err(_elapsed) => PolicyError::TimedOut,
                };
                progress.failed(failure, &mut is_transient)?
            };
            // Even a sleep of zero would last until the timer's next millisecond.
            if wait.is_zero() {
                tokio::task::consume_budget().await;
            } else {
                sleep(wait).await;
            }
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new()
    }
}

/// A request from [`Policy::run`].
#[must_use = "no call is made until this is awaited"]
pub struct Attempts<'a, Call, Running> {
    policy: &'a Policy,
    call: Call,
    /// Lets `IntoFuture` name the future of an async function without a box.
    start: fn(&'a Policy, Call) -> Running,
}

impl<Call, Running> Attempts<'_, Call, Running> {
    /// Retries only the errors for which `is_transient` is true. Any other is returned at once,
    /// and shows the circuit breaker that the service answers. Timeouts are always retried.
    pub fn when<Attempt, T, E>(
        self,
        is_transient: impl FnMut(&E) -> bool,
    ) -> impl Future<Output = Result<T, PolicyError<E>>>
    where
        Call: FnMut() -> Attempt,
        Attempt: Future<Output = Result<T, E>>,
    {
        self.policy.attempts(self.call, is_transient)
    }
}

impl<Call, Running: Future> IntoFuture for Attempts<'_, Call, Running> {
    type Output = Running::Output;
    type IntoFuture = Running;

    fn into_future(self) -> Running {
        (self.start)(self.policy, self.call)
    }
}
