//! The client.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use super::{
    Batch, BatchItem, Builder, Draft, Enqueue, JobRef, Queue, builder::Config, crew::Crew,
    topics::Topics,
};
use crate::{
    backend::Backend,
    model::{Contexts, Error, Job, JobId, limits, trace::Sending},
};

/// A connection to one namespace: enqueues jobs, inspects them, and starts workers.
///
/// Clones are cheap and share their connections.
///
/// ```
/// use valir::{Valir, job};
///
/// #[job]
/// async fn resize(image: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let valir = Valir::in_memory();
/// valir.enqueue(Resize { image: 7 }).await?;
/// assert_eq!(valir.queue("default").len().await?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Valir(Arc<Inner>);

struct Inner {
    backend: Arc<dyn Backend>,
    detached: OnceLock<Arc<dyn Backend>>,
    config: Config,
    topics: Topics,
    crew: Crew,
}

impl Valir {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Connects with the default settings. See [`Builder::connect`].
    pub async fn connect(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::builder().connect(url).await
    }

    /// Connects to the URL in `VALIR_URL`, or else in `REDIS_URL`. It is an error if neither is
    /// set: Valir never falls back to memory.
    pub async fn from_env() -> Result<Self, Error> {
        Self::builder().from_env().await
    }

    /// A new, empty store in this process. It runs on tokio's clock, so a test can pause time.
    pub fn in_memory() -> Self {
        Self::builder().over_memory()
    }

    /// Makes a request to run `job`, with the contexts now in scope. Await it to store the job.
    pub fn enqueue<J: Job>(&self, job: J) -> Enqueue<J::Output> {
        let span = Sending::enqueue(Some(J::SPEC.name));
        Enqueue::new(self.clone(), span, || Draft::typed(self, job, Contexts::capture()))
    }

    /// Makes a request to run many jobs, in order. An item is a job, or a request from
    /// [`enqueue`](Self::enqueue) with options of its own.
    pub fn enqueue_batch<I: BatchItem>(
        &self,
        jobs: impl IntoIterator<Item = I>,
    ) -> Batch<I::Output> {
        Batch::new(self, jobs)
    }

    /// The job with this id, which need not exist.
    pub fn job(&self, id: JobId) -> JobRef {
        JobRef { valir: self.clone(), id }
    }

    /// The queue with this name. Queues need no creating.
    pub fn queue(&self, name: impl AsRef<str>) -> Queue {
        Queue::new(self, name.as_ref(), limits::check_name("the queue name", name.as_ref()))
    }

    pub(super) fn new(backend: Arc<dyn Backend>, config: Config) -> Self {
        Self(Arc::new(Inner {
            backend,
            detached: OnceLock::new(),
            config,
            topics: Topics::default(),
            crew: Crew::default(),
        }))
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// The backend for use on the background thread.
    pub(crate) fn detached(&self) -> &dyn Backend {
        &**self.0.detached.get_or_init(|| self.0.backend.clone().detached())
    }

    pub(crate) fn topics(&self) -> &Topics {
        &self.0.topics
    }

    pub(crate) fn crew(&self) -> &Crew {
        &self.0.crew
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }
}

impl fmt::Debug for Valir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Valir")
            .field("namespace", &self.config().store.namespace)
            .finish_non_exhaustive()
    }
}
