//! Giving jobs back, with what became of them.

use std::time::Duration;

use tokio::time::Instant;

use super::LeaseId;
use crate::model::{JobId, Notes, Output, Record, Retry, Rules, Verdict};

/// What became of some jobs of one lease. They leave it, and it ends with its last job.
#[derive(Debug)]
pub(crate) struct Settlement {
    pub lease: LeaseId,
    /// Simple jobs that succeeded, best in the order in which they were claimed.
    pub done: Vec<JobId>,
    pub others: Vec<Parting>,
    /// What the tracked ones among the jobs that succeeded returned.
    pub outputs: Vec<(JobId, Output)>,
}

/// A job that leaves its lease in a way that takes some work.
#[derive(Debug)]
pub(crate) struct Parting {
    pub id: JobId,
    pub disposal: Disposal,
    started: Option<Instant>,
}

impl Parting {
    /// How long ago its run started, if it had one: a throttle and a rate count from there. When
    /// the start is not known it is taken to be now, which errs on the side of distance.
    pub fn ran(&self) -> Option<Duration> {
        let ended = matches!(
            self.disposal,
            Disposal::Done { .. } | Disposal::Retry { .. } | Disposal::Bury { .. }
        );
        self.started.map(|start| start.elapsed()).or(ended.then_some(Duration::ZERO))
    }
}

/// A job that was cancelled while it was leased ends there, unless it succeeded.
#[derive(Debug)]
pub(crate) enum Disposal {
    /// It succeeded.
    Done { memo: Option<Box<[u8]>> },
    /// It runs again after `delay`.
    Retry { delay: Duration, attempts: u32, notes: Box<Notes> },
    /// It goes to the dead letters.
    Bury { attempts: u32, notes: Box<Notes> },
    /// It goes back to the front of its queue, as if it had not been claimed.
    HandBack { notes: Option<Box<Notes>> },
    /// It is set aside for a worker that knows this name.
    Park { name: String },
    /// It came without its type, and now starts over under that type's rules.
    Adopt(Box<Rules>),
    /// It did not start within `after`, and is dropped. If it is a tick, later ones that are not
    /// yet that late still run.
    Expire { after: Duration },
}

#[derive(Debug)]
pub(crate) enum Checkpoint {
    Notes(Box<Notes>),
    /// The job is about to run with nothing beside it, so a crash is its own doing.
    Alone,
    /// The run started then, and goes on, so the permit of its rate need not wait for its end.
    Started(Instant),
}

impl Settlement {
    pub fn new(lease: LeaseId) -> Self {
        Self { lease, done: Vec::new(), others: Vec::new(), outputs: Vec::new() }
    }

    pub fn add(&mut self, fate: Fate) {
        self.outputs.extend(fate.output.map(|output| (fate.id, output)));
        match fate.disposal {
            Some(disposal) => {
                self.others.push(Parting { id: fate.id, disposal, started: fate.started });
            }
            None => self.done.push(fate.id),
        }
    }

    pub fn len(&self) -> usize {
        self.done.len() + self.others.len()
    }
}

/// What became of one job.
#[derive(Debug)]
pub(crate) struct Fate {
    id: JobId,
    /// `None` for a simple job that succeeded.
    disposal: Option<Disposal>,
    output: Option<Output>,
    started: Option<Instant>,
}

impl Fate {
    pub fn new(id: JobId, disposal: Disposal) -> Self {
        Self { id, disposal: Some(disposal), output: None, started: None }
    }

    pub fn hand_back(id: JobId) -> Self {
        Self::new(id, Disposal::HandBack { notes: None })
    }

    /// `output` is asked for only if the job is tracked.
    pub fn success(record: &Record, output: impl FnOnce() -> Output) -> Self {
        let disposal = (!record.simple).then(|| Disposal::Done { memo: record.memo.clone() });
        Self { id: record.id, disposal, output: record.tracked.then(output), started: None }
    }

    /// The attempt failed: the job is retried, snoozed or buried, as `verdict` and `retry` say.
    pub fn failure(
        record: &Record,
        retry: Retry,
        verdict: Verdict,
        mut notes: Box<Notes>,
        error: String,
    ) -> Self {
        let attempts = record.attempts.saturating_add(1);
        if let Verdict::Snooze(delay) = verdict {
            return Self::new(
                record.id,
                Disposal::Retry { delay, attempts: record.attempts, notes },
            );
        }
        notes.add_failure(attempts, error);
        let disposal = match verdict {
            _ if verdict == Verdict::Permanent || attempts >= retry.attempts() => {
                // Whoever retries the dead letter wants those steps to run again.
                notes.given_up.clear();
                Disposal::Bury { attempts, notes }
            }
            Verdict::RetryIn(delay) => Disposal::Retry { delay, attempts, notes },
            _ => Disposal::Retry { delay: retry.delay(record.attempts), attempts, notes },
        };
        Self::new(record.id, disposal)
    }

    /// For a job whose record has changed since it was claimed.
    pub fn forget_memo(&mut self) {
        if let Some(Disposal::Done { memo }) = &mut self.disposal {
            *memo = None;
        }
    }

    pub fn started_at(self, started: Option<Instant>) -> Self {
        Self { started, ..self }
    }

    pub fn disposal(&self) -> Option<&Disposal> {
        self.disposal.as_ref()
    }

    /// Whether it takes the store several times the work of a simple success, so that many such
    /// are stored in steps. Jobs that are handed back keep their order only if they go together.
    pub fn is_costly(&self) -> bool {
        !self.can_wait() && !matches!(self.disposal, Some(Disposal::HandBack { .. }))
    }

    /// Whether nothing and nobody waits for it to be stored.
    pub fn can_wait(&self) -> bool {
        self.disposal.is_none() && self.output.is_none()
    }
}
