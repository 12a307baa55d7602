//! The schedules that `#[job]` declares.

use super::Registry;
use crate::{
    client::{Schedule, Valir},
    model::{Contexts, Definition, Job, JobSpec},
};

/// A `#[job]` with `cron` or `every`.
#[doc(hidden)]
pub struct Recurring {
    pub spec: &'static JobSpec,
    /// Sets the timing, and the job with [`Self::job`].
    pub describe: fn(Schedule) -> Schedule,
}

inventory::collect!(Recurring);

impl Recurring {
    /// What surrounds the start of a worker is no context of its schedules.
    pub fn job(schedule: Schedule, job: impl Job) -> Schedule {
        schedule.job_under(job, Contexts::default())
    }

    /// Those whose jobs this worker can run, in queues that it serves.
    pub(crate) fn discover(
        valir: &Valir,
        registry: &Registry,
        problems: &mut Vec<String>,
    ) -> Vec<Definition> {
        let is_served = |Self { spec, .. }: &&Self| {
            registry.queues.contains(spec.queue) && registry.plan(spec.name).is_some()
        };
        let define = |Self { spec, describe }: &Self| {
            let defined = describe(valir.schedule(spec.name)).declared();
            let problem =
                |error| format!("{}: `#[job]` cannot schedule it: {error}", spec.location);
            defined.map_err(|error| problems.push(problem(error))).ok()
        };
        inventory::iter::<Self>().filter(is_served).filter_map(define).collect()
    }
}
