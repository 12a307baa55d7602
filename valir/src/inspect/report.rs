//! All that can be said about one job, and why it is not running.

use std::time::SystemTime;

use tokio::try_join;

use super::{Content, Inspector, JobSummary, KeyInfo};
use crate::{
    backend::{
        Found,
        inspect::{Listed, Whereabouts},
    },
    model::{Error, Failure, JobId, JobStatus, Record},
};

/// One job, whole.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct JobReport {
    /// What a list shows of it, here with all of its payload.
    pub summary: JobSummary,
    /// Why it is not running. Empty if it runs, or is dead.
    pub waits: Vec<Wait>,
    /// Its contexts, by name.
    pub contexts: Vec<(String, Content)>,
    /// Its five most recent errors, oldest first.
    pub errors: Vec<Failure>,
    /// How often its worker died or lost the lease.
    pub crashes: u32,
    /// The steps of its chain that have succeeded, in order; then the others that live workers
    /// declare, by name.
    pub steps: Vec<Step>,
    /// What its handler last gave to `save_progress`.
    pub progress: Option<Content>,
    /// How many earlier calls `collect` has gathered into it.
    pub earlier_calls: usize,
    /// The key that it was enqueued with.
    pub idempotency_key: Option<Content>,
}

/// One handler of a chain.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The handler's name.
    pub name: String,
    /// Whether it has succeeded, so that a retry skips it.
    pub is_done: bool,
}

/// One reason why a job is not running.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// It was enqueued for later, or it snoozed.
    Delay {
        /// When it is due.
        until: SystemTime,
    },
    /// An attempt failed, and the next is not due yet.
    Backoff {
        /// When it is due.
        until: SystemTime,
    },
    /// It is debounced or throttled, and later calls merge into it.
    Window {
        /// What the calls share.
        key: KeyInfo,
        /// When it is due, unless a call puts that off.
        until: SystemTime,
    },
    /// Other jobs have all the permits of one of its keys.
    Key {
        /// The key.
        key: KeyInfo,
        /// How many jobs the key admits.
        permits: u32,
        /// How many jobs are before it in line.
        ahead: u64,
        /// The job that took a permit last. Where there is one permit, that is the holder.
        holder: Option<JobId>,
    },
    /// Its queue is paused.
    Paused,
    /// No live worker serves its queue.
    NoWorker,
    /// A worker that lacks a handler for its name has set it aside.
    Unhandled,
    /// Nothing but its turn.
    Turn {
        /// How many jobs of its queue are ready, itself included.
        ready: u64,
        /// How many workers serve the queue.
        workers: usize,
    },
}

impl Inspector {
    /// `None` if the job has succeeded or been cancelled, or never existed.
    pub async fn job(&self, id: JobId) -> Result<Option<JobReport>, Error> {
        let backend = self.valir.backend();
        let Some(Found { record, queue, status }) = backend.look_up(id).await? else {
            return Ok(None);
        };
        let (place, stats, workers, declared) = try_join!(
            backend.partition(id.partition()).whereabouts(id),
            backend.stats(&queue),
            self.valir.workers(),
            backend.partition(0).declared_steps(),
        )?;

        let mut waits = Vec::from_iter(self.own_wait(&record, status, &place));
        if !matches!(status, JobStatus::Running | JobStatus::Dead) {
            let serving = workers.iter().filter(|it| it.queues.iter().any(|it| **it == *queue));
            let serving = serving.count();
            waits.extend(stats.paused.then_some(Wait::Paused));
            waits.extend((serving == 0).then_some(Wait::NoWorker));
            if waits.is_empty() {
                waits.push(Wait::Turn { ready: stats.ready, workers: serving });
            }
        }

        let key = place.held.map(|held| held.key).or(place.window);
        let job = Listed { record, queue, status, mark: place.mark, key, cut: 0 };
        let (record, head) = (&job.record, job.record.body.head());
        let notes = record.notes.as_deref();
        let done = notes.map_or(&[][..], |notes| &notes.done);
        let declared =
            declared.iter().filter(|(job, step)| job == head.name && !done.contains(step));
        let steps = done.iter().chain(declared.map(|(_, step)| step));
        let progress = notes.and_then(|notes| notes.progress.as_ref());
        Ok(Some(JobReport {
            summary: self.summary(&job, &workers),
            waits,
            contexts: self.contexts(&record.body),
            errors: record.failures(),
            crashes: record.crashes.total.into(),
            steps: steps
                .map(|name| Step { name: name.clone(), is_done: done.contains(name) })
                .collect(),
            progress: progress
                .map(|it| self.content((head.name, "progress"), &it.codec, &it.bytes)),
            earlier_calls: record.calls().count() - 1,
            idempotency_key: head.idempotency_key.map(|key| self.plain(key)),
        }))
    }

    fn own_wait(&self, record: &Record, status: JobStatus, place: &Whereabouts) -> Option<Wait> {
        let until = record.due.into();
        Some(match (status, &place.held, &place.window) {
            (JobStatus::Held, Some(held), _) => Wait::Key {
                key: self.key(&held.key),
                permits: held.permits,
                ahead: held.ahead,
                holder: held.holder,
            },
            (JobStatus::Scheduled, ..) if record.attempts > 0 => Wait::Backoff { until },
            (JobStatus::Scheduled, _, Some(key)) => Wait::Window { key: self.key(key), until },
            (JobStatus::Scheduled, ..) => Wait::Delay { until },
            (JobStatus::Unhandled, ..) => Wait::Unhandled,
            _ => return None,
        })
    }
}
