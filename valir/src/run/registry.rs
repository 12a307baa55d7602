//! Finds the handlers that are linked into the program, and plans each job's run.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Plan, Subscribed, Wiring, Work,
    chain::{Chain, Link, RawCall},
    handler::{Handler, JobType},
    subscribers,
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
    /// By topic.
    broadcasts: HashMap<&'static str, Vec<Arc<Plan>>>,
    /// The queues that the worker serves.
    pub queues: BTreeSet<String>,
    /// The subscriptions that it serves or hears.
    pub subscribed: Vec<&'static Subscribed>,
    /// What keeps jobs of those from running.
    pub faults: Vec<String>,
    /// What the worker declares to the others.
    pub steps: Steps,
}

impl Registry {
    /// `chosen` are the queues and subscriptions to serve, or `None` for all that are found.
    /// The others need no state here.
    pub fn discover(
        wiring: &Wiring,
        raw: Vec<RawHandler>,
        chosen: Option<&BTreeSet<String>>,
        problems: &mut Vec<String>,
    ) -> Self {
        let chains = linked_chains();
        if chosen.is_none_or(|queues| !queues.is_empty()) && chains.is_empty() && raw.is_empty() {
            problems.push(NO_HANDLERS.into());
        }
        problems.extend(subscribers::LINKED.problems.iter().cloned());
        let bad_name = |queue: &String| limits::check_name("a queue's name", queue).err();
        problems.extend(
            chosen.into_iter().flatten().filter_map(bad_name).map(|error| error.to_string()),
        );
        let for_raw = || raw.first().map(|_| DEFAULT_QUEUE.into()).into_iter().collect();
        let mut registry =
            Self { queues: chosen.cloned().unwrap_or_else(for_raw), ..Self::default() };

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
            registry.add_chain(handlers, wiring, chosen);
        }
        for RawHandler { name, call, location } in raw {
            own(&name, location, problems);
            problems.extend(
                limits::check_name("the job name", &name)
                    .err()
                    .map(|it| format!("{location}: {it}")),
            );
            registry.plans.insert(name, Arc::new(Plan::raw(call)));
        }
        registry
    }

    pub fn plan(&self, name: &str) -> Option<&Arc<Plan>> {
        self.plans.get(name)
    }

    /// Why there is no plan for `name`.
    pub fn problems_of(&self, name: &str) -> Vec<String> {
        let unknown = || vec![format!("no handler for {name:?} is linked into this program")];
        self.faults_of(name).cloned().unwrap_or_else(unknown)
    }

    /// The same, if its handler is linked.
    pub fn faults_of(&self, name: &str) -> Option<&Vec<String>> {
        self.unplanned.get(name)
    }

    pub fn broadcasts(&self, topic: &str) -> &[Arc<Plan>] {
        self.broadcasts.get(topic).map_or(&[], Vec::as_slice)
    }

    pub fn hears_broadcasts(&self) -> bool {
        !self.broadcasts.is_empty()
    }

    /// Returns whether the worker serves this job type's own queue.
    fn serve(&mut self, job: &JobType, chosen: Option<&BTreeSet<String>>) -> bool {
        let subscription = job.subscribed.map(|it| &it.subscription);
        let is_chosen = |chosen: &BTreeSet<String>| {
            chosen.contains(job.spec.queue)
                || subscription.is_some_and(|it| chosen.contains(&it.name))
        };
        let served = chosen.is_none_or(is_chosen);
        if served && subscription.is_none_or(|it| !it.broadcast) {
            // What was delivered under a subscription's old names waits in their queues.
            let old = if subscription.is_some() { job.spec.aliases } else { &[] };
            self.queues.extend(old.iter().chain([&job.spec.queue]).map(ToString::to_string));
            self.subscribed.extend(job.subscribed);
        }
        served
    }

    fn add_chain(
        &mut self,
        handlers: &[&'static Handler],
        wiring: &Wiring,
        chosen: Option<&BTreeSet<String>>,
    ) {
        let job = handlers[0].job;
        let served = self.serve(&job, chosen);
        // A request can send a job to any queue, so whoever serves one may meet it.
        if chosen.is_none_or(|queues| !queues.is_empty()) {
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
            self.faults.extend(faults.iter().cloned());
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
        let chain = Chain { links, on_error: job.spec.on_error };
        let plan = Arc::new(Plan::new(Some(job), Work::Chain(chain)));
        if let Some(subscribed) = job.subscribed.filter(|it| it.subscription.broadcast) {
            self.subscribed.push(subscribed);
            return self.broadcasts.entry(subscribed.topic).or_default().push(plan);
        }
        for name in job.spec.aliases.iter().chain([&job.spec.name]) {
            self.plans.insert((*name).into(), plan.clone());
        }
    }
}

const NO_HANDLERS: &str = "no handler is linked into this program. Rust links a library crate \
    only if something names it, so if the jobs are in a crate `my_jobs`, add `use my_jobs as _;` to \
    the binary. For a worker that only runs closures or subscribes at run time, call `.without_queues()`";

/// Each job type's handlers in running order. `inventory`'s own order is unspecified.
fn linked_chains() -> Vec<Vec<&'static Handler>> {
    let mut chains = BTreeMap::<_, Vec<_>>::new();
    for handler in inventory::iter::<Handler>().chain(&subscribers::LINKED.handlers) {
        chains
            .entry((handler.job.spec.location, handler.job.spec.name, handler.job.payload.id))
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
