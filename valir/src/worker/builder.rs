//! A worker's settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZero,
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};

use super::{Worker, board::Limits, signals::Signals};
use crate::{
    client::Valir,
    model::{Envelope, Error, Location, Shared},
    outbox::{self, Outbox},
    run::{
        JobContext, Layer, Middleware, RawHandler, State,
        handler::{Returned, Type},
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
    pub(super) valir: Valir,
    pub(super) name: String,
    pub(super) states: Vec<State>,
    pub(super) raw: Vec<RawHandler>,
    pub(super) middleware: Vec<Arc<dyn Layer>>,
    pub(super) outboxes: Vec<Outbox>,
    pub(super) queues: Option<BTreeSet<String>>,
    pub(super) limits: Limits,
    pub(super) queue_limits: BTreeMap<String, usize>,
    pub(super) shutdown_timeout: Duration,
    pub(super) drains: bool,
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
}
