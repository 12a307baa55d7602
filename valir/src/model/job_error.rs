//! A handler's error, and what should happen to the job because of it.

use std::{any::Any, error::Error as StdError, fmt, iter, time::Duration};

use super::{BoxError, Error};

/// A handler's result, for handlers that use no error crate. `?` works on any error.
pub type JobResult<T = ()> = Result<T, BoxError>;

/// How a run ended, as middleware sees it.
pub type Outcome = Result<(), JobError>;

/// An error that also says what to do with the job.
///
/// Any other error means "retry after the usual backoff". A `JobError` keeps its meaning inside
/// another error, so `?` and `anyhow`'s `context` are safe to use on it.
///
/// ```
/// use std::time::Duration;
/// use valir::{JobError, job};
///
/// #[job]
/// async fn charge(cents: i64) -> Result<(), JobError> {
///     match cents {
///         ..0 => Err(JobError::permanent("a charge cannot be negative")),
///         0 => Err(JobError::snooze(Duration::from_secs(60))),
///         _ => Ok(()),
///     }
/// }
/// ```
pub struct JobError(Box<Ruling>);

/// Boxing an `anyhow` or `eyre` error, and `thiserror`'s `transparent`, hide the type of a
/// [`JobError`] but forward its `source()`. So the verdict travels as that source.
#[derive(Debug)]
struct Ruling {
    verdict: Verdict,
    error: BoxError,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Retry,
    RetryIn(Duration),
    Permanent,
    Snooze(Duration),
}

impl JobError {
    /// An ordinary failure: the job is retried after its backoff.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self::from_boxed(error.into())
    }

    /// Sends the job to the dead letters at once.
    pub fn permanent(error: impl Into<BoxError>) -> Self {
        Self::ruled(Verdict::Permanent, error.into())
    }

    /// Uses an attempt, and retries after `delay` instead of the backoff.
    pub fn retry_in(delay: Duration, error: impl Into<BoxError>) -> Self {
        Self::ruled(Verdict::RetryIn(delay), error.into())
    }

    /// Runs the job again after `delay`, without using an attempt.
    pub fn snooze(delay: Duration) -> Self {
        Self::ruled(Verdict::Snooze(delay), "snoozed".into())
    }

    /// The first error of type `E` among the handler's error and its sources.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        causes(&*self.0.error).find_map(|cause| {
            let ruled = || cause.downcast_ref::<Ruling>()?.error.downcast_ref();
            cause.downcast_ref().or_else(ruled)
        })
    }

    pub(crate) fn ruled(verdict: Verdict, error: BoxError) -> Self {
        Self(Box::new(Ruling { verdict, error }))
    }

    pub(crate) fn from_boxed(error: BoxError) -> Self {
        let ruling = causes(&*error).find_map(|cause| cause.downcast_ref::<Ruling>());
        Self::ruled(ruling.map_or(Verdict::Retry, |ruling| ruling.verdict), error)
    }

    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Self::new(format!("panicked: {}", text.unwrap_or("no message")))
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.0.verdict
    }

    /// The error and its sources, on one line.
    pub(crate) fn report(&self) -> String {
        let mut report = self.to_string();
        for cause in causes(&*self.0.error).skip(1).filter(|cause| !cause.is::<Ruling>()) {
            let cause = cause.to_string();
            // Many errors print their source as well as returning it.
            if !report.ends_with(&cause) {
                report = format!("{report}: {cause}");
            }
        }
        report
    }
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(f)
    }
}

impl fmt::Debug for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.report(), self.0)
    }
}

impl StdError for JobError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&*self.0)
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdict {
            Verdict::Retry => f.write_str("to be retried"),
            Verdict::RetryIn(delay) => write!(f, "to be retried in {delay:?}"),
            Verdict::Permanent => f.write_str("not to be retried"),
            Verdict::Snooze(delay) => write!(f, "to run again in {delay:?}"),
        }
    }
}

impl StdError for Ruling {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.error.source()
    }
}
