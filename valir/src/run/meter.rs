//! Counts what becomes of a worker's jobs.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::{
    backend::{Disposal, Fate},
    model::Verdict,
};

/// The most errors that a report keeps.
const MOST_ERRORS: usize = 100;

/// What happened during [`run_until_idle`](crate::WorkerBuilder::run_until_idle). Runs are counted,
/// so a job that works on its third attempt adds two to `retried` and one to `succeeded`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Runs that succeeded, deliveries of events among them.
    pub succeeded: u64,
    /// Runs that failed with attempts left.
    pub retried: u64,
    /// Runs that snoozed.
    pub snoozed: u64,
    /// Runs that made a dead letter.
    pub dead: u64,
    /// Jobs that were dropped by their `expires`.
    pub expired: u64,
    /// Jobs that are still waiting in any queue: paused, not served, unknown here, or due later.
    pub waiting: u64,
    /// The first 100 errors, each as `job name: error`.
    pub errors: Vec<String>,
}

/// What became of a claimed job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conclusion {
    Succeeded,
    Retried,
    Snoozed,
    Dead,
    Expired,
    /// It was cancelled while it ran, or its lease was lost.
    Cancelled,
    /// A shutdown cut its run short.
    Interrupted,
    /// It was set aside for a worker that knows its name.
    Unhandled,
}

impl Conclusion {
    pub fn of_failure(fate: &Fate, verdict: Verdict) -> Self {
        match (verdict, fate.disposal()) {
            (Verdict::Snooze(_), _) => Self::Snoozed,
            (_, Some(Disposal::Retry { .. })) => Self::Retried,
            _ => Self::Dead,
        }
    }
}

#[derive(Default)]
pub(crate) struct Meter {
    /// Only for a worker that will be asked for a report, with the names that it set aside.
    tally: Option<Mutex<(Report, BTreeSet<String>)>>,
}

impl Meter {
    pub fn with_tally() -> Self {
        Self { tally: Some(Mutex::default()) }
    }

    /// `name` is asked for only if it is needed.
    pub fn count<'a>(&self, name: impl FnOnce() -> &'a str, conclusion: Conclusion, error: &str) {
        let Some(tally) = &self.tally else { return };
        let (report, unhandled) = &mut *tally.lock();
        let name = name();
        match conclusion {
            Conclusion::Succeeded => report.succeeded += 1,
            Conclusion::Retried => report.retried += 1,
            Conclusion::Snoozed => report.snoozed += 1,
            Conclusion::Dead => report.dead += 1,
            Conclusion::Expired => report.expired += 1,
            Conclusion::Cancelled | Conclusion::Interrupted => {}
            Conclusion::Unhandled => drop(unhandled.insert(name.into())),
        }
        if matches!(conclusion, Conclusion::Retried | Conclusion::Dead)
            && report.errors.len() < MOST_ERRORS
        {
            report.errors.push(format!("{name}: {error}"));
        }
    }

    pub fn take_tally(&self) -> (Report, BTreeSet<String>) {
        self.tally.as_ref().map(|tally| std::mem::take(&mut *tally.lock())).unwrap_or_default()
    }
}
