//! Finds the handlers that are linked into the program, and plans each job's run.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Plan, Wiring, Work,
    chain::{Chain, Link, RawCall},
    handler::Handler,
};
use crate::{
    backend::Steps,
    model::{DEFAULT_QUEUE, Location, limits},
};

/// A handler for a name that is known only at run time.
pub(crate) struct RawHandler {
    pub name: String,
    pub call: RawCall,
    pub location: Location,
}

#[derive(Default)]
pub(crate) struct Registry {
    /// By name and by alias.
    plans: foldhash::HashMap<String, Arc<Plan>>,
    /// Why each of the other linked jobs cannot run here.
    unplanned: HashMap<&'static str, Vec<String>>,
    /// The queues that the worker serves.
    pub queues: BTreeSet<String>,
    /// What the worker declares to the others.
    pub steps: Steps,
}

impl Registry {
    /// `chosen` are the queues to serve, or `None` for all that are found. A job of another queue
    /// needs no state here.
    pub fn discover(
        wiring: &Wiring,
        raw: Vec<RawHandler>,
        chosen: Option<BTreeSet<String>>,
        problems: &mut Vec<String>,
    ) -> Self {
        let chains = linked_chains();
        let found = chains
            .iter()
            .map(|chain| chain[0].job.spec.queue)
            .chain(raw.first().map(|_| DEFAULT_QUEUE));
        let wants_jobs = chosen.as_ref().is_none_or(|queues| !queues.is_empty());
        if wants_jobs && chains.is_empty() && raw.is_empty() {
            problems.push(NO_HANDLERS.into());
        }
        let queues = chosen.unwrap_or_else(|| found.map(Into::into).collect());
        let mut registry = Self { queues, ..Self::default() };

        let mut owners = HashMap::new();
        let mut own = |name: &str, location, problems: &mut Vec<String>| {
            if let Some(first) = owners.insert(name.to_owned(), location) {
                problems.push(format!(
                    "the jobs at {first} and {location} are both named {name:?}; give one a `name = \"…\"`"
                ));
            }
        };
        for handlers in &chains {
            let spec = handlers[0].job.spec;
            for name in spec.aliases.iter().chain([&spec.name]) {
                own(name, spec.location, problems);
            }
            registry.add_chain(handlers, wiring, problems);
        }
        for RawHandler { name, call, location } in raw {
            own(&name, location, problems);
            problems.extend(
                limits::check_name("the job name", &name)
                    .err()
                    .map(|it| format!("{location}: {it}")),
            );
            registry.plans.insert(name, Arc::new(Plan { job: None, work: Work::Raw(call) }));
        }
        registry
    }

    pub fn plan(&self, name: &str) -> Option<&Arc<Plan>> {
        self.plans.get(name)
    }

    /// Why there is no plan for `name`.
    pub fn problems_of(&self, name: &str) -> Vec<String> {
        let unknown = || vec![format!("no handler for {name:?} is linked into this program")];
        self.unplanned.get(name).cloned().unwrap_or_else(unknown)
    }

    /// Whether another worker links a step of this job that this one lacks.
    pub fn lacks_a_step(&self, plan: &Plan, declared: &Steps) -> bool {
        let (Some(job), Work::Chain(chain)) = (&plan.job, &plan.work) else { return false };
        let is_this_job = |name: &str| {
            self.plan(name).is_some_and(|it| std::ptr::eq(&raw const **it, plan))
                || name == job.spec.name
        };
        declared.iter().any(|(name, step)| {
            is_this_job(name) && !chain.links.iter().any(|link| link.handler.name == step)
        })
    }

    fn add_chain(
        &mut self,
        handlers: &[&'static Handler],
        wiring: &Wiring,
        problems: &mut Vec<String>,
    ) {
        let job = handlers[0].job;
        let served = self.queues.contains(job.spec.queue);
        if served {
            let extensions = handlers.iter().filter(|handler| handler.extends);
            self.steps
                .extend(extensions.map(|handler| (job.spec.name.into(), handler.name.into())));
        }

        let mut faults = duplicate_steps(handlers);
        let mut links = Vec::new();
        for &handler in handlers {
            match wiring.resolve(handler) {
                Ok(sources) => links.push(Link::new(handler, sources)),
                Err(missing) => faults.extend(missing),
            }
        }
        let absent =
            job.spec.handlers.iter().find(|name| !handlers.iter().any(|it| it.name == **name));
        if absent.is_none()
            && job.output.id != TypeId::of::<()>()
            && !handlers.iter().any(|it| it.output.id == job.output.id)
        {
            let (location, name, output) = (job.spec.location, job.spec.name, (job.output.name)());
            faults
                .push(format!("{location}: no handler of {name:?} returns its output, `{output}`"));
        }
        if served {
            problems.extend(faults.iter().cloned());
        }
        if let Some(step) = absent {
            // Not an error: the job waits for a worker that has the step, as in a deploy.
            let fault = format!(
                "{}: {:?} needs the handler `{step}`, which is not linked",
                job.spec.location, job.spec.name
            );
            if served {
                tracing::warn!("{fault}; its jobs will wait for another worker");
            }
            faults.push(fault);
        }
        if !faults.is_empty() {
            self.unplanned.insert(job.spec.name, faults);
            return;
        }
        let plan = Arc::new(Plan {
            job: Some(job),
            work: Work::Chain(Chain { links, on_error: job.spec.on_error }),
        });
        for name in job.spec.aliases.iter().chain([&job.spec.name]) {
            self.plans.insert((*name).into(), plan.clone());
        }
    }
}

const NO_HANDLERS: &str = "no `#[job]` handler is linked into this program. Rust links a library crate \
    only if something names it, so if the jobs are in a crate `my_jobs`, add `use my_jobs as _;` to \
    the binary. For a worker that only runs closures, call `.without_queues()`";

/// Each job type's handlers in running order. `inventory`'s own order is unspecified.
fn linked_chains() -> Vec<Vec<&'static Handler>> {
    let mut chains = BTreeMap::<_, Vec<_>>::new();
    for handler in inventory::iter::<Handler>() {
        chains
            .entry((handler.job.spec.location, handler.job.payload.id))
            .or_default()
            .push(handler);
    }
    for chain in chains.values_mut() {
        chain.sort_by_key(|handler| (handler.order, handler.name, handler.location));
    }
    chains.into_values().collect()
}

fn duplicate_steps(handlers: &[&Handler]) -> Vec<String> {
    let mut owners = HashMap::new();
    let twice = |handler: &&Handler| {
        let first = owners.insert(handler.name, handler.location)?;
        Some(format!(
            "the handlers of {:?} at {first} and {} are both named `{}`; give one a `name = \"…\"`",
            handler.job.spec.name, handler.location, handler.name
        ))
    };
    handlers.iter().filter_map(twice).collect()
}
