//! What `#[job]` says about a job type.

use std::{fmt, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use super::{ContextSpec, Encoded, Error, Keys, Retry};

/// The queue of a job that names none.
pub(crate) const DEFAULT_QUEUE: &str = "default";

/// A value that can travel: a job's parameter, its result, or a context.
///
/// Every type that implements serde's `Serialize` and `Deserialize`, owns its data and is `Send`
/// is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel with a job",
    label = "this must serialize and deserialize",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to it, or borrow it as `&{Self}` and give it to the worker with `.state(…)`"
)]
pub trait Payload: Serialize + DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Payload for T {}

/// A type that can be enqueued. [`#[job]`](macro@crate::job) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    note = "`#[job] async fn send_mail(…)` makes the job `SendMail`; `#[job]` also works on a struct",
    note = "an `#[event]` goes to `publish`, and not to `enqueue`"
)]
pub trait Job: Payload {
    /// What the handler returns on success.
    type Output: Payload;

    #[doc(hidden)]
    const SPEC: &'static JobSpec;

    /// Whether [`Self::absorb`] keeps anything of the earlier call.
    #[doc(hidden)]
    const COLLECTS: bool = false;

    /// Does what its `Deserialize` does.
    #[doc(hidden)]
    fn decode(from: &Encoded<'_>) -> Result<Self, Error> {
        from.whole()
    }

    /// Names the keys that this job waits on. Called only if `SPEC.keyed`.
    #[doc(hidden)]
    fn keys(&self, _keys: &mut Keys) -> Result<(), Error> {
        Ok(())
    }

    /// Two calls of a job with `collect`, as one.
    #[doc(hidden)]
    #[must_use]
    fn absorb(self, later: Self) -> Self {
        later
    }
}

/// The options of a job type.
#[derive(Debug)]
#[doc(hidden)]
pub struct JobSpec {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub queue: &'static str,
    pub priority: i8,
    pub retry: Retry,
    pub timeout: Option<Duration>,
    /// How long after it fell due it may still start.
    pub expires: Option<Duration>,
    /// The window of its `rate`.
    pub rate_window: Option<Duration>,
    pub on_error: OnError,
    /// Contexts without which the job cannot be enqueued.
    pub requires: &'static [&'static ContextSpec],
    /// Steps that a worker must link before it may run the job.
    pub handlers: &'static [&'static str],
    /// Whether [`Job::keys`] names any.
    pub keyed: bool,
    pub location: Location,
}

impl JobSpec {
    /// A job with no options.
    pub const fn new(name: &'static str, location: Location) -> Self {
        Self {
            name,
            aliases: &[],
            queue: DEFAULT_QUEUE,
            priority: 0,
            retry: Retry::UNSET,
            timeout: None,
            expires: None,
            rate_window: None,
            on_error: OnError::Stop,
            requires: &[],
            handlers: &[],
            keyed: false,
            location,
        }
    }
}

/// What a chain does after one of its handlers fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum OnError {
    Stop,
    Continue,
}

/// Where something was declared, for start-up errors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub struct Location {
    pub file: &'static str,
    pub line: u32,
}

impl Location {
    #[track_caller]
    pub(crate) fn caller() -> Self {
        let caller = std::panic::Location::caller();
        Self { file: caller.file(), line: caller.line() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
