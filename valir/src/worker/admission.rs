//! Decides what to do with a claimed job before any handler sees it.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use tokio::time::Instant;

use super::{
    board::{Stub, Ticket},
    ledger::Seat,
};
use crate::{
    backend::{Disposal, Fate, Roster},
    model::{Error, JobError, Record, Retry},
    run::{Conclusion, Holding, Plan, Registry, Subject},
};

pub(super) struct Admission {
    registry: Arc<Registry>,
    /// For the subscriptions that were made after the worker started.
    pub later_plans: HashMap<String, Arc<Plan>>,
    pub roster: Roster,
}

/// One lease's jobs, sorted out.
pub(super) struct Admitted {
    pub holding: Arc<Holding>,
    pub tickets: Vec<Ticket>,
    /// Of the jobs that do not run here.
    pub fates: Vec<(Seat, Fate)>,
}

impl Admission {
    pub fn new(registry: Arc<Registry>, roster: Roster) -> Self {
        Self { registry, later_plans: HashMap::new(), roster }
    }

    /// The plan for `name`, unless running it here would skip a step.
    pub fn plan(&self, name: &str) -> Option<&Arc<Plan>> {
        let plan = self.registry.plan(name).or_else(|| self.later_plans.get(name));
        plan.filter(|plan| !plan.lacks_a_step(&self.roster.steps))
    }

    pub fn admit(
        &self,
        holding: Arc<Holding>,
        records: Vec<Record>,
        queue: usize,
        now: Instant,
    ) -> Admitted {
        let (mut tickets, mut fates) = (Vec::with_capacity(records.len()), Vec::new());
        // Jobs of one name mostly come together.
        let (mut name, mut plan, mut blocks) = (String::new(), None, false);
        for (place, record) in records.into_iter().enumerate() {
            if !record.body.has_name(&name) {
                record.body.name().clone_into(&mut name);
                plan = self.plan(&name);
                blocks = plan.is_some_and(|plan| plan.blocks());
            }
            let seat = Seat { token: holding.token(), place };
            let subject =
                Subject { holding: &holding, record: &record, plan: plan.map(|it| &**it) };
            match plan {
                None => fates.push((seat, unknown(subject))),
                Some(plan) if record.has_expired(plan.expires(), holding.claimed_at) => {
                    fates.push((seat, expire(subject, plan)));
                }
                Some(plan) if record.untyped && plan.is_keyed() => {
                    fates.push((seat, adopt(subject, plan)));
                }
                Some(plan) => {
                    let stub = Stub { queue, seat, blocks, claimed_at: now };
                    tickets.push(Ticket {
                        record,
                        plan: plan.clone(),
                        holding: holding.clone(),
                        stub,
                    });
                }
            }
        }
        Admitted { holding, tickets, fates }
    }
}

/// Gives a raw submission its type's gates. That happens here, and not in a slot, so that jobs
/// join their lines in the order in which they were claimed.
fn adopt(subject: Subject, plan: &Plan) -> Fate {
    let (record, codecs) = (subject.record, &subject.holding.host.valir.config().codecs);
    let error = match catch_unwind(AssertUnwindSafe(|| plan.rules(record, codecs))) {
        Ok(Ok(rules)) => return Fate::new(record.id, Disposal::Adopt(Box::new(rules))),
        Ok(Err(error)) => JobError::from(error),
        Err(panic) => JobError::from_panic(&*panic),
    };
    fail(subject, record.body.head().retry.or(*plan.retry()), &error)
}

fn expire(subject: Subject, plan: &Plan) -> Fate {
    let record = subject.record;
    tracing::info!(job.id = %record.id, job.name = record.body.name(), "the job expired before it started");
    subject.count(Conclusion::Expired, "");
    Fate::new(record.id, Disposal::Expire { after: plan.expires().unwrap_or_default() })
}

fn unknown(subject: Subject) -> Fate {
    let record = subject.record;
    match record.body.name() {
        "" => {
            let cause = "something other than Valir changed or deleted it".into();
            let error =
                JobError::permanent(Error::Decode { what: "the job's record".into(), cause });
            fail(subject, Retry::UNSET, &error)
        }
        name => {
            subject.count(Conclusion::Unhandled, "");
            Fate::new(record.id, Disposal::Park { name: name.into() })
        }
    }
}

fn fail(subject: Subject, retry: Retry, error: &JobError) -> Fate {
    let record = subject.record;
    tracing::warn!(job.id = %record.id, job.name = record.body.name(), %error, "the job failed before it ran");
    let (verdict, notes) = (error.verdict(), record.notes.clone().unwrap_or_default());
    let fate = Fate::failure(record, retry, verdict, notes, error.report());
    subject.count(Conclusion::of_failure(&fate, verdict), &error.report());
    fate
}
