//! What a store must do. Backends store; Rust decides.
//!
//! Retry delays, chain progress and outcomes are computed above this layer, once. A backend makes
//! a few transitions atomic, and makes each call take effect once however often it is resent.

pub(crate) mod background;
#[cfg(feature = "cache")]
pub(crate) mod cache;
mod census;
mod claim;
pub(crate) mod groups;
mod hints;
pub(crate) mod inspect;
mod leads;
mod limiter;
pub(crate) mod lock;
pub(crate) mod memory;
pub(crate) mod outbox;
pub(crate) mod redis;
pub(crate) mod schedules;
mod settle;
mod topics;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::sync::{Notify, mpsc};

pub(crate) use census::{Backlog, Census, Outline};
pub(crate) use claim::{Claimed, Lease, LeaseId, Names, QueueWant, Renewal, Term, Want};
pub(crate) use hints::{Hints, Topic, Watch};
pub(crate) use leads::Leads;
pub(crate) use settle::{Checkpoint, Disposal, Fate, Parting, Settlement};
pub(crate) use topics::Subscribers;

use crate::model::{
    Admission, Body, Error, JobId, JobStatus, Key, Output, QueueStats, Record, Submission,
    WorkerInfo,
};

/// The storage of one namespace's queues.
#[async_trait]
pub(crate) trait Backend:
    Census
    + lock::Locks
    + limiter::Limiter
    + outbox::Turns
    + schedules::Schedules
    + groups::Groups
    + inspect::Partitioned
    + Send
    + Sync
{
    /// Stores jobs in order. At most [`chunk_len`] of them, so that the store is not held long.
    async fn submit(&self, jobs: Vec<Submission>) -> Result<Vec<Admission>, Error>;

    /// Settles jobs and then claims more, in one step. A claim also makes due jobs ready and
    /// recovers expired leases, a bounded number of each.
    async fn exchange(
        &self,
        settlements: &[Settlement],
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error>;

    /// Claims as soon as there may be work, or `at_most` has passed, or `interrupt` fires.
    async fn claim_when_ready(
        &self,
        want: &Want,
        at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Claimed, Error>;

    /// Moves the deadline of each lease that has not been recovered to `term` from now. They
    /// are all of one partition.
    async fn renew(&self, leases: &[LeaseId], term: Term) -> Result<Renewal, Error>;

    /// Writes to a running job's record. False if the lease no longer holds the job.
    async fn checkpoint(&self, lease: &LeaseId, id: JobId, what: Checkpoint)
    -> Result<bool, Error>;

    /// False if the job is not in a state that the amendment applies to.
    async fn amend(&self, id: JobId, amendment: Amendment) -> Result<bool, Error> {
        Ok(self.partition(id.partition()).amend_all(&[id], amendment).await? == 1)
    }

    async fn look_up(&self, id: JobId) -> Result<Option<Found>, Error>;

    /// Like [`Self::look_up`], but cheap enough to poll: it does not say where a live job is.
    async fn ending(&self, id: JobId) -> Result<Ending, Error>;

    async fn stats(&self, queue: &str) -> Result<QueueStats, Error> {
        Ok(self.backlogs(&[queue.into()]).await?.pop().unwrap_or_default().stats)
    }

    async fn set_flow(&self, queue: &str, flow: Flow) -> Result<(), Error>;

    /// Cancels a bounded number of waiting jobs. Returns how many, and whether any may be left.
    async fn purge_some(&self, queue: &str) -> Result<(u64, bool), Error>;

    /// Dead letters from before `cursor`, newest first, and the cursor of the next page.
    async fn dead(
        &self,
        queue: &str,
        cursor: Option<u64>,
    ) -> Result<(Vec<Record>, Option<u64>), Error>;

    /// Cancels what is pending under a window's key, and returns those calls.
    async fn take_pending(&self, key: &Key, after: AfterCancel) -> Result<Vec<Body>, Error>;

    /// One bounded step over the pending calls, from cursor 0. Returns the jobs that it met, and
    /// the next cursor.
    async fn sweep_pending(
        &self,
        sweep: Sweep<'_>,
        cursor: u64,
    ) -> Result<(Vec<JobId>, Option<u64>), Error>;

    /// A topic's subscriptions, after they became `wanted` if its version is still the store's.
    async fn topic(&self, topic: &str, wanted: Option<&Subscribers>) -> Result<Subscribers, Error>;

    /// Sends an event, whose body is named after its topic, to all who hear broadcasts now.
    async fn broadcast(&self, event: Body) -> Result<(), Error>;

    async fn hear_broadcasts(&self) -> Result<mpsc::Receiver<Body>, Error>;

    /// Says that a worker is alive for `ttl` and links `steps`, or with a zero `ttl` that it has
    /// stopped. Returns what all live workers link.
    async fn declare(
        &self,
        worker: &WorkerInfo,
        steps: &Steps,
        ttl: Duration,
    ) -> Result<Roster, Error>;

    /// Listens for changes. A hint can be lost, so the watch also fires now and then.
    fn watch(&self, topic: Topic) -> Watch;

    /// The same store over connections of its own, for use on the [`background`] thread.
    fn detached(self: Arc<Self>) -> Arc<dyn Backend>;

    /// A new way to the shared layer of the cache called `name`.
    #[cfg(feature = "cache")]
    fn cache(&self, name: &str) -> Arc<dyn cache::CacheStore>;

    /// Whether jobs outlive this process.
    fn is_durable(&self) -> bool;

    /// For the testing kit, which reads more than a store need offer.
    fn as_memory(&self) -> Option<&memory::Memory> {
        None
    }
}

/// An id has one byte for its partition.
pub(crate) const MOST_PARTITIONS: usize = 256;

/// The most dead letters on a page.
const DEAD_PAGE: usize = 100;

/// How many of these jobs go into one [`Backend::submit`]: at least one, and few enough that
/// Redis stores them in a millisecond or two.
pub(crate) fn chunk_len<'a>(jobs: impl IntoIterator<Item = &'a Submission>) -> usize {
    let mut budget = CHUNK_COST;
    let fits = |job: &&Submission| {
        let fits = budget > 0;
        budget = budget.saturating_sub(cost(job));
        fits
    };
    jobs.into_iter().take_while(fits).count()
}

const CHUNK_COST: usize = 1 << 20;

/// Bytes, plus what the bookkeeping of a job is worth in bytes.
fn cost(job: &Submission) -> usize {
    job.body.stored().len() + if job.is_plain() { 128 } else { 4096 }
}

/// How long a call keeps trying while the store cannot be reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// The client's `retry_for`: someone is waiting for the answer.
    Brief,
    /// Until the future is dropped: a worker has nothing better to do.
    Endless,
}

#[derive(Debug, Default)]
pub(crate) struct Exchanged {
    /// The tokens of the settlements that were refused, because their lease had been recovered.
    pub lost: Vec<u64>,
    pub claimed: Claimed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Amendment {
    /// Removes a waiting job, or flags a running one.
    Cancel,
    /// The same, and removes a dead letter.
    Delete,
    /// Makes a dead letter ready with fresh attempts, or a scheduled job due now.
    Retry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Paused,
    Open,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AfterCancel {
    KeepWindow,
    CloseWindow,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Sweep<'a> {
    /// Makes the calls of these queues due now, or of all if none is named.
    Flush(&'a [Arc<str>]),
    Clear,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub record: Record,
    pub queue: Arc<str>,
    pub status: JobStatus,
}

/// How a job ended.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    NotYet,
    Succeeded(Output),
    Dead,
    Cancelled,
    Expired,
    /// A key made it one with another job after it had been given an id.
    Merged(JobId),
    /// It was not tracked, or that was too long ago.
    Unknown,
}

/// Handlers that a worker can lack, as pairs of a job's name and a step's.
pub(crate) type Steps = BTreeSet<(String, String)>;

#[derive(Debug, Clone, Default)]
pub(crate) struct Roster {
    /// Changes whenever `steps` may have. Every claim reports it.
    pub version: u64,
    pub steps: Steps,
}

/// What the builder decides about a store.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub namespace: String,
    pub lease: Duration,
    /// See [`Patience::Brief`].
    pub retry_for: Duration,
    pub keep_results: Duration,
    /// Over how many partitions this client spreads its jobs.
    pub partitions: usize,
}
