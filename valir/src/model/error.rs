//! What can go wrong in a call to Valir.

use std::{fmt, sync::Arc};

use super::{Enqueued, GroupId, JobId};

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. No variant holds a password, a payload or a context.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a setting makes no sense: a malformed URL, an empty name, a zero lease.
    #[error("{0}")]
    Invalid(String),

    /// Redis did not answer in time, although the call was retried.
    #[error("cannot reach Redis at {address}: {cause}; {}", effect(*.may_have_happened))]
    Unreachable {
        /// The server, without credentials.
        address: String,
        /// What went wrong on the last try.
        cause: String,
        /// Whether Redis may have run the call, with only its reply lost.
        may_have_happened: bool,
    },

    /// Redis refused the user name or the password.
    #[error("Redis at {address} refused the credentials; check the user name and the password")]
    Authentication {
        /// The server, without credentials.
        address: String,
    },

    /// One side refused the other's certificate, or the server does not speak TLS.
    #[error("cannot use TLS with Redis at {address}: {cause}")]
    Tls {
        /// The server, without credentials.
        address: String,
        /// What was refused, and what to set.
        cause: String,
    },

    /// The server is too old, or set up in a way that would lose jobs.
    #[error("{0}")]
    UnsuitableServer(String),

    /// Redis has reached its `maxmemory`.
    #[error(
        "Redis is out of memory, so nothing was stored; let workers drain it or raise `maxmemory`"
    )]
    OutOfMemory,

    /// Redis answered with an error, or with something that Valir did not store.
    #[error("Redis failed the call: {0}")]
    Redis(String),

    /// A later release of Valir has written to this namespace. Nothing was changed.
    #[error(
        "this namespace holds format {found}, and this release of Valir reads up to format {known}; upgrade Valir"
    )]
    NewerFormat {
        /// The format of the stored data.
        found: u32,
        /// The newest format that this release reads.
        known: u32,
    },

    /// Something is over one of the stated limits. Nothing was stored.
    #[error("{what} is {size} bytes, over the limit of {limit}")]
    TooLarge {
        /// What was too large.
        what: String,
        /// Its size, in bytes.
        size: usize,
        /// The limit, in bytes.
        limit: usize,
    },

    /// A value cannot be serialized, or could not be read back if it were.
    #[error("cannot encode {what}: {cause}")]
    Encode {
        /// The payload, context, key or result at fault.
        what: String,
        /// Why.
        cause: String,
    },

    /// Stored bytes do not fit the type that should hold them.
    #[error("cannot decode {what}: {cause}")]
    Decode {
        /// The payload, context or result at fault.
        what: String,
        /// The field and the expected type, never the value.
        cause: String,
    },

    /// The queue has reached its `max_len`.
    #[error("queue {queue:?} is full: its `max_len` is {max_len}")]
    QueueFull {
        /// The queue.
        queue: String,
        /// Its limit.
        max_len: u64,
    },

    /// A batch failed part of the way through.
    #[error("{} of the batch's {} jobs were stored: {cause}", .stored.iter().flatten().count(), .stored.len())]
    Batch {
        /// One entry for each job of the batch, in order: `Some` if it is known to be stored.
        stored: Arc<[Option<Enqueued>]>,
        /// What stopped the rest.
        cause: Box<Self>,
    },

    /// A job needs a context that is not in scope.
    #[error(
        "job {job:?} needs the context `{context}`; enqueue it inside `{context}::scope`, or add `.context(…)`"
    )]
    MissingContext {
        /// The job's name.
        job: String,
        /// The context's name.
        context: String,
    },

    /// A job has a key, and a context in scope does not say whether it is part of keys.
    #[error(
        "a keyed job meets the context `{context}`, which must say what it means for keys: \
         `#[context(isolate)]` keeps jobs with different values apart, as tenants need, and \
         `#[context(shared)]` lets them merge, as request ids need"
    )]
    UndecidedContext {
        /// The context's name.
        context: String,
    },

    /// A type was asked for that nothing provides.
    #[error(
        "nothing provides `{0}`; add `.state(…)` to the worker, or write a `#[scoped]` function"
    )]
    NotProvided(&'static str),

    /// The worker cannot start. Each entry is one problem, with its file and line.
    #[error("the worker cannot start:\n  - {}", .0.join("\n  - "))]
    Startup(Vec<String>),

    /// The job was given to another worker, so this one can no longer change it.
    #[error("the lease on job {0} was lost, and another worker may be running it")]
    LeaseLost(JobId),

    /// Others held the lock for as long as the caller would wait.
    #[error("the lock {key:?} was not free within {timeout:?}")]
    LockTimeout {
        /// The lock.
        key: String,
        /// How long the caller would wait.
        timeout: std::time::Duration,
    },

    /// The lock expired or vanished before its holder released it.
    #[error("the lock {key:?} was lost, and someone else may have held it")]
    LockLost {
        /// The lock.
        key: String,
    },

    /// The function given to `Cache::get_or_load` failed.
    #[error("cannot load a value of the cache {cache:?}: {cause}")]
    Load {
        /// The cache's name.
        cache: String,
        /// What the function returned.
        #[source]
        cause: Arc<dyn std::error::Error + Send + Sync>,
    },

    /// The database has no outbox.
    #[error(
        "this database has no outbox tables; call `valir::outbox::migrate(&pool)`, or run the SQL of `valir::outbox` with your own migration tool"
    )]
    NoOutbox,

    /// The outbox's database failed a statement, or could not be reached.
    #[error("the outbox's database failed: {cause}")]
    Database {
        /// An `sqlx::Error`, which `downcast_ref` gives back.
        cause: Arc<dyn std::error::Error + Send + Sync>,
    },

    /// A later release of Valir wrote the outbox's next row. It and those after it stay there.
    #[error(
        "outbox row {row} has format {found}, and this release of Valir reads up to format {known}; upgrade a relay, or set the row's `marked` to pass it over"
    )]
    NewerRow {
        /// The row's `seq`.
        row: i64,
        /// Its format.
        found: i64,
        /// The newest format that this release reads.
        known: i64,
    },

    /// The work was cancelled.
    #[error("the job was cancelled")]
    Cancelled,

    /// The job did not start within its `expires`, and was dropped.
    #[error("the job expired before it started")]
    Expired,

    /// The work failed, and will not be tried again.
    #[error("{name:?} failed: {error}")]
    Failed {
        /// The job's or the closure's name.
        name: String,
        /// The handler's last error.
        error: String,
    },

    /// No result is kept for this job.
    #[error("job {0} has no result: it was not tracked, or the result is no longer kept")]
    NoResult(JobId),

    /// The server that ran beside a worker failed.
    #[error("the server failed: {0}")]
    Server(String),

    /// Nothing is kept of this group.
    #[error("group {0} is unknown: it never existed, or finished longer ago than results are kept")]
    UnknownGroup(GroupId),

    /// The group takes no more members, since all of its own have ended.
    #[error("group {0} has finished or is unknown, so nothing was added to it")]
    GroupFinished(GroupId),

    /// The group takes no more members, since it was cancelled.
    #[error("group {0} was cancelled, so nothing was added to it")]
    GroupCancelled(GroupId),

    /// The worker stopped before it could do this.
    #[error("the worker has stopped")]
    Stopped,
}

fn effect(may_have_happened: bool) -> &'static str {
    if may_have_happened {
        "the call may have taken effect, so a job may have been stored"
    } else {
        "nothing was stored"
    }
}

/// The same as `Display`: `unwrap` and an `Err` from `main` show the sentence with its remedy.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
