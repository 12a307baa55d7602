//! Closures that run in this process, with what a handler would get.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
};
use tokio_util::task::TaskTracker;

use crate::{
    model::{Body, Contexts, Error, Head, JobId, Record, limits},
    run::{Host, JobContext, Plan, Scope, Work, handler::Returned, run_in_process},
};

/// `submit` waits while this many closures have not ended.
const MOST_CLOSURES: usize = 10_000;

pub(super) struct Closures {
    host: Arc<Host>,
    runtime: Handle,
    room: Arc<Semaphore>,
    /// For the concurrent ones.
    slots: Semaphore,
    /// Closes when the last closure in line has ended.
    last_in_line: Mutex<Option<oneshot::Receiver<()>>>,
    tasks: TaskTracker,
    dropped: AtomicU64,
}

impl Closures {
    pub fn new(host: Arc<Host>, concurrency: usize) -> Arc<Self> {
        Arc::new(Self {
            host,
            runtime: Handle::current(),
            room: Arc::new(Semaphore::new(MOST_CLOSURES)),
            slots: Semaphore::new(concurrency.min(MOST_CLOSURES)),
            last_in_line: Mutex::default(),
            tasks: TaskTracker::new(),
            dropped: AtomicU64::new(0),
        })
    }

    pub fn close(&self) {
        let _no_closure_is_half_accepted = self.last_in_line.lock();
        self.room.close();
        self.tasks.close();
    }

    /// Other work of this process that a shutdown waits for.
    pub fn track(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(work, &self.runtime);
    }

    pub async fn finished(&self) {
        self.tasks.wait().await;
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed) + self.tasks.len() as u64
    }

    async fn accept(
        self: Arc<Self>,
        task: Task,
        order: Order,
    ) -> Result<oneshot::Receiver<Result<(), Error>>, Error> {
        limits::check_name("the closure's name", &task.name)?;
        let room = self.room.clone().acquire_owned().await.map_err(|_| Error::Stopped)?;
        let (report, reported) = oneshot::channel();
        let (ended, next_waits_for) = oneshot::channel();

        let mut last = self.last_in_line.lock();
        if self.room.is_closed() {
            return Err(Error::Stopped);
        }
        let before = if order == Order::InLine { last.replace(next_waits_for) } else { None };
        let this = self.clone();
        let running = async move {
            let _held_until_the_end = (room, ended);
            if let Some(before) = before {
                let _it_has_ended = before.await;
            }
            let _slot =
                if order == Order::Concurrent { this.slots.acquire().await.ok() } else { None };
            let _nobody_may_be_waiting = report.send(this.run(task).await);
        };
        self.tasks.spawn_on(running, &self.runtime);
        Ok(reported)
    }

    async fn run(&self, task: Task) -> Result<(), Error> {
        let outcome = if self.host.aborting.is_cancelled() {
            Err(Error::Stopped)
        } else {
            run_in_process(&named(&self.host, &task.name, task.contexts), &task.plan).await
        };
        if matches!(outcome, Err(Error::Stopped)) {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            tracing::warn!(
                worker = self.host.id,
                closure = task.name,
                "a closure was dropped at shutdown"
            );
        }
        outcome
    }
}

/// A run that has a name and contexts, and no payload.
pub(super) fn named(host: &Arc<Host>, name: &str, contexts: Contexts) -> JobContext {
    let body = Body::new(&Head { name, ..Head::default() }, &[]);
    JobContext::in_process(host, Record { body, ..Record::blank(JobId::new()) }, contexts)
}

struct Task {
    name: String,
    plan: Plan,
    contexts: Contexts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    InLine,
    Concurrent,
}

/// A closure that is not accepted yet. Await it for a [`Completion`].
#[must_use = "the closure is accepted only when the request is awaited"]
pub struct Submit<T> {
    closures: Arc<Closures>,
    task: Task,
    order: Order,
    value: oneshot::Receiver<T>,
}

impl<T: Send + 'static> Submit<T> {
    pub(super) fn new<F, Fut>(closures: Arc<Closures>, name: String, closure: F) -> Self
    where
        F: FnOnce(Scope) -> Fut + Send + 'static,
        Fut: Future<Output: Returned<Output = T>> + Send + 'static,
    {
        let (send_value, value) = oneshot::channel();
        let call = |scope| {
            let running = async move {
                let _nobody_may_be_waiting = send_value.send(closure(scope).await.into_result()?);
                Ok(())
            };
            running.boxed()
        };
        let plan = Plan::new(None, Work::Closure(Mutex::new(Some(Box::new(call)))));
        Self {
            closures,
            task: Task { name, plan, contexts: Contexts::capture() },
            order: Order::InLine,
            value,
        }
    }

    /// Lets it run beside other closures, instead of after those submitted before it.
    pub fn concurrent(mut self) -> Self {
        self.order = Order::Concurrent;
        self
    }

    /// Adds a context, in place of one of its type that is in scope.
    pub fn context(mut self, context: impl crate::model::Context) -> Self {
        self.task.contexts = self.task.contexts.with(context);
        self
    }
}

impl<T: Send + 'static> IntoFuture for Submit<T> {
    type Output = Result<Completion<T>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { closures, task, order, value } = self;
        let name = task.name.clone();
        Box::pin(async move {
            let reported = closures.accept(task, order).await?;
            Ok(Completion(Box::pin(async move {
                reported.await.map_err(|_| Error::Stopped)??;
                value.await.map_err(|_| Error::Failed {
                    name,
                    error: "middleware kept it from finishing".into(),
                })
            })))
        })
    }
}

/// What an accepted closure returns. Dropping this does not stop the closure.
pub struct Completion<T>(BoxFuture<'static, Result<T, Error>>);

impl<T> Future for Completion<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl<T> std::fmt::Debug for Completion<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}
