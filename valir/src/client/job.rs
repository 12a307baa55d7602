//! One job, by its id.

use std::{any::TypeId, fmt, marker::PhantomData, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::Valir;
use crate::{
    backend::{Amendment, Ending, Topic},
    model::{Enqueued, Error, JobDetails, JobId, JobStatus, Output, Part, Payload, micros},
};

/// Looks at one job, or changes it, from any process.
///
/// ```
/// use valir::{JobStatus, Valir, job};
///
/// #[job]
/// async fn resize(image: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// let job = valir.job(valir.enqueue(Resize { image: 7 }).await?.id);
/// assert_eq!(job.status().await?, Some(JobStatus::Ready));
/// assert!(job.cancel().await?);
/// assert_eq!(job.status().await?, None);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct JobRef {
    pub(super) valir: Valir,
    pub(super) id: JobId,
}

impl JobRef {
    /// The job's id.
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Where the job is. `None` if it has ended and was not tracked, or never existed.
    pub async fn status(&self) -> Result<Option<JobStatus>, Error> {
        let (backend, mut id) = (self.valir.backend(), self.id);
        loop {
            if let Some(found) = backend.look_up(id).await? {
                return Ok(Some(found.status));
            }
            match backend.ending(id).await? {
                Ending::Succeeded(_) => return Ok(Some(JobStatus::Succeeded)),
                Ending::Cancelled => return Ok(Some(JobStatus::Cancelled)),
                Ending::Expired => return Ok(Some(JobStatus::Expired)),
                Ending::Merged(into) => id = into,
                Ending::Unknown | Ending::NotYet | Ending::Dead => return Ok(None),
            }
        }
    }

    /// Its payload, attempts and errors. `None` once it has succeeded or been cancelled.
    pub async fn details(&self) -> Result<Option<JobDetails>, Error> {
        let found = self.valir.backend().look_up(self.id).await?;
        Ok(found.map(|found| JobDetails::new(&found.record, &found.queue, found.status)))
    }

    /// Removes a waiting job. For a running one, fires
    /// [`JobContext::cancelled`](crate::JobContext::cancelled), and the job is not retried.
    ///
    /// Returns false if the job was neither waiting nor running.
    pub async fn cancel(&self) -> Result<bool, Error> {
        self.valir.backend().amend(self.id, Amendment::Cancel).await
    }

    /// Like [`cancel`](Self::cancel), and also removes a dead letter.
    pub async fn delete(&self) -> Result<bool, Error> {
        self.valir.backend().amend(self.id, Amendment::Delete).await
    }

    /// Gives a dead letter all its attempts again, or makes a scheduled job due now.
    ///
    /// Returns false if the job was neither.
    pub async fn retry(&self) -> Result<bool, Error> {
        self.valir.backend().amend(self.id, Amendment::Retry).await
    }

    /// Waits for a [tracked](crate::Enqueue::track) job to end, and returns what its handler did.
    ///
    /// Fails with [`Error::Failed`] if it died, [`Error::Cancelled`] if it was cancelled, and
    /// [`Error::NoResult`] if it has ended and no result is kept. With `()` for `T` it only
    /// waits, whatever the handler returns.
    pub async fn result<T: Payload>(&self) -> Result<T, Error> {
        self.result_of_expected(None).await
    }

    /// Until `expected`, a job that the store does not know is taken to be on its way.
    async fn result_of_expected<T: Payload>(&self, expected: Option<Instant>) -> Result<T, Error> {
        let (backend, mut id) = (self.valir.backend(), self.id);
        let mut watch = backend.watch(Topic::end_of(id));
        loop {
            match backend.ending(id).await? {
                Ending::NotYet => watch.changed().await,
                Ending::Succeeded(output) => {
                    // The handle of a raw job asks for `()`, whatever its handler returns.
                    let is_wanted = TypeId::of::<T>() != TypeId::of::<()>();
                    return if is_wanted { output } else { Output::default() }
                        .decode(&self.valir.config().codecs, Part::Result(&id.to_string()));
                }
                Ending::Cancelled => return Err(Error::Cancelled),
                Ending::Expired => return Err(Error::Expired),
                Ending::Unknown => {
                    match expected.filter(|at| id == self.id && Instant::now() < *at) {
                        Some(until) => drop(timeout_at(until, watch.changed()).await),
                        None => return Err(Error::NoResult(id)),
                    }
                }
                Ending::Merged(into) => (id, watch) = (into, backend.watch(Topic::end_of(into))),
                Ending::Dead => {
                    // Someone may have retried or deleted it meanwhile.
                    let details = self.valir.job(id).details().await?;
                    if let Some(dead) = details.filter(|job| job.status == JobStatus::Dead) {
                        let error = dead.error().unwrap_or_default().into();
                        return Err(Error::Failed { name: dead.envelope.name, error });
                    }
                }
            }
        }
    }
}

/// A tracked job, whose handler returns a `T`.
///
/// Dropping it leaves the job alone. Another process gets the same result from
/// [`JobRef::result`], given the [`id`](Self::id).
///
/// ```standalone_crate
/// use valir::{JobResult, Valir, job};
///
/// #[job]
/// async fn double(n: u64) -> JobResult<u64> {
///     Ok(n * 2)
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// # valir.worker().start().await?;
/// let handle = valir.enqueue(Double { n: 21 }).track().await?;
/// assert_eq!(handle.result().await?, 42);
/// # Ok(()) }
/// ```
pub struct JobHandle<T> {
    job: JobRef,
    is_duplicate: bool,
    /// For a job that was written to an outbox: until when its result cannot have expired.
    expected: Option<Instant>,
    output: PhantomData<fn() -> T>,
}

impl<T: Payload> JobHandle<T> {
    pub(super) fn new(valir: &Valir, enqueued: Enqueued) -> Self {
        Self {
            job: valir.job(enqueued.id),
            is_duplicate: enqueued.is_duplicate,
            expected: None,
            output: PhantomData,
        }
    }

    pub(super) fn in_outbox(valir: &Valir, id: JobId) -> Self {
        let kept = Duration::from_micros(micros(valir.config().store.keep_results));
        let expected = Some(Instant::now() + kept);
        Self { expected, ..Self::new(valir, Enqueued { id, is_duplicate: false }) }
    }

    /// The job's id.
    pub fn id(&self) -> JobId {
        self.job.id
    }

    /// Whether a key made this call one with an earlier job, whose result it shares.
    pub fn is_duplicate(&self) -> bool {
        self.is_duplicate
    }

    /// See [`JobRef::result`].
    pub async fn result(&self) -> Result<T, Error> {
        self.job.result_of_expected(self.expected).await
    }

    /// See [`JobRef::status`].
    pub async fn status(&self) -> Result<Option<JobStatus>, Error> {
        self.job.status().await
    }

    /// See [`JobRef::cancel`].
    pub async fn cancel(&self) -> Result<bool, Error> {
        self.job.cancel().await
    }
}

impl<T> Clone for JobHandle<T> {
    fn clone(&self) -> Self {
        Self { job: self.job.clone(), ..*self }
    }
}

impl<T> fmt::Debug for JobHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobHandle").field(&self.job.id).finish()
    }
}
