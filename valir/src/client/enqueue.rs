//! The request to run one job.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use super::{Draft, JobHandle, Options, Valir, draft::request_options, submit::Submitted};
use crate::model::{Debounce, Enqueued, Error, Payload, Submission, Throttle, trace::Sending};

/// A job that is not stored yet. Set its options, then await it. `T` is the job's result.
///
/// ```
/// use std::time::Duration;
/// use valir::{Valir, job};
///
/// #[job]
/// async fn remind(order: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// let remind = || {
///     valir.enqueue(Remind { order: 7 }).delay(Duration::from_secs(60)).idempotency_key("order-7")
/// };
/// let (first, second) = (remind().await?, remind().await?);
/// assert!(second.is_duplicate);
/// assert_eq!(second.id, first.id);
/// # Ok(()) }
/// ```
#[must_use = "the job is stored only when the request is awaited"]
pub struct Enqueue<T = ()> {
    valir: Valir,
    pub(super) draft: Result<Draft, Error>,
    pub(super) span: Sending,
    output: PhantomData<fn() -> T>,
}

impl<T> Enqueue<T> {
    pub(super) fn new(
        valir: Valir,
        span: Sending,
        draft: impl FnOnce() -> Result<Draft, Error>,
    ) -> Self {
        Self { valir, draft: span.in_scope(draft), span, output: PhantomData }
    }

    request_options!();

    /// Makes later enqueues of this job type with this key return this job's id instead of
    /// storing another, for 24 hours, even once it has finished.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        self.with(|options| options.idempotency_key = Some(key.into()))
    }

    /// Debounces this call, in place of any debounce or throttle that the job's type has.
    pub fn debounce(self, debounce: Debounce) -> Self {
        self.with(|options| options.window = Some(Box::new(debounce.0)))
    }

    /// Throttles this call, in place of any debounce or throttle that the job's type has.
    pub fn throttle(self, throttle: Throttle) -> Self {
        self.with(|options| options.window = Some(Box::new(throttle.0)))
    }

    /// Keeps the job's result, and answers with a handle to wait for it.
    pub fn track(self) -> TrackedEnqueue<T> {
        TrackedEnqueue(self.with(|options| options.tracked = true))
    }

    /// Stores the job from code that is not async, and blocks the thread meanwhile.
    pub fn blocking(self) -> Result<Enqueued, Error> {
        self.span.clone().over_blocking(|| {
            let (valir, job) = self.finish()?;
            only(valir.submit_blocking(vec![job]))
        })
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        if let Ok(draft) = &mut self.draft {
            change(&mut draft.options);
        }
        self
    }

    pub(super) fn finish(self) -> Result<(Valir, Submission), Error> {
        let job = self.draft?.finish(&self.valir, &Options::default())?;
        self.span.to([&*job.queue].into_iter());
        Ok((self.valir, job))
    }
}

fn only(submitted: Submitted) -> Result<Enqueued, Error> {
    submitted.map(|all| all[0]).map_err(|stopped| stopped.cause)
}

async fn send(finished: Result<(Valir, Submission), Error>) -> Result<Enqueued, Error> {
    let (valir, job) = finished?;
    only(valir.submit(vec![job]).await)
}

impl<T> IntoFuture for Enqueue<T> {
    type Output = Result<Enqueued, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.span.clone().over(send(self.finish())))
    }
}

/// An [`Enqueue`] whose result will be kept. Await it for a [`JobHandle`].
#[must_use = "the job is stored only when the request is awaited"]
pub struct TrackedEnqueue<T>(pub(super) Enqueue<T>);

impl<T: Payload> TrackedEnqueue<T> {
    /// Stores the job from code that is not async, and blocks the thread meanwhile.
    pub fn blocking(self) -> Result<JobHandle<T>, Error> {
        let valir = self.0.valir.clone();
        self.0.blocking().map(|enqueued| JobHandle::new(&valir, enqueued))
    }
}

impl<T: Payload> IntoFuture for TrackedEnqueue<T> {
    type Output = Result<JobHandle<T>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let (valir, sending) =
            (self.0.valir.clone(), self.0.span.clone().over(send(self.0.finish())));
        Box::pin(async move { Ok(JobHandle::new(&valir, sending.await?)) })
    }
}
