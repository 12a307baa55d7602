//! Counts what becomes of a worker's jobs.

#[cfg_attr(not(feature = "metrics"), path = "meter/series_off.rs")]
pub(crate) mod series;

use std::collections::BTreeSet;

use parking_lot::Mutex;

pub(crate) use self::series::Series;
use super::{Holding, Plan};
use crate::{
    backend::{Disposal, Fate},
    model::{Record, Verdict},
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
    /// As the label `outcome` spells them.
    #[cfg(feature = "metrics")]
    const NAMES: &[(Self, &str)] = &[
        (Self::Succeeded, "succeeded"),
        (Self::Retried, "retried"),
        (Self::Snoozed, "snoozed"),
        (Self::Dead, "dead"),
        (Self::Expired, "expired"),
        (Self::Cancelled, "cancelled"),
        (Self::Interrupted, "interrupted"),
        (Self::Unhandled, "unhandled"),
    ];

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
    /// For the jobs that have no plan.
    #[cfg(feature = "metrics")]
    unknown: Series,
}

impl Meter {
    pub fn with_tally() -> Self {
        let mut meter = Self::default();
        meter.tally.get_or_insert_default();
        meter
    }

    pub fn take_tally(&self) -> (Report, BTreeSet<String>) {
        self.tally.as_ref().map(|tally| std::mem::take(&mut *tally.lock())).unwrap_or_default()
    }
}

/// A claimed job, as the meter sees it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub holding: &'a Holding,
    pub record: &'a Record,
    pub plan: Option<&'a Plan>,
}

impl Subject<'_> {
    pub fn count(&self, conclusion: Conclusion, error: &str) {
        self.measure_outcome(conclusion);
        let Some(tally) = &self.holding.host.meter.tally else { return };
        let (report, unhandled) = &mut *tally.lock();
        let name = self.record.body.name();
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
}
