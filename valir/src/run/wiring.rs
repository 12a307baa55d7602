//! Where each borrowed parameter comes from. It is worked out once, when a worker starts.

use std::{
    any::{Any, TypeId, type_name},
    collections::{HashMap, hash_map::Entry},
};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::{
    JobContext,
    handler::{Handler, Provider, Step, Type},
};
use crate::{
    client::Valir,
    model::{ContextSpec, ContextType, Error, Location, Outcome, Shared},
};

/// A value given to the worker's builder.
pub(crate) struct State {
    pub ty: Type,
    pub value: Shared,
    pub location: Location,
}

#[derive(Clone)]
pub(crate) enum Source {
    Job,
    State(Shared),
    Context(&'static ContextType),
    /// The provider with this number.
    Scoped(usize),
}

pub(crate) struct Wiring {
    sources: HashMap<TypeId, Source>,
    /// The names of the types that the builder was given.
    states: Vec<&'static str>,
    /// Each with the sources of its needs, if all of them have one.
    providers: Vec<(&'static Provider, Option<Vec<Source>>)>,
}

impl Wiring {
    /// Adds to `problems` what is wrong whichever jobs the worker serves.
    pub fn new(valir: &Valir, states: Vec<State>, problems: &mut Vec<String>) -> Self {
        let mut providers: Vec<_> = inventory::iter::<Provider>().collect();
        providers.sort_by_key(|provider| provider.location);
        let mut contexts: Vec<_> = inventory::iter::<ContextType>().collect();
        contexts.sort_by_key(|context| context.spec.location);
        check_context_names(&contexts, problems);

        let mut offers = HashMap::from([
            (TypeId::of::<JobContext>(), (Source::Job, "Valir itself".to_owned())),
            (
                TypeId::of::<Valir>(),
                (Source::State(Shared::new(valir.clone())), "Valir itself".into()),
            ),
        ]);
        let mut offer = |id, name: &str, source, by: String| match offers.entry(id) {
            Entry::Vacant(entry) => drop(entry.insert((source, by))),
            Entry::Occupied(entry) => {
                problems.push(format!(
                    "`{name}` has two providers, {} and {by}; remove one",
                    entry.get().1
                ));
            }
        };
        for context in contexts {
            let by = format!("the `#[context]` at {}", context.spec.location);
            offer(context.id, context.spec.name, Source::Context(context), by);
        }
        for (number, provider) in providers.iter().enumerate() {
            let by = format!("`#[scoped] {}` at {}", provider.name, provider.location);
            offer(provider.provides.id, (provider.provides.name)(), Source::Scoped(number), by);
        }
        let names = states.iter().map(|state| (state.ty.name)()).collect();
        for State { ty, value, location } in states {
            offer(
                ty.id,
                (ty.name)(),
                Source::State(value),
                format!("the state added at {location}"),
            );
        }

        let sources = offers.into_iter().map(|(id, (source, _))| (id, source)).collect();
        let mut wiring = Self { sources, states: names, providers: Vec::new() };
        wiring.providers = providers
            .into_iter()
            .map(|provider| (provider, wiring.direct(provider.needs)))
            .collect();
        wiring.check_cycles(problems);
        wiring
    }

    pub fn source(&self, id: TypeId) -> Option<&Source> {
        self.sources.get(&id)
    }

    /// The sources of a handler's needs, or what is missing, for it and for the providers it uses.
    pub fn resolve(&self, handler: &Handler) -> Result<Vec<Source>, Vec<String>> {
        let mut problems = Vec::new();
        let mut users = vec![(handler.name, handler.location, handler.needs)];
        let mut seen = vec![false; self.providers.len()];
        while let Some((name, location, needs)) = users.pop() {
            for need in needs {
                match self.source(need.id) {
                    None => problems.push(self.missing(name, location, need)),
                    Some(&Source::Scoped(number))
                        if !std::mem::replace(&mut seen[number], true) =>
                    {
                        let (provider, _) = self.providers[number];
                        users.push((provider.name, provider.location, provider.needs));
                    }
                    Some(_) => {}
                }
            }
        }
        self.direct(handler.needs).filter(|_| problems.is_empty()).ok_or(problems)
    }

    fn missing(&self, user: &str, location: Location, need: &Type) -> String {
        let name = (need.name)();
        let is_in_arc = |state: &&str| state.ends_with(&format!("::Arc<{name}>"));
        let remedy = if self.states.iter().any(is_in_arc) {
            "give its `Arc` to `.shared_state(…)` instead of `.state(…)`".into()
        } else if name.starts_with("dyn ") {
            format!("add `.shared_state::<{name}>(…)` to the worker")
        } else {
            "add `.state(…)` to the worker".into()
        };
        format!("{location}: `{user}` borrows `{name}`, which nothing provides; {remedy}")
    }

    fn direct(&self, needs: &[Type]) -> Option<Vec<Source>> {
        needs.iter().map(|need| self.source(need.id).cloned()).collect()
    }

    fn check_cycles(&self, problems: &mut Vec<String>) {
        for (start, (provider, _)) in self.providers.iter().enumerate() {
            let mut path = vec![start];
            if self.leads_back(&mut path, &mut vec![false; self.providers.len()]) {
                let step = |&number: &usize| {
                    let (provider, _) = self.providers[number];
                    format!("`{}` ({})", provider.name, provider.location)
                };
                let cycle = path.iter().map(step).collect::<Vec<_>>().join(" needs ");
                problems.push(format!(
                    "`#[scoped]` functions form a cycle: {cycle} needs `{}`",
                    provider.name
                ));
            }
        }
    }

    /// Follows only later providers, so that each cycle is found once, from its first.
    fn leads_back(&self, path: &mut Vec<usize>, seen: &mut [bool]) -> bool {
        let (provider, _) = self.providers[path[path.len() - 1]];
        provider.needs.iter().any(|need| match self.source(need.id) {
            Some(&Source::Scoped(next)) if next == path[0] => true,
            Some(&Source::Scoped(next))
                if next > path[0] && !std::mem::replace(&mut seen[next], true) =>
            {
                path.push(next);
                self.leads_back(path, seen) || path.pop().is_none()
            }
            _ => false,
        })
    }
}

fn check_context_names(contexts: &[&ContextType], problems: &mut Vec<String>) {
    let mut owners = HashMap::new();
    for spec in contexts.iter().map(|context| context.spec) {
        for name in spec.aliases.iter().chain([&spec.name]) {
            if let Some(first) = owners.insert(name, spec.location) {
                problems.push(format!(
                    "the contexts at {first} and {} are both named `{name}`; give one a `name = \"…\"`",
                    spec.location
                ));
            }
        }
    }
}

impl Source {
    pub fn is_scoped(&self) -> bool {
        matches!(self, Self::Scoped(_))
    }

    /// Builds a scoped service, and those it needs, unless this run already has.
    pub fn prepare<'a>(&'a self, job: &'a JobContext) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let &Self::Scoped(number) = self else { return Ok(()) };
            let wiring = &job.host().wiring;
            let (provider, sources) = &wiring.providers[number];
            let Some(sources) = sources else {
                let need = provider.needs.iter().find(|need| wiring.source(need.id).is_none());
                return Err(Error::NotProvided(need.map_or("", |need| (need.name)())).into());
            };
            let cells = job
                .0
                .services
                .get_or_init(|| wiring.providers.iter().map(|_| OnceCell::new()).collect());
            let build = || async {
                for source in sources {
                    source.prepare(job).await?;
                }
                (provider.build)(Step { job, sources }).await
            };
            cells[number].get_or_try_init(build).await.map(drop)
        })
    }

    /// A scoped service must have been prepared.
    pub fn get<'a, T: ?Sized + 'static>(&'a self, job: &'a JobContext) -> Result<&'a T, Error> {
        let value = match self {
            Self::Job => {
                // See `Shared` for why this goes through a function pointer.
                let same: fn(&JobContext) -> &JobContext = |job| job;
                (&same as &dyn Any).downcast_ref::<fn(&JobContext) -> &T>().map(|same| same(job))
            }
            Self::State(value) => value.get(),
            Self::Scoped(number) => {
                job.0.services.get().and_then(|cells| cells[*number].get()?.get())
            }
            Self::Context(context) => {
                let missing = || Error::MissingContext {
                    job: job.name().into(),
                    context: context.spec.name.into(),
                };
                Some(job.contexts().get().ok_or_else(missing)?)
            }
        };
        value.ok_or_else(|| Error::NotProvided(type_name::<T>()))
    }
}

/// The contexts that each job's handlers borrow, directly or through scoped services.
pub(super) fn borrowed_contexts() -> Vec<(TypeId, &'static ContextSpec)> {
    let contexts: HashMap<_, _> =
        inventory::iter::<ContextType>().map(|ty| (ty.id, ty.spec)).collect();
    let providers: HashMap<_, _> =
        inventory::iter::<Provider>().map(|it| (it.provides.id, it.needs)).collect();
    let mut borrowed = Vec::new();
    for handler in inventory::iter::<Handler>() {
        let mut needs: Vec<_> = handler.needs.iter().map(|need| need.id).collect();
        let mut next = 0;
        while let Some(&id) = needs.get(next) {
            borrowed.extend(contexts.get(&id).map(|spec| (handler.job.payload.id, *spec)));
            for need in providers.get(&id).copied().unwrap_or_default() {
                if !needs.contains(&need.id) {
                    needs.push(need.id);
                }
            }
            next += 1;
        }
    }
    borrowed
}
