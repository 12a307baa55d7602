//! Runs a job once, under its timeout, and decides what becomes of it.

use std::{
    future::{pending, poll_fn},
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::atomic::Ordering,
    task::Poll,
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until};
use tracing::{Instrument, Span};

use super::{Conclusion, JobContext, Next, Plan, Subject};
use crate::{
    backend::{Checkpoint, Disposal, Fate},
    model::{Contexts, Error, JobError, Outcome, Verdict, trace},
};

/// A run that takes longer than this is logged.
const LONG_RUN: Duration = Duration::from_mins(5);

/// How a queued job's run ended.
pub(crate) enum Ended {
    Normally(Fate),
    /// The worker's shutdown cut it short.
    Interrupted(Fate),
}

struct Failed {
    verdict: Verdict,
    report: String,
}

/// `start` is when the run is taken to have begun.
pub(crate) async fn attempt(
    job: JobContext,
    plan: &Plan,
    claimed: Instant,
    start: Instant,
) -> Ended {
    let span = span(&job);
    let subject = Subject { holding: &job.0.holding, record: &job.0.record, plan: Some(plan) };
    subject.measure_wait(claimed, start);
    let outcome = supervised(&job, plan, start, &span).await;
    subject.measure_run(start);
    let ended = match outcome {
        Ok(()) => {
            tracing::debug!(parent: &span, "the job succeeded");
            subject.count(Conclusion::Succeeded, "");
            let mut fate = Fate::success(&job.0.record, || job.take_output());
            if job.0.record.memo.is_some() && job.0.ledger.lock().start_reported {
                fate.forget_memo();
            }
            Ended::Normally(fate.started_at(job.started()))
        }
        Err(failed) => after_failure(&job, subject, failed, &span),
    };
    // Scoped services are dropped here, and their `Drop` is the user's code.
    if catch_unwind(AssertUnwindSafe(|| drop(job))).is_err() {
        tracing::error!(parent: &span, "a scoped service panicked while it was dropped");
    }
    ended
}

/// The one run of `invoke` or `submit`.
pub(crate) async fn run_in_process(job: &JobContext, plan: &Plan) -> Result<(), Error> {
    let span = span(job);
    supervised(job, plan, Instant::now(), &span).await.map_err(|Failed { report, .. }| {
        if job.host().aborting.is_cancelled() {
            return Error::Stopped;
        }
        tracing::warn!(parent: &span, error = report, "the run failed");
        trace::fail(&span, &report);
        Error::Failed { name: job.name().into(), error: report }
    })
}

fn span(job: &JobContext) -> Span {
    let (record, queue, worker) = (&job.0.record, job.queue(), job.worker_id());
    let span = trace::job(record, queue, worker);
    #[cfg(feature = "otel")]
    if !span.is_disabled() {
        trace::continue_in_run(&span, (record, queue, worker), job.0.contexts.get());
    }
    span
}

fn after_failure(
    job: &JobContext,
    subject: Subject,
    Failed { verdict, report }: Failed,
    span: &Span,
) -> Ended {
    if job.was_stopped() && !matches!(verdict, Verdict::Snooze(_)) {
        tracing::info!(parent: span, "the worker is stopping, so the job is handed back");
        subject.count(Conclusion::Interrupted, &report);
        let fate = Fate::new(job.id(), Disposal::HandBack { notes: Some(job.notes()) });
        return Ended::Interrupted(fate.started_at(job.started()));
    }
    let fate = Fate::failure(&job.0.record, job.retry(), verdict, job.notes(), report.clone());
    let conclusion = if job.was_taken_away() {
        Conclusion::Cancelled
    } else {
        Conclusion::of_failure(&fate, verdict)
    };
    subject.count(conclusion, &report);
    match (verdict, fate.disposal()) {
        _ if conclusion == Conclusion::Cancelled => {
            tracing::info!(parent: span, "the job was cancelled, or its lease was lost");
        }
        (Verdict::Snooze(delay), _) => tracing::debug!(parent: span, ?delay, "the job snoozed"),
        (_, Some(Disposal::Retry { delay, .. })) => {
            tracing::warn!(parent: span, error = report, retry_in = ?delay, "the job failed");
        }
        _ => tracing::error!(parent: span, error = report, "the job failed and is a dead letter"),
    }
    if matches!(conclusion, Conclusion::Retried | Conclusion::Dead) {
        trace::fail(span, &report);
    }
    Ended::Normally(fate.started_at(job.started()))
}

/// Everything that is the user's code runs in here, so no panic gets out.
async fn supervised(
    job: &JobContext,
    plan: &Plan,
    start: Instant,
    span: &Span,
) -> Result<(), Failed> {
    let failed = |error: JobError| Failed { verdict: error.verdict(), report: error.report() };
    // Each future is pinned before it is wrapped, so that wrapping moves a pointer and not all of it.
    let run = pin!(async {
        let contexts = rehydrate(job).map_err(|error| failed(error.into()))?;
        check_required(plan, &contexts).map_err(|error| failed(error.into()))?;
        let next = Next { job, layers: &job.host().layers, work: &plan.work };
        let run = pin!(next.run());
        let mut run = pin!(contexts.scope(run));
        // Most runs never wait, and need no timers.
        let outcome = match poll_fn(|cx| Poll::Ready(run.as_mut().poll(cx))).await {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Box::pin(watch(job, run, plan, start)).await,
        };
        outcome.map_err(failed)
    });
    let caught = AssertUnwindSafe(run).catch_unwind().instrument(span.clone()).await;
    caught.unwrap_or_else(|panic| Err(failed(JobError::from_panic(&*panic))))
}

fn rehydrate(job: &JobContext) -> Result<Contexts, Error> {
    if let Some(contexts) = job.0.contexts.get() {
        return Ok(contexts.clone());
    }
    let sealed = job.body().contexts();
    if sealed.is_empty() {
        return Ok(Contexts::default());
    }
    let contexts = Contexts::unseal(&sealed, job.codecs())?;
    Ok(job.0.contexts.get_or_init(|| contexts).clone())
}

/// The producer has checked this, unless the job came raw or from an earlier release.
fn check_required(plan: &Plan, contexts: &Contexts) -> Result<(), Error> {
    let Some(job) = plan.job.filter(|job| !job.spec.requires.is_empty()) else { return Ok(()) };
    contexts.lacking(job.payload.id, job.spec.requires).map_or(Ok(()), |context| {
        Err(Error::MissingContext { job: job.spec.name.into(), context: context.into() })
    })
}

/// Waits for a run until it ends, times out, or is aborted by a shutdown.
async fn watch(
    job: &JobContext,
    mut run: Pin<&mut (dyn Future<Output = Outcome> + Send)>,
    plan: &Plan,
    start: Instant,
) -> Outcome {
    let timeout = plan.timeout();
    let overdue = async {
        if timeout.is_none_or(|timeout| timeout > LONG_RUN) {
            sleep_until(start + LONG_RUN).await;
            tracing::warn!("the job has been running for {LONG_RUN:?}");
        }
        match timeout.and_then(|timeout| start.checked_add(timeout)) {
            Some(deadline) => sleep_until(deadline).await,
            None => pending().await,
        }
    };
    let interruption = tokio::select! {
        biased;
        outcome = &mut run => return outcome,
        never = report_start(job, plan, start) => never,
        () = overdue => JobError::new(format!("timed out after {:?}", timeout.unwrap_or_default())),
        () = job.host().aborting.cancelled() => Error::Stopped.into(),
    };
    job.0.timed_out.store(!job.0.holding.is_cancelled(job.id()), Ordering::Relaxed);
    job.0.holding.cancel(job.id());

    // A thread cannot be aborted. It keeps the slot and the lease until it returns.
    let on_thread = || job.0.on_thread.load(Ordering::Relaxed);
    let finished = poll_fn(|cx| match on_thread().then(|| run.as_mut().poll(cx)) {
        Some(Poll::Ready(outcome)) => Poll::Ready(outcome.is_ok()),
        Some(Poll::Pending) if on_thread() => Poll::Pending,
        _ => Poll::Ready(false),
    });
    if finished.await { Ok(()) } else { Err(interruption) }
}

/// A rate's permit returns a window after the start, which the store learns when a run ends. A
/// run that may outlast the window tells it sooner. Never returns.
async fn report_start(job: &JobContext, plan: &Plan, start: Instant) -> JobError {
    if let (Some(window), Some(lease)) = (plan.rate_window(), &job.0.holding.lease) {
        sleep_until(start + window / 2).await;
        if let Some(started) = job.started() {
            job.0.ledger.lock().start_reported = true;
            let backend = job.host().valir.backend();
            let _its_end_tells_too =
                backend.checkpoint(lease, job.id(), Checkpoint::Started(started)).await;
        }
    }
    pending().await
}
