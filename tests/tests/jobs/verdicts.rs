//! What a handler may return, and that a `JobError` keeps its meaning inside any other error.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use valir::{BoxError, Enqueue, JobContext, JobError, JobResult, JobStatus, Valir, job};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::Probe,
    rig::{HOUR, Rig, assert_says, becomes, dead_letter, details},
};

on_both_backends!(
    ok_finishes_a_job_whatever_its_error_type,
    a_plain_error_retries_after_the_backoff,
    permanent_dead_letters_at_once,
    retry_in_picks_the_delay_and_uses_an_attempt,
    snooze_uses_no_attempt,
    a_job_can_snooze_more_often_than_it_may_fail,
    retry_in_does_not_outlast_the_last_attempt,
    a_stored_error_names_its_causes,
);

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Verdict {
    Success,
    Plain,
    Permanent,
    RetryIn,
    Snooze,
}

impl Verdict {
    fn give(self) -> Result<(), JobError> {
        Err(match self {
            Self::Success => return Ok(()),
            Self::Plain => JobError::new("the cause"),
            Self::Permanent => JobError::permanent("the cause"),
            Self::RetryIn => JobError::retry_in(HOUR * 5, "the cause"),
            Self::Snooze => JobError::snooze(HOUR * 9),
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum Wrapper {
    #[error("while billing")]
    Source(#[source] JobError),
    #[error(transparent)]
    Transparent(JobError),
    #[error(transparent)]
    Any(anyhow::Error),
}

#[job]
async fn bare(verdict: Verdict) -> Result<(), JobError> {
    verdict.give()
}

#[job]
async fn boxed(verdict: Verdict) -> JobResult {
    Ok(verdict.give()?)
}

#[job(blocking)]
fn in_anyhow(verdict: Verdict) -> anyhow::Result<()> {
    Ok(verdict.give()?)
}

#[job]
async fn in_anyhow_context(verdict: Verdict) -> anyhow::Result<()> {
    anyhow::Context::context(anyhow::Context::context(verdict.give(), "inner"), "outer")
}

#[job]
async fn in_eyre(verdict: Verdict) -> eyre::Result<()> {
    Ok(verdict.give()?)
}

#[job]
async fn in_eyre_context(verdict: Verdict) -> eyre::Result<()> {
    eyre::WrapErr::wrap_err(verdict.give(), "outer")
}

#[job]
async fn as_source(verdict: Verdict) -> Result<(), Wrapper> {
    verdict.give().map_err(Wrapper::Source)
}

#[job]
async fn transparent(verdict: Verdict) -> Result<(), Wrapper> {
    verdict.give().map_err(Wrapper::Transparent)
}

#[job]
async fn in_all_at_once(verdict: Verdict) -> Result<(), BoxError> {
    Ok(verdict.give().map_err(|error| Wrapper::Any(Wrapper::Transparent(error).into()))?)
}

fn in_every_wrapper(valir: &Valir, verdict: Verdict) -> [Enqueue; 9] {
    [
        valir.enqueue(Bare { verdict }),
        valir.enqueue(Boxed { verdict }),
        valir.enqueue(InAnyhow { verdict }),
        valir.enqueue(InAnyhowContext { verdict }),
        valir.enqueue(InEyre { verdict }),
        valir.enqueue(InEyreContext { verdict }),
        valir.enqueue(AsSource { verdict }),
        valir.enqueue(Transparent { verdict }),
        valir.enqueue(InAllAtOnce { verdict }),
    ]
}

/// Where a job is after one run, and how many attempts it has used and whole hours it must wait.
async fn assert_leads_to(store: &Store, verdict: Verdict, expected: (JobStatus, u32, u64)) {
    let (rig, start) = (Rig::on(store).await, SystemTime::now() - Duration::from_secs(1));
    let requests = in_every_wrapper(&rig.valir, verdict).map(|request| request.backoff(HOUR));
    let jobs = rig.send_all(requests).await;
    rig.run_in_order().await;

    for job in jobs {
        let job = details(&job).await;
        let hours = job.scheduled_for.duration_since(start).unwrap().as_secs() / 3600;
        assert_eq!((job.status, job.envelope.attempts, hours), expected, "{job:?}");
        assert_eq!(job.errors.len(), job.envelope.attempts as usize);
        for failure in job.errors {
            assert_eq!(failure.error.matches("the cause").count(), 1, "{failure:?}");
        }
    }
}

async fn ok_finishes_a_job_whatever_its_error_type(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send_all(in_every_wrapper(&rig.valir, Verdict::Success)).await;
    rig.run_in_order().await;
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn a_plain_error_retries_after_the_backoff(store: &Store) {
    assert_leads_to(store, Verdict::Plain, (JobStatus::Scheduled, 1, 1)).await;
}

async fn permanent_dead_letters_at_once(store: &Store) {
    assert_leads_to(store, Verdict::Permanent, (JobStatus::Dead, 1, 0)).await;
}

async fn retry_in_picks_the_delay_and_uses_an_attempt(store: &Store) {
    assert_leads_to(store, Verdict::RetryIn, (JobStatus::Scheduled, 1, 5)).await;
}

async fn snooze_uses_no_attempt(store: &Store) {
    assert_leads_to(store, Verdict::Snooze, (JobStatus::Scheduled, 0, 9)).await;
}

#[job(max_attempts = 1)]
async fn doze(job: &JobContext, probe: &Probe) -> Result<(), JobError> {
    probe.record(0, job);
    if probe.numbers().len() < 4 { Err(JobError::snooze(Duration::ZERO)) } else { Ok(()) }
}

async fn a_job_can_snooze_more_often_than_it_may_fail(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    becomes(&rig.put(Doze).await, None).await;
    assert_eq!(rig.probe.attempts(), [1; 4]);
}

async fn retry_in_does_not_outlast_the_last_attempt(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let request = rig.valir.enqueue(Bare { verdict: Verdict::RetryIn }).max_attempts(1);
    assert_says(dead_letter(&rig.send(request).await).await.error().unwrap(), &["the cause"]);
}

async fn a_stored_error_names_its_causes(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let dead = dead_letter(&rig.put(InAnyhowContext { verdict: Verdict::Permanent }).await).await;
    assert_eq!(dead.error(), Some("outer: inner: the cause"));
}
