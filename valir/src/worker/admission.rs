//! Decides what to do with a claimed job before any handler sees it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use crate::{
    backend::{Disposal, Fate, Roster},
    model::{Codecs, Error, JobError, Keys, Record, Retry, Verdict},
    run::{Plan, Registry},
};

pub(super) struct Admission {
    registry: Arc<Registry>,
    pub roster: Roster,
}

pub(super) enum Decision<'a> {
    Run(&'a Arc<Plan>),
    Settle(Fate),
}

impl Admission {
    pub fn new(registry: Arc<Registry>, roster: Roster) -> Self {
        Self { registry, roster }
    }

    /// The plan for `name`, unless running it here would skip a step.
    pub fn plan(&self, name: &str) -> Option<&Arc<Plan>> {
        self.registry
            .plan(name)
            .filter(|plan| !self.registry.lacks_a_step(plan, &self.roster.steps))
    }

    /// `plan` is [`Self::plan`] of the job's name.
    pub fn decide<'a>(
        record: &Record,
        plan: Option<&'a Arc<Plan>>,
        codecs: &Codecs,
    ) -> Decision<'a> {
        let Some(plan) = plan else { return Decision::Settle(unknown(record)) };
        let Some(job) = plan.job.filter(|job| record.untyped && job.spec.keyed) else {
            return Decision::Run(plan);
        };
        // This happens here, and not in a slot, so that the jobs join their lines in order.
        let rules = catch_unwind(AssertUnwindSafe(|| {
            let mut keys = Keys::new(job.spec.name);
            (job.keys)(codecs, &record.body, &mut keys)?;
            keys.rules(record.body.head().contexts)
        }));
        let error = match rules {
            Ok(Ok(rules)) => {
                return Decision::Settle(Fate::new(record.id, Disposal::Adopt(Box::new(rules))));
            }
            Ok(Err(error)) => JobError::from(error),
            Err(panic) => JobError::from_panic(&*panic),
        };
        Decision::Settle(fail(record, record.body.head().retry.or(*plan.retry()), &error))
    }
}

fn unknown(record: &Record) -> Fate {
    match record.body.name() {
        "" => {
            let cause = "something other than Valir changed or deleted it".into();
            let error =
                JobError::permanent(Error::Decode { what: "the job's record".into(), cause });
            fail(record, Retry::UNSET, &error)
        }
        name => Fate::new(record.id, Disposal::Park { name: name.into() }),
    }
}

fn fail(record: &Record, retry: Retry, error: &JobError) -> Fate {
    let verdict: Verdict = error.verdict();
    tracing::warn!(job.id = %record.id, job.name = record.body.name(), %error, "the job failed before it ran");
    Fate::failure(record, retry, verdict, record.notes.clone().unwrap_or_default(), error.report())
}
