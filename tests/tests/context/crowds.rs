//! Many jobs that are stored in one call, or end together, and differ in little.

use std::sync::Arc;

use tokio::sync::Semaphore;
use valir::{Enqueue, JobError, JobStatus, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::stage::{HOUR, Log, Stage};

#[job(queue = "crowds", serial(key = key))]
async fn lined(key: String, body: String, log: &Log) {
    log.note(format!("{key} {}", body.len()));
}

#[job(queue = "crowds", unique(key = key), concurrency(1, key = key.len()))]
async fn folded(key: String, body: String, log: &Log) {
    log.note(format!("{key}! {}", body.len()));
}

#[job(queue = "pairs", serial(key = n / 2))]
async fn paired(n: u32, log: &Log, barrier: &Semaphore) -> Result<(), JobError> {
    log.note(n);
    barrier.acquire().await.expect_err("it is only ever closed");
    if n.is_multiple_of(3) { Err(JobError::permanent("failed")) } else { Ok(()) }
}

on_both_backends!(
    each_job_of_a_batch_keeps_its_own_keys_and_options,
    thousands_that_end_at_once_each_get_their_own_fate_and_free_their_own_key,
    raw_jobs_join_their_line_in_order_and_no_more_are_claimed_than_can_be_settled,
);

async fn each_job_of_a_batch_keeps_its_own_keys_and_options(store: &Store) {
    let stage = Stage::new(store, "crowds").await;
    let lined = |key: &str, size| -> Enqueue {
        stage.valir.enqueue(Lined { key: key.into(), body: "x".repeat(size) })
    };
    let folded =
        |key: &str, size| stage.valir.enqueue(Folded { key: key.into(), body: "x".repeat(size) });
    let (ready, held, scheduled) = (JobStatus::Ready, JobStatus::Held, JobStatus::Scheduled);
    let (calls, expected): (Vec<_>, Vec<_>) = [
        (lined("a", 1), (ready, false)),
        (lined("a longer key", 2), (ready, false)),
        (lined("a", 3), (held, false)),
        (lined("b", 20_000), (ready, false)),
        (lined("b", 30_000), (held, false)),
        (lined("c", 4).delay(HOUR), (scheduled, false)),
        (lined("c", 5), (ready, false)),
        (lined("d", 6).idempotency_key("one"), (ready, false)),
        (lined("e", 7).idempotency_key("another"), (ready, false)),
        (lined("f", 8).idempotency_key("one"), (ready, true)),
        (folded("g", 9), (ready, false)),
        (folded("h", 10), (held, false)),
        (folded("g", 11), (ready, true)),
        (folded("ii", 12), (ready, false)),
    ]
    .into_iter()
    .unzip();

    let mut found = Vec::new();
    for job in stage.valir.enqueue_batch(calls).await.unwrap() {
        found.push((stage.status(job.id).await.unwrap(), job.is_duplicate));
    }
    assert_eq!(found, expected);

    stage.start().await;
    let ran = "a 1,a 3,a longer key 2,b 20000,b 30000,c 5,d 6,e 7,g! 11,h! 10,ii! 12";
    let ran: Vec<_> = ran.split(',').collect();
    eventually("all that is due has run", async || stage.log.lines().len() == ran.len()).await;
    assert_eq!(stage.log.sorted(), ran);
}

async fn thousands_that_end_at_once_each_get_their_own_fate_and_free_their_own_key(store: &Store) {
    const PAIRS: u32 = 1200;
    let (stage, barrier) = (Stage::new(store, "pairs").await, Arc::new(Semaphore::new(0)));
    stage.valir.enqueue_batch((0..2 * PAIRS).map(|n| Paired { n })).await.unwrap();
    stage.worker().shared_state(barrier.clone()).concurrency(PAIRS as usize).start().await.unwrap();
    eventually("the first of each runs", async || stage.log.lines().len() == PAIRS as usize).await;

    barrier.close();
    let mut ran: Vec<u32> = stage.finished().await.iter().flat_map(|line| line.parse()).collect();
    ran.sort_unstable();
    assert_eq!(ran, (0..2 * PAIRS).collect::<Vec<_>>());
    assert_eq!(stage.stats().await.dead, u64::from(2 * PAIRS / 3));
}

async fn raw_jobs_join_their_line_in_order_and_no_more_are_claimed_than_can_be_settled(
    store: &Store,
) {
    const JOBS: u64 = 20_000;
    let stage = Stage::new(store, "crowds").await;
    stage.valir.enqueue(Lined { key: "a".into(), body: String::new() }).await.unwrap();
    let head = stage.claim().await.unwrap();
    let raw = |_| stage.queue.enqueue_raw("lined", r#"{"key":"a","body":""}"#);
    let jobs = stage.valir.enqueue_batch((0..JOBS).map(raw)).await.unwrap();

    let worker = stage.worker().concurrency(3_000).start().await.unwrap();
    eventually("all have joined the line", async || {
        let stats = stage.stats().await;
        assert!(stats.running < 8_000, "{stats:?}");
        stats.held == JOBS
    })
    .await;
    worker.stop().await.unwrap();

    head.complete().await.unwrap();
    for job in &jobs[..3_000] {
        let claim = stage.claim().await.unwrap();
        assert_eq!(claim.envelope().id, job.id);
        claim.complete().await.unwrap();
    }
}
