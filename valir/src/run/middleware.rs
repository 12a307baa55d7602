//! Code that wraps every run.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{JobContext, Work, handler::Rehydrator};
use crate::model::Outcome;

/// Wraps each run of a worker. Any `async fn(&JobContext, Next<'_>) -> Outcome` is one; implement
/// the trait for middleware that has fields.
///
/// ```
/// use std::time::Instant;
/// use valir::{JobContext, Next, Outcome, Valir};
///
/// async fn timed(job: &JobContext, next: Next<'_>) -> Outcome {
///     let start = Instant::now();
///     let outcome = next.run().await;
///     println!("{} took {:?}", job.name(), start.elapsed());
///     outcome
/// }
///
/// let worker = Valir::in_memory().worker().middleware(timed);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a middleware",
    note = "write it as `async fn name(job: &JobContext, next: Next<'_>) -> Outcome`"
)]
pub trait Middleware: Send + Sync + 'static {
    /// Runs around `next`. What it returns is the run's outcome.
    fn call<'a>(
        &'a self,
        job: &'a JobContext,
        next: Next<'a>,
    ) -> impl Future<Output = Outcome> + Send + 'a;
}

/// Names the future of a function whose future borrows its arguments.
pub trait AroundFn<'a>: Fn(&'a JobContext, Next<'a>) -> Self::Future {
    type Future: Future<Output = Outcome> + Send + 'a;
}

impl<'a, F, Fut> AroundFn<'a> for F
where
    F: Fn(&'a JobContext, Next<'a>) -> Fut,
    Fut: Future<Output = Outcome> + Send + 'a,
{
    type Future = Fut;
}

#[diagnostic::do_not_recommend]
impl<F: for<'a> AroundFn<'a> + Send + Sync + 'static> Middleware for F {
    fn call<'a>(
        &'a self,
        job: &'a JobContext,
        next: Next<'a>,
    ) -> impl Future<Output = Outcome> + Send + 'a {
        self(job, next)
    }
}

/// The rest of a run: inner middleware, then the handlers.
#[must_use = "the job does not run unless `run` is awaited"]
pub struct Next<'a> {
    pub(super) job: &'a JobContext,
    pub(super) layers: &'a [Arc<dyn Layer>],
    pub(super) work: &'a Work,
}

impl Next<'_> {
    /// Runs it.
    pub async fn run(self) -> Outcome {
        match self.layers {
            [] => self.work.run(self.job).await,
            [outer, layers @ ..] => outer.wrap(Next { layers, ..self }).await,
        }
    }
}

/// A middleware or a `rehydrate` hook, with its type erased.
pub(crate) trait Layer: Send + Sync {
    fn wrap<'a>(&'a self, next: Next<'a>) -> BoxFuture<'a, Outcome>;
}

impl<M: Middleware> Layer for M {
    fn wrap<'a>(&'a self, next: Next<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(self.call(next.job, next))
    }
}

struct Hook(&'static Rehydrator);

impl Layer for Hook {
    fn wrap<'a>(&'a self, next: Next<'a>) -> BoxFuture<'a, Outcome> {
        (self.0.call)(next)
    }
}

/// Outermost first. The hooks come before `middleware`, so that it sees what they restore.
pub(crate) fn layers(middleware: Vec<Arc<dyn Layer>>) -> Vec<Arc<dyn Layer>> {
    let mut hooks: Vec<_> = inventory::iter::<Rehydrator>().collect();
    hooks.sort_by_key(|hook| hook.context.name);
    hooks.into_iter().map(|hook| Arc::new(Hook(hook)) as _).chain(middleware).collect()
}
