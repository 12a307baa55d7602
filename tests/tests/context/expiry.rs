//! `expires`: a job that has not started in time is dropped.

use std::time::Duration;

use tokio::time::sleep;
use valir::{Error, JobContext, JobError, JobStatus, job};
use valir_tests::{Store, on_both_backends};

use crate::stage::{Log, Stage};

const QUEUE: &str = "expiry";
const PAST_IT: Duration = Duration::from_millis(30);

#[job(queue = "expiry", expires = "20ms", serial)]
async fn fleeting(log: &Log) {
    log.note("fleeting");
}

#[job(queue = "expiry", expires = "20ms")]
async fn plain(log: &Log) {
    log.note("plain");
}

#[job(queue = "expiry", expires = "1h")]
async fn lasting(log: &Log) {
    log.note("lasting");
}

#[job(queue = "expiry", expires = "1s", unique)]
async fn retried(job: &JobContext, log: &Log) -> Result<(), JobError> {
    log.note(job.attempt());
    if job.attempt() == 1 {
        Err(JobError::retry_in(Duration::from_secs(1), "once"))
    } else {
        Ok(())
    }
}

on_both_backends! {
    late_jobs_are_dropped_and_counted_and_free_their_keys,
    a_job_that_may_have_started_does_not_expire,
}

async fn late_jobs_are_dropped_and_counted_and_free_their_keys(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let keyed = || stage.valir.enqueue(Fleeting).idempotency_key("once");
    let late = keyed().track().await.unwrap();
    stage.valir.enqueue(Fleeting).await.unwrap();
    stage.valir.enqueue_batch((0..40).map(|_| Plain)).await.unwrap();
    stage.queue.enqueue_raw("fleeting", "{}").await.unwrap();
    stage.valir.enqueue(Lasting).await.unwrap();
    sleep(PAST_IT).await;

    stage.start().await;
    assert!(matches!(late.result().await, Err(Error::Expired)));
    assert_eq!(late.status().await.unwrap(), Some(JobStatus::Expired));
    assert_eq!(stage.finished().await, ["lasting"]);
    let stats = stage.stats().await;
    assert_eq!((stats.expired, stats.dead), (43, 0));
    assert!(!keyed().await.unwrap().is_duplicate);
}

async fn a_job_that_may_have_started_does_not_expire(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(Fleeting).backoff(Duration::ZERO).await.unwrap();
    stage.valir.enqueue(Plain).await.unwrap();
    stage.claim().await.unwrap().fail("it started").await.unwrap();
    drop(stage.queue.claim("crashes", Duration::from_millis(1)).await.unwrap());
    sleep(PAST_IT).await;

    stage.start().await;
    assert_eq!(stage.finished().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_time_counts_from_when_the_last_call_was_due() {
    let stage = Stage::new(&Store::Memory, QUEUE).await;
    stage.valir.enqueue(Plain).delay(Duration::from_secs(5)).await.unwrap();
    stage.valir.enqueue(Retried).await.unwrap();
    sleep(Duration::from_secs(2)).await;
    assert!(stage.valir.enqueue(Retried).await.unwrap().is_duplicate);

    stage.start().await;
    assert_eq!(stage.finished().await, ["1", "2", "plain"]);
}
