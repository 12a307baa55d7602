//! Setting up a worker, and starting it.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    num::NonZero,
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Worker,
    admission::Admission,
    board::Limits,
    broadcasts,
    closures::Closures,
    dispatcher::Dispatcher,
    errand::{Errand, Until},
    keeper::Keeper,
    life::Life,
    planner::Planner,
    presence::Presence,
    signals::Signals,
    slot::Floor,
    subscriptions::{Claims, Subscriptions},
    trip::Courier,
};
use crate::{
    client::{Membership, Valir},
    model::{Envelope, Error, Location, Shared, unique_number},
    outbox::{self, Outbox},
    run::{
        Host, JobContext, Layer, Meter, Middleware, RawHandler, Recurring, Registry, State, Wiring,
        handler::{Returned, Type},
        layers,
    },
};

impl Valir {
    /// Sets up a worker for every `#[job]` that is linked into the program.
    pub fn worker(&self) -> WorkerBuilder {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        WorkerBuilder {
            valir: self.clone(),
            name: "worker".into(),
            states: Vec::new(),
            raw: Vec::new(),
            middleware: Vec::new(),
            outboxes: Vec::new(),
            queues: None,
            limits: Limits { concurrency: 100, blocking: cores },
            queue_limits: BTreeMap::new(),
            shutdown_timeout: Duration::from_secs(25),
            drains: !self.backend().is_durable(),
        }
    }
}

/// Sets up a [`Worker`].
///
/// ```standalone_crate
/// use valir::{Valir, job};
///
/// struct Db;
///
/// #[job(queue = "bulk")]
/// async fn reindex(db: &Db) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// let worker = valir.worker().state(Db).queue_concurrency("bulk", 4).start().await?;
/// worker.stop().await?;
/// # Ok(()) }
/// ```
#[must_use = "the worker does nothing until `run` or `start` is awaited"]
pub struct WorkerBuilder {
    valir: Valir,
    name: String,
    states: Vec<State>,
    raw: Vec<RawHandler>,
    middleware: Vec<Arc<dyn Layer>>,
    outboxes: Vec<Outbox>,
    queues: Option<BTreeSet<String>>,
    limits: Limits,
    queue_limits: BTreeMap<String, usize>,
    shutdown_timeout: Duration,
    drains: bool,
}

impl WorkerBuilder {
    /// Provides `&T` parameters.
    #[track_caller]
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.push(State {
            ty: Type::of::<T>(),
            value: Shared::new(value),
            location: Location::caller(),
        });
        self
    }

    /// Provides `&T` parameters from an `Arc` that the caller may keep a clone of.
    /// `T` can be a trait object: `.shared_state::<dyn Mail>(Arc::new(Smtp))`.
    #[track_caller]
    pub fn shared_state<T: ?Sized + Send + Sync + 'static>(mut self, value: Arc<T>) -> Self {
        let value = Shared::from_arc(value);
        self.states.push(State { ty: Type::of::<T>(), value, location: Location::caller() });
        self
    }

    /// Serves these queues and subscriptions, in turns. The default is every one that a linked
    /// handler names, and `"default"` if there is a raw handler. Only the handlers of served queues
    /// need their state.
    pub fn queues(mut self, queues: impl IntoIterator<Item: Into<String>>) -> Self {
        self.queues = Some(queues.into_iter().map(Into::into).collect());
        self
    }

    /// Serves no queue: the worker is only for [`invoke`](Worker::invoke) and
    /// [`submit`](Worker::submit).
    pub fn without_queues(mut self) -> Self {
        self.queues = Some(BTreeSet::new());
        self
    }

    /// The most jobs that run at once. The default is 100.
    pub fn concurrency(mut self, jobs: usize) -> Self {
        self.limits.concurrency = jobs;
        self
    }

    /// The most jobs of one queue that run at once on this worker. By default one queue may take
    /// all of [`concurrency`](Self::concurrency) while the others have no work.
    pub fn queue_concurrency(mut self, queue: impl Into<String>, jobs: usize) -> Self {
        self.queue_limits.insert(queue.into(), jobs);
        self
    }

    /// The most `blocking` jobs that run at once. The default is the number of cores.
    pub fn blocking_concurrency(mut self, jobs: usize) -> Self {
        self.limits.blocking = jobs;
        self
    }

    /// How long [`stop`](Worker::stop) may take. The default is 25 seconds, inside the 30 that
    /// Kubernetes gives. Its last second at most is for handing back the jobs that are aborted.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = timeout;
        self
    }

    /// Whether [`stop`](Worker::stop) also runs the jobs that are ready. The default is off on
    /// Redis, where they wait for another worker, and on in memory, where they cannot.
    pub fn drain_on_shutdown(mut self, drains: bool) -> Self {
        self.drains = drains;
        self
    }

    /// Wraps every run. The first one added is the outermost.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Arc::new(middleware));
        self
    }

    /// Relays the committed rows of this database's [outbox]. Any number of workers may.
    /// Call it once for each database.
    pub fn outbox(mut self, pool: impl outbox::Pool) -> Self {
        self.outboxes.push(self.valir.outbox(pool));
        self
    }

    /// Labels the worker in logs. It routes nothing, and need not be unique.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Handles jobs by a name that is known only at run time. The handler returns `()` or a
    /// `Result<(), E>`.
    #[track_caller]
    pub fn handle_raw<F, Fut>(mut self, name: impl Into<String>, handler: F) -> Self
    where
        F: Fn(Envelope, JobContext) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Returned<Output = ()>> + Send + 'static,
    {
        let call = Box::new(move |job: &JobContext| {
            handler(job.envelope(), job.clone()).map(Returned::into_result).boxed()
        });
        self.raw.push(RawHandler { name: name.into(), call, location: Location::caller() });
        self
    }

    /// Runs until SIGINT or SIGTERM, then [stops](Worker::stop). A second signal aborts at once.
    pub async fn run(self) -> Result<(), Error> {
        let signals = Signals::listen()?;
        let no_server = |stop: BoxFuture<'static, ()>| stop.map(Ok::<(), Error>);
        self.start().await?.supervise(signals, no_server).await.map(drop)
    }

    /// Checks that every handler has what it borrows, and starts working in the background.
    ///
    /// Fails with [`Error::Startup`], which lists every problem with its file and line.
    pub async fn start(self) -> Result<Worker, Error> {
        self.launch(None).await
    }

    /// An errand needs state only for the jobs that it meets.
    fn discover(
        &mut self,
        errand: Option<Until>,
    ) -> Result<(Wiring, Arc<Registry>, Arc<Planner>), Error> {
        let mut problems = Vec::new();
        let wiring = Wiring::new(&self.valir, take(&mut self.states), &mut problems);
        let mut registry =
            Registry::discover(&wiring, take(&mut self.raw), self.queues.as_ref(), &mut problems);
        let mut schedules = Vec::new();
        if errand.is_none() {
            problems.extend(registry.faults.iter().cloned());
            schedules = Recurring::discover(&self.valir, &registry, &mut problems);
        }
        let planner = Planner::new(self.valir.clone(), schedules);
        registry.steps.extend(planner.steps());
        let registry = Arc::new(registry);
        check_settings(&registry.queues, self.limits, &self.queue_limits, &mut problems);
        let mut seen = BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.is_empty() {
            Ok((wiring, registry, planner))
        } else {
            Err(Error::Startup(problems))
        }
    }

    /// With an `errand`, the worker ends by itself.
    pub(super) async fn launch(mut self, errand: Option<Until>) -> Result<Worker, Error> {
        let (wiring, registry, planner) = self.discover(errand)?;
        for outbox in &self.outboxes {
            outbox.check().await?;
        }

        let host = Arc::new(Host {
            valir: self.valir,
            id: format!("{}-{:012x}", self.name, unique_number() % (1 << 48)),
            wiring,
            layers: layers(self.middleware),
            meter: errand.map_or_else(Meter::default, |_| Meter::with_tally()),
            stopping: CancellationToken::new(),
            aborting: CancellationToken::new(),
        });
        let (keeper, keeping) = Keeper::start(host.clone())?;
        let subscriptions = Subscriptions::new(host.valir.clone());
        let floor = Floor::new(self.limits);
        // An errand relays by itself, so that it knows when no row is left.
        let relayed = if errand.is_some() { Vec::new() } else { self.outboxes.clone() };
        let presence = Presence::new(&keeper, &floor, &registry, relayed);
        let mut tasks = presence.start()?;
        tasks.push(keeping);
        let courier = Arc::new(Courier {
            host: host.clone(),
            keeper,
            presence: presence.clone(),
            planner: planner.clone(),
            subscriptions: subscriptions.clone(),
        });
        let closures = Closures::new(host.clone(), self.limits.concurrency);
        let mut events = if registry.hears_broadcasts() {
            Some(host.valir.backend().hear_broadcasts().await?)
        } else {
            None
        };
        for linked in &registry.subscribed {
            subscriptions.add(linked.topic, linked.subscription.clone()).await?;
        }
        let admission = Admission::new(registry.clone(), presence.declare().await?);
        if errand.is_none() {
            planner.start(&host, &admission.roster).await;
        }
        let mut dispatcher = Dispatcher::new(floor.clone(), courier.clone(), admission);
        for queue in &registry.queues {
            dispatcher.serve(
                &mut floor.lock().board,
                queue,
                self.queue_limits.get(queue).copied().unwrap_or(usize::MAX),
            );
        }
        let errand = errand.map(|until| Errand {
            until,
            host: host.clone(),
            registry: registry.clone(),
            broadcasts: events.take(),
            outboxes: self.outboxes,
        });
        if let Some(events) = events {
            closures.track(broadcasts::hear(host.clone(), registry.clone(), events));
        }
        if host.valir.backend().is_durable() {
            let only_listens = registry.queues.is_empty() && registry.hears_broadcasts();
            let watch = subscriptions.watch(if only_listens { Claims::None } else { Claims::Some });
            tokio::spawn(host.stopping.clone().run_until_cancelled_owned(watch));
        }
        for outbox in &presence.outboxes {
            let relaying = outbox.clone().serve(host.stopping.clone(), self.drains);
            closures.track(host.aborting.clone().run_until_cancelled_owned(relaying).map(drop));
        }

        let (stop, (report, reported)) = (CancellationToken::new(), watch::channel(None));
        let life = Life {
            host: host.clone(),
            floor: floor.clone(),
            courier: courier.clone(),
            closures: closures.clone(),
            stop: stop.clone(),
            timeout: self.shutdown_timeout,
            drains: self.drains,
            report,
            membership: Membership::new(&host.valir, presence),
            _tasks: tasks,
        };
        tracing::info!(worker = host.id, queues = ?registry.queues, "the worker has started");
        tokio::spawn(life.live(dispatcher, errand));
        Ok(Worker {
            host,
            floor,
            courier,
            registry,
            closures,
            stop,
            shutdown_timeout: self.shutdown_timeout,
            report: reported,
        })
    }
}

fn check_settings(
    queues: &BTreeSet<String>,
    limits: Limits,
    queue_limits: &BTreeMap<String, usize>,
    problems: &mut Vec<String>,
) {
    for (setting, jobs) in
        [("concurrency", limits.concurrency), ("blocking_concurrency", limits.blocking)]
    {
        if jobs == 0 {
            problems.push(format!("`{setting}` must be at least 1"));
        }
    }
    for (queue, &jobs) in queue_limits {
        if jobs == 0 {
            problems.push(format!("`queue_concurrency` of {queue:?} must be at least 1"));
        } else if !queues.contains(queue) {
            problems.push(format!(
                "`queue_concurrency` names {queue:?}, but the worker serves {queues:?}"
            ));
        }
    }
}
