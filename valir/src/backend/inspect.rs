//! What an operator's tools need of one partition. Every call does a bounded amount of work.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Amendment, Steps};
use crate::model::{CauseId, Error, JobId, JobStatus, Key, Record, Span, Tally, Timestamp};

/// The most ids for one [`Inspect::amend_all`].
pub(crate) const MOST_AMENDED: usize = 64;
/// How many bytes of a body a scan brings.
pub(crate) const PREVIEW: usize = 8 << 10;

#[async_trait]
pub(crate) trait Partitioned: Sync {
    async fn partition_count(&self) -> Result<usize, Error>;

    /// Partition 0 has the history, the steps and the pending calls.
    fn partition(&self, number: u8) -> &dyn Inspect;
}

#[async_trait]
pub(crate) trait Inspect: Send + Sync {
    /// The queues that have a job in any state, or are paused. A name may come more than once.
    async fn queues(&self) -> Result<Vec<String>, Error>;

    /// A job that stays where it is from the first step to the last is met at least once.
    async fn scan(&self, scan: Scan<'_>) -> Result<Stretch, Error>;

    async fn count_pending(&self) -> Result<u64, Error>;

    async fn count_cause(&self, cause: CauseId) -> Result<u64, Error>;

    /// The `most` commonest causes of death, with their counts.
    async fn causes(&self, most: usize) -> Result<Vec<(CauseId, u64)>, Error>;

    async fn whereabouts(&self, id: JobId) -> Result<Whereabouts, Error>;

    /// The steps of chains that workers link.
    async fn declared_steps(&self) -> Result<Steps, Error>;

    /// `None` for a store in this process.
    async fn server(&self) -> Result<Option<ServerFacts>, Error>;

    /// Amends the jobs in order, and returns to how many it applied.
    async fn amend_all(&self, ids: &[JobId], amendment: Amendment) -> Result<u64, Error>;

    /// Adds to the present step of every span.
    async fn record_history(&self, tally: &Tally) -> Result<(), Error>;

    /// The time, and tallies by the number of their step since the epoch. Some may be too old.
    async fn history(&self, span: Span) -> Result<(Timestamp, Vec<(u64, Tally)>), Error>;
}

/// A place where jobs are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shelf {
    Running,
    Dead,
    Held,
    /// A queue's ready lists, in the order of claims.
    Lines,
    /// Those of them that wait for a worker that knows a name.
    Parked,
    /// Jobs whose time has come, which no claim has moved on yet.
    Due,
    Scheduled,
    /// Debounced and throttled calls, of all queues.
    Pending,
    /// Dead letters, of all queues.
    Cause(CauseId),
}

/// Where a scan of dead letters starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum First {
    Newest,
    /// It then leaves out those that die after it began.
    Oldest,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub shelf: Shelf,
    pub queue: &'a str,
    pub first: First,
    pub from: &'a Position,
    /// About how many jobs to read. It may bring more, or fewer, or none and still go on.
    pub jobs: usize,
}

/// A place on a shelf, in the backend's own terms. The default is the start. It travels in
/// cursors, so no value may do harm.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub line: String,
    pub number: u64,
    pub entry: Vec<u8>,
    pub last: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Stretch {
    pub jobs: Vec<Listed>,
    pub next: Option<Position>,
}

#[derive(Debug)]
pub(crate) struct Listed {
    pub record: Record,
    pub queue: Arc<str>,
    pub status: JobStatus,
    /// When it died, or its fencing token, which is when it was claimed. Else it means nothing.
    pub mark: u64,
    /// What it is held behind, or pending under.
    pub key: Option<Key>,
    /// How many bytes are missing from the end of its body.
    pub cut: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Whereabouts {
    /// See [`Listed::mark`].
    pub mark: u64,
    pub window: Option<Key>,
    pub held: Option<HeldAt>,
}

#[derive(Debug)]
pub(crate) struct HeldAt {
    pub key: Key,
    pub permits: u32,
    pub ahead: u64,
    /// The job that took a permit last.
    pub holder: Option<JobId>,
}

#[derive(Debug)]
pub(crate) struct ServerFacts {
    pub product: &'static str,
    pub version: String,
    /// Empty if the server does not say.
    pub eviction: String,
    pub used_memory: u64,
    /// 0 for no limit.
    pub max_memory: u64,
    pub has_append_only_file: bool,
    pub cannot_save: bool,
}
