//! What a run does once middleware lets it: a chain of handlers, a raw handler, or a closure.

use std::{panic::AssertUnwindSafe, pin::pin, sync::atomic::Ordering, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

use super::{
    JobContext, Scope, Series,
    handler::{Call, Handler, JobType, Step},
    wiring::Source,
};
use crate::{
    backend::Steps,
    model::{Codecs, Error, JobError, Keys, OnError, Outcome, Record, Retry, Rules, Verdict},
};

/// How this worker runs the jobs of one name.
pub(crate) struct Plan {
    /// `None` for a raw handler or a closure.
    pub job: Option<JobType>,
    pub work: Work,
    pub series: Series,
}

pub(crate) enum Work {
    Chain(Chain),
    Raw(RawCall),
    /// Taken by the run.
    Closure(Mutex<Option<Closure>>),
}

pub(crate) type RawCall = Box<dyn Fn(&JobContext) -> BoxFuture<'static, Outcome> + Send + Sync>;
type Closure = Box<dyn FnOnce(Scope) -> BoxFuture<'static, Outcome> + Send>;

pub(crate) struct Chain {
    pub links: Vec<Link>,
    pub on_error: OnError,
}

pub(crate) struct Link {
    pub handler: &'static Handler,
    sources: Vec<Source>,
    needs_services: bool,
}

impl Plan {
    pub fn retry(&self) -> &'static Retry {
        self.job.map_or(&Retry::UNSET, |job| &job.spec.retry)
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.job?.spec.timeout
    }

    pub fn expires(&self) -> Option<Duration> {
        self.job?.spec.expires
    }

    pub fn rate_window(&self) -> Option<Duration> {
        self.job?.spec.rate_window
    }

    pub fn new(job: Option<JobType>, work: Work) -> Self {
        Self { job, work, series: Series::default() }
    }

    pub fn raw(call: RawCall) -> Self {
        Self::new(None, Work::Raw(call))
    }

    pub fn is_keyed(&self) -> bool {
        self.job.is_some_and(|job| job.spec.keyed)
    }

    /// The rules of a submission that came without its type.
    pub fn rules(&self, record: &Record, codecs: &Codecs) -> Result<Rules, Error> {
        let body = &record.body;
        let Some(job) = self.job else { return Ok(Rules::default()) };
        let mut keys = Keys::new(job.spec.name);
        (job.keys)(codecs, body, &mut keys)?;
        if let Some(subscribed) = job.subscribed {
            keys = keys.of_delivery(&subscribed.subscription);
        }
        let rules = keys.rules(job.spec.name, body.head().contexts, codecs)?;
        // A window that the caller chose takes the place of the type's keys, but not of its limits.
        Ok(if record.windowed { rules.only_limits() } else { rules })
    }

    /// Whether another worker links a step of this job that this one lacks.
    pub fn lacks_a_step(&self, declared: &Steps) -> bool {
        let (Some(job), Work::Chain(chain)) = (&self.job, &self.work) else { return false };
        let is_this_job = |name: &str| name == job.spec.name || job.spec.aliases.contains(&name);
        let is_linked = |step: &str| chain.links.iter().any(|link| link.handler.name == step);
        declared.iter().any(|(name, step)| is_this_job(name) && !is_linked(step))
    }

    /// Whether it needs a thread of the blocking pool.
    pub fn blocks(&self) -> bool {
        matches!(&self.work, Work::Chain(chain) if chain.links.iter().any(|link| matches!(link.handler.call, Call::Blocking(_))))
    }
}

impl Work {
    pub(super) async fn run(&self, job: &JobContext) -> Outcome {
        match self {
            Self::Chain(chain) => match &chain.links[..] {
                [only] if !job.has_done_steps() => only.run(job).await,
                _ => chain.run(job).await,
            },
            Self::Raw(call) => call(job).await,
            Self::Closure(closure) => {
                let closure = closure.lock().take().ok_or(Error::Stopped)?;
                closure(job.scope()).await
            }
        }
    }
}

impl Chain {
    async fn run(&self, job: &JobContext) -> Outcome {
        let earlier = job.0.record.notes.as_ref().map_or(&[][..], |notes| &notes.done);
        let mut failures = Vec::new();
        for link in
            self.links.iter().filter(|link| !earlier.iter().any(|done| done == link.handler.name))
        {
            // A blocking step cannot be aborted, but the steps after it need not start.
            if job.0.holding.is_cancelled(job.id()) {
                failures
                    .push(StepFailed { step: link.handler.name, error: Error::Cancelled.into() });
                break;
            }
            let step = link.handler.name;
            if let Some(error) = job.given_up(step) {
                failures.push(StepFailed { step, error: JobError::permanent(error) });
                continue;
            }
            let outcome = AssertUnwindSafe(pin!(link.run(job))).catch_unwind().await;
            match outcome.unwrap_or_else(|panic| Err(JobError::from_panic(&*panic))) {
                Ok(()) => job.0.ledger.lock().done.push(step),
                Err(error) if self.on_error == OnError::Stop => {
                    failures.push(StepFailed { step, error });
                    break;
                }
                Err(error) => {
                    if error.verdict() == Verdict::Permanent {
                        let report = error.report();
                        job.0.ledger.lock().given_up.push((step, report));
                    }
                    failures.push(StepFailed { step, error });
                }
            }
        }
        combine(failures)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{step}: {error}")]
struct StepFailed {
    step: &'static str,
    #[source]
    error: JobError,
}

/// The job is retried if any step wants that, and not before every step is ready for it.
fn combine(mut failures: Vec<StepFailed>) -> Outcome {
    let verdicts = failures.iter().map(|failure| failure.error.verdict());
    let Some(verdict) = verdicts.reduce(|a, b| match (a, b) {
        (Verdict::Snooze(a), Verdict::Snooze(b)) => Verdict::Snooze(a.max(b)),
        (Verdict::Permanent, other) | (other, Verdict::Permanent) => other,
        (Verdict::RetryIn(a) | Verdict::Snooze(a), Verdict::RetryIn(b) | Verdict::Snooze(b)) => {
            Verdict::RetryIn(a.max(b))
        }
        (Verdict::RetryIn(delay) | Verdict::Snooze(delay), _)
        | (_, Verdict::RetryIn(delay) | Verdict::Snooze(delay)) => Verdict::RetryIn(delay),
        _ => Verdict::Retry,
    }) else {
        return Ok(());
    };
    if failures.len() == 1 {
        return Err(JobError::ruled(verdict, Box::new(failures.remove(0))));
    }
    let reports: Vec<_> =
        failures.iter().map(|it| format!("{}: {}", it.step, it.error.report())).collect();
    Err(JobError::ruled(verdict, reports.join("; ").into()))
}

impl Link {
    pub fn new(handler: &'static Handler, sources: Vec<Source>) -> Self {
        Self { handler, needs_services: sources.iter().any(Source::is_scoped), sources }
    }

    async fn run(&self, job: &JobContext) -> Outcome {
        if self.needs_services {
            for source in &self.sources {
                source.prepare(job).await?;
            }
        }
        match self.handler.call {
            Call::Async(call) => {
                job.note_start();
                call(Step { job, sources: &self.sources }).await
            }
            Call::Blocking(call) => Box::pin(self.run_on_thread(job, call)).await,
        }
    }

    async fn run_on_thread(&self, job: &JobContext, call: fn(Step) -> Outcome) -> Outcome {
        let (own, sources, span) = (job.clone(), self.sources.clone(), tracing::Span::current());
        let contexts = crate::model::Contexts::current();
        job.0.on_thread.store(true, Ordering::Relaxed);
        let thread = tokio::task::spawn_blocking(move || {
            own.note_start();
            span.in_scope(|| contexts.sync_scope(|| call(Step { job: &own, sources: &sources })))
        });
        let joined = thread.await;
        job.0.on_thread.store(false, Ordering::Relaxed);
        joined.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => Err(JobError::from_panic(&*panic)),
            Err(_) => Err(Error::Stopped.into()),
        })
    }
}
