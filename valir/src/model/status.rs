//! What a client can learn about jobs and queues.

use std::time::{Duration, SystemTime};

use super::{Envelope, Failure, JobId, Record};

/// The answer to an enqueue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Enqueued {
    /// The job's id. For a duplicate, the id of the job that was there first.
    pub id: JobId,
    /// Whether a key made this call one with an earlier job.
    pub is_duplicate: bool,
}

/// Where a job is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobStatus {
    /// Waiting for its time: a delay, a retry or a snooze.
    Scheduled,
    /// Waiting for another job with the same key, or for room under a limit.
    Held,
    /// Waiting for a free worker.
    Ready,
    /// Waiting for a worker that has a handler for its name. One that lacks it has set it aside.
    Unhandled,
    /// Claimed by a worker.
    Running,
    /// In the dead letters.
    Dead,
    /// Finished. Only a tracked job is remembered.
    Succeeded,
    /// Cancelled, deleted or purged. Only a tracked job is remembered.
    Cancelled,
    /// Dropped, since it did not start within its `expires`. Only a tracked job is remembered.
    Expired,
}

/// Everything about a job that has not ended, or that is in the dead letters.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct JobDetails {
    /// Its id, name, payload and attempts.
    pub envelope: Envelope,
    /// Where it is.
    pub status: JobStatus,
    /// When it is, or last was, due.
    pub scheduled_for: SystemTime,
    /// How often its worker died or lost the lease. Crashes use no attempt.
    pub crashes: u32,
    /// Its five most recent errors, oldest first.
    pub errors: Vec<Failure>,
}

impl JobDetails {
    pub(crate) fn new(record: &Record, queue: &str, status: JobStatus) -> Self {
        let envelope = Envelope::new(record, queue, Duration::ZERO);
        let errors = record.failures();
        Self {
            envelope,
            status,
            scheduled_for: record.due.into(),
            crashes: record.crashes.total.into(),
            errors,
        }
    }

    /// The most recent error.
    pub fn error(&self) -> Option<&str> {
        self.errors.last().map(|failure| failure.error.as_str())
    }
}

/// How many jobs a queue has in each state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueStats {
    /// Due, and waiting for a worker.
    pub ready: u64,
    /// How many of the `ready` ones wait for a worker that knows their name.
    pub unhandled: u64,
    /// Waiting for their time.
    pub scheduled: u64,
    /// Waiting behind a key or a limit.
    pub held: u64,
    /// Claimed by a worker.
    pub running: u64,
    /// In the dead letters.
    pub dead: u64,
    /// Dropped by `expires`, since the queue was first used.
    pub expired: u64,
    /// Whether the queue is paused.
    pub paused: bool,
}

impl QueueStats {
    /// The jobs that are ready, scheduled or held.
    pub fn waiting(&self) -> u64 {
        self.ready + self.scheduled + self.held
    }
}
