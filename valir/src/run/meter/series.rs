//! The metrics of runs. A label is a queue that the worker serves or a job that it has a handler
//! for, so nothing that a producer sends can add one.

use std::sync::{Arc, OnceLock};

use metrics::{Counter, Histogram, Label, Unit};
use tokio::time::Instant;

use super::{Conclusion, Subject};
use crate::{backend::LeaseId, run::Host};

const JOBS: &str = "valir_jobs_total";
const WAIT: &str = "valir_job_wait_seconds";
const RUN: &str = "valir_job_run_seconds";
const LEASES_LOST: &str = "valir_leases_lost_total";

/// The handles of one job type, for each queue that it has come from. That is mostly one, so they
/// are a list that is read without a lock.
#[derive(Default)]
pub(crate) struct Series(OnceLock<Box<Handles>>);

struct Handles {
    queue: Arc<str>,
    /// By [`Conclusion`].
    outcomes: Vec<Counter>,
    wait: Histogram,
    run: Histogram,
    next: Series,
}

impl Series {
    fn of<'a>(mut self: &'a Self, subject: &Subject) -> &'a Handles {
        loop {
            let handles = self.0.get_or_init(|| Box::new(Handles::register(subject)));
            if *handles.queue == *subject.queue() {
                return handles;
            }
            self = &handles.next;
        }
    }
}

impl Handles {
    fn register(subject: &Subject) -> Self {
        let mut labels = labels(&subject.holding.host, subject.queue());
        labels.push(Label::new("job", subject.label().to_owned()));
        let outcome = |(_, name): &(_, &'static str)| {
            metrics::counter!(JOBS, [&labels[..], &[Label::new("outcome", *name)]].concat())
        };
        Self {
            queue: subject.queue().into(),
            outcomes: Conclusion::NAMES.iter().map(outcome).collect(),
            wait: metrics::histogram!(WAIT, labels.clone()),
            run: metrics::histogram!(RUN, labels),
            next: Series::default(),
        }
    }
}

impl Subject<'_> {
    fn handles(&self) -> &Handles {
        self.plan.map_or(&self.holding.host.meter.unknown, |plan| &plan.series).of(self)
    }

    fn queue(&self) -> &str {
        self.holding.lease.as_ref().map_or("", |lease| &lease.queue)
    }

    /// An alias counts as the name that it stands for.
    fn label(&self) -> &str {
        let Some(plan) = self.plan else { return "(unknown)" };
        plan.job.map_or_else(|| self.record.body.name(), |job| job.spec.name)
    }

    pub(super) fn measure_outcome(&self, conclusion: Conclusion) {
        let place = Conclusion::NAMES.iter().position(|(named, _)| *named == conclusion);
        place.inspect(|place| self.handles().outcomes[*place].increment(1));
    }

    /// Until its claim on the store's clock and from there on this one, so the two may differ.
    pub fn measure_wait(&self, claimed: Instant, start: Instant) {
        let in_store = self.holding.claimed_at.since(self.record.due);
        self.handles().wait.record(in_store + (start - claimed));
    }

    pub fn measure_run(&self, start: Instant) {
        self.handles().run.record(start.elapsed());
    }
}

pub(crate) fn labels(host: &Host, queue: &str) -> Vec<Label> {
    let namespace = host.valir.config().store.namespace.clone();
    vec![Label::new("namespace", namespace), Label::new("queue", queue.to_owned())]
}

impl Host {
    pub fn count_lost_lease(&self, lease: &LeaseId) {
        metrics::counter!(LEASES_LOST, labels(self, &lease.queue)).increment(1);
    }
}

/// Also starts the rare counter at zero, or its first rise would not show as one.
pub(crate) fn announce(host: &Host, queues: &[String]) {
    metrics::describe_counter!(JOBS, Unit::Count, "Claimed jobs, by what became of them");
    metrics::describe_histogram!(WAIT, Unit::Seconds, "From when a job was due until it started");
    metrics::describe_histogram!(RUN, Unit::Seconds, "How long a run took, however it ended");
    metrics::describe_counter!(
        LEASES_LOST,
        Unit::Count,
        "Leases that were taken from a live worker"
    );
    for queue in queues {
        metrics::counter!(LEASES_LOST, labels(host, queue)).increment(0);
    }
}
