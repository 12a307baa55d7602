//! A running worker, from outside.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Shutdown, Submit,
    closures::{self, Closures},
    life::Report,
    slot::Floor,
    trip::Courier,
};
use crate::{
    client::{Draft, Options},
    model::{
        Contexts, Error, EventEnvelope, Job, JobId, Linked, Part, Record, Subscription,
        delivery_name,
    },
    run::{Host, JobContext, Plan, Registry, Scope, handler::Returned, run_in_process},
};

/// A running worker. It runs until it is [stopped](Self::stop), even if every clone is dropped.
///
/// ```standalone_crate
/// use valir::{JobResult, Valir, job};
///
/// #[job]
/// async fn double(n: u64) -> JobResult<u64> {
///     Ok(n * 2)
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let worker = Valir::in_memory().worker().start().await?;
/// assert_eq!(worker.invoke(Double { n: 21 }).await?, 42);
///
/// let done = worker.submit("warm-cache", |_scope| async { println!("warming") }).await?;
/// done.await?;
/// worker.stop().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Worker {
    pub(super) host: Arc<Host>,
    pub(super) floor: Arc<Floor>,
    pub(super) courier: Arc<Courier>,
    pub(super) registry: Arc<Registry>,
    pub(super) closures: Arc<Closures>,
    pub(super) stop: CancellationToken,
    pub(super) shutdown_timeout: Duration,
    pub(super) report: watch::Receiver<Report>,
}

impl Worker {
    /// Its [name](crate::WorkerBuilder::name), and a suffix that no other start has.
    pub fn id(&self) -> &str {
        &self.host.id
    }

    /// Runs `job` now, on this task, through middleware and its chain, with the contexts in scope.
    ///
    /// It is not queued, so it is tried once and waits for no key or limit. Its timeout applies.
    pub async fn invoke<J: Job>(&self, job: J) -> Result<J::Output, Error> {
        let (name, valir, contexts) = (J::SPEC.name, &self.host.valir, Contexts::capture());
        if self.host.aborting.is_cancelled() || self.report.borrow().is_some() {
            return Err(Error::Stopped);
        }
        let plan = self.registry.plan(name);
        let plan =
            plan.ok_or_else(|| Error::Invalid(self.registry.problems_of(name).join("; ")))?;
        let body = Draft::typed(valir, job, contexts.clone())?
            .without_keys()
            .finish(valir, &Options::default())?
            .body;
        let record = Record { body, tracked: true, ..Record::blank(JobId::new()) };
        let run = JobContext::in_process(&self.host, record, contexts);
        run_in_process(&run, plan).await?;
        run.take_output().decode(&valir.config().codecs, Part::Result(name))
    }

    /// Makes a request to run `closure` in the background of this process, with the contexts in
    /// scope. Closures run one at a time and in order, unless they are
    /// [`concurrent`](Submit::concurrent).
    ///
    /// Nothing is stored, so a closure is not retried and does not survive the process. Awaiting
    /// the request waits while 10,000 closures are unfinished.
    pub fn submit<F, Fut, T>(&self, name: impl Into<String>, closure: F) -> Submit<T>
    where
        F: FnOnce(Scope) -> Fut + Send + 'static,
        Fut: Future<Output: Returned<Output = T>> + Send + 'static,
        T: Send + 'static,
    {
        Submit::new(self.closures.clone(), name.into(), closure)
    }

    /// Creates a durable subscription to `topic`, unless it exists, and serves it with `handler`,
    /// which returns `()` or a `Result<(), E>`. It has the default retries.
    ///
    /// The subscription outlives the worker, until [`unsubscribe`](crate::Valir::unsubscribe).
    pub async fn subscribe<F, Fut>(
        &self,
        topic: &str,
        subscription: &str,
        handler: F,
    ) -> Result<(), Error>
    where
        F: Fn(EventEnvelope) -> Fut + Send + Sync + 'static,
        Fut: Future<Output: Returned<Output = ()>> + Send + 'static,
    {
        let queue = delivery_name(topic, subscription);
        if self.stop.is_cancelled() {
            return Err(Error::Stopped);
        }
        let subscription = Subscription { name: subscription.into(), ..Subscription::default() };
        if Linked::subscriptions(topic).iter().any(|linked| linked.is_same_as(&subscription)) {
            return Err(Error::Invalid(format!(
                "{queue:?} belongs to an `#[event_handler]`; choose another name"
            )));
        }
        self.courier.subscriptions.add(topic, subscription).await?;

        let topic = topic.to_owned();
        let call = move |job: &JobContext| {
            handler(job.event_envelope(&topic)).map(Returned::into_result).boxed()
        };
        self.floor.lock().subscribed.push((queue.clone(), Arc::new(Plan::raw(Box::new(call)))));
        self.floor.changed.notify_one();
        self.courier.presence.add_queue(queue).await;
        Ok(())
    }

    /// This worker's state, the contexts now in scope, and scoped services of its own.
    pub fn scope(&self) -> Scope {
        closures::named(&self.host, "scope", Contexts::capture()).scope()
    }

    /// Stops claiming, signals running jobs, and waits for them until the
    /// [shutdown timeout](crate::WorkerBuilder::shutdown_timeout). What is left is aborted and
    /// handed back. It returns on time even if Redis is down.
    pub async fn stop(&self) -> Result<Shutdown, Error> {
        self.stop.cancel();
        self.stopped().await
    }

    /// Waits until the worker has stopped, without asking it to.
    pub async fn stopped(&self) -> Result<Shutdown, Error> {
        let mut report = self.report.clone();
        let report = report.wait_for(Option::is_some).await.map_err(|_| Error::Stopped)?;
        report.clone().unwrap_or(Err(Error::Stopped))
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Worker").field(&self.id()).finish()
    }
}
