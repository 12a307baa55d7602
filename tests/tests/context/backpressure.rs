//! `max_len` at the front of a queue, and `drain_on_shutdown` at its end.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::timeout;
use valir::{Error, JobContext, JobResult, Valir, WhenFull, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::stage::{HOUR, Log, Stage};

const QUEUE: &str = "backpressure";

#[job(queue = "backpressure")]
async fn item(n: u32, log: &Log) {
    log.note(n);
}

#[job(queue = "backpressure", serial, unique(key = n))]
async fn keyed(n: u32, log: &Log) {
    log.note(n);
}

/// Returns at the stop signal, so what is behind it is still there at the shutdown.
#[job(queue = "backpressure")]
async fn plug(job: &JobContext, log: &Log) {
    log.note("plugged");
    job.cancelled().await;
}

#[job(queue = "backpressure")]
async fn parent(job: &JobContext, valir: &Valir) -> JobResult {
    job.check_cancelled()?;
    valir.enqueue(Item { n: 99 }).await?;
    Ok(())
}

async fn bounded(store: &Store, max_len: u64, when_full: WhenFull) -> Stage {
    Stage::with(store, QUEUE, Valir::builder().max_len(QUEUE, max_len, when_full)).await
}

fn items(count: u32) -> impl Iterator<Item = Item> {
    (0..count).map(|n| Item { n })
}

on_both_backends!(
    ready_scheduled_and_held_jobs_fill_a_queue_and_running_ones_do_not,
    a_full_queue_still_takes_calls_that_add_no_job,
    a_refused_job_leaves_its_idempotency_key_free,
    racing_producers_never_pass_the_limit,
    a_batch_that_does_not_fit_says_which_jobs_were_stored,
    a_waiting_producer_goes_on_after_a_claim_a_cancel_or_a_purge,
    a_batch_far_over_the_limit_flows_through_in_order,
    draining_runs_ready_held_and_new_jobs_and_leaves_delayed_ones,
    without_draining_waiting_jobs_stay,
    only_memory_drains_by_default,
);

async fn ready_scheduled_and_held_jobs_fill_a_queue_and_running_ones_do_not(store: &Store) {
    let stage = bounded(store, 3, WhenFull::Fail).await;
    stage.valir.enqueue_batch([Keyed { n: 0 }, Keyed { n: 1 }]).await.unwrap();
    stage.valir.enqueue(Item { n: 2 }).delay(HOUR).await.unwrap();
    let error = stage.valir.enqueue(Item { n: 3 }).await.unwrap_err();
    assert!(matches!(error, Error::QueueFull { queue, max_len: 3 } if queue == QUEUE));
    stage.valir.enqueue(Item { n: 3 }).queue("another").await.unwrap();

    let _running = stage.claim().await.unwrap();
    stage.valir.enqueue(Item { n: 3 }).await.unwrap();
}

async fn a_full_queue_still_takes_calls_that_add_no_job(store: &Store) {
    let Stage { valir, .. } = bounded(store, 2, WhenFull::Fail).await;
    let calls = || [valir.enqueue(Keyed { n: 0 }), valir.enqueue(Plug).idempotency_key("k")];
    valir.enqueue_batch(calls()).await.unwrap();
    assert!(valir.enqueue_batch(calls()).await.unwrap().iter().all(|it| it.is_duplicate));
}

async fn a_refused_job_leaves_its_idempotency_key_free(store: &Store) {
    let Stage { valir, queue, .. } = bounded(store, 1, WhenFull::Fail).await;
    valir.enqueue(Plug).await.unwrap();
    let call = || valir.enqueue(Keyed { n: 0 }).idempotency_key("k");
    call().await.unwrap_err();
    queue.purge().await.unwrap();
    assert!(!call().await.unwrap().is_duplicate);
}

async fn racing_producers_never_pass_the_limit(store: &Store) {
    let Stage { valir, queue, .. } = bounded(store, 10, WhenFull::Fail).await;
    let racers = items(100).map(|item| tokio::spawn(valir.enqueue(item).into_future()));
    assert_eq!(try_join_all(racers).await.unwrap().iter().flatten().count(), 10);
    assert_eq!(queue.len().await.unwrap(), 10);
}

async fn a_batch_that_does_not_fit_says_which_jobs_were_stored(store: &Store) {
    let Stage { valir, .. } = bounded(store, 3, WhenFull::Fail).await;
    let Err(Error::Batch { stored, cause }) = valir.enqueue_batch(items(5)).await else {
        panic!("the batch did not stop");
    };
    assert!(matches!(*cause, Error::QueueFull { .. }));
    let stored: Vec<_> = stored.iter().map(Option::is_some).collect();
    assert_eq!(stored, [true, true, true, false, false]);
}

async fn a_waiting_producer_goes_on_after_a_claim_a_cancel_or_a_purge(store: &Store) {
    let stage = bounded(store, 1, WhenFull::Wait).await;
    let mut filler = stage.valir.enqueue(Plug).await.unwrap().id;
    for way in 0..3 {
        let mut producer = tokio::spawn(stage.valir.enqueue(Plug).into_future());
        assert!(timeout(Duration::from_millis(50), &mut producer).await.is_err());
        match way {
            0 => stage.claim().await.unwrap().complete().await.unwrap(),
            1 => assert!(stage.valir.job(filler).cancel().await.unwrap()),
            _ => assert!(stage.queue.purge().await.unwrap() > 0),
        }
        filler = producer.await.unwrap().unwrap().id;
    }
}

async fn a_batch_far_over_the_limit_flows_through_in_order(store: &Store) {
    let stage = bounded(store, 10, WhenFull::Wait).await;
    let producer = tokio::spawn(stage.valir.enqueue_batch(items(500)).into_future());
    eventually("the queue is full", async || stage.queue.len().await.unwrap() == 10).await;
    stage.worker().concurrency(1).start().await.unwrap();
    assert_eq!(producer.await.unwrap().unwrap().len(), 500);
    assert_eq!(stage.finished().await, (0..500).map(|n| n.to_string()).collect::<Vec<_>>());
}

/// Stops a worker that has a backlog of five jobs: ready, held, delayed, and one that adds a sixth.
async fn stop_with_backlog(store: &Store, drains: Option<bool>) -> (Stage, valir::Shutdown) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.worker().concurrency(1);
    let worker = drains.into_iter().fold(worker, valir::WorkerBuilder::drain_on_shutdown);
    let worker = worker.start().await.unwrap();
    stage.valir.enqueue(Plug).await.unwrap();
    stage.log.seen("plugged").await;

    stage.valir.enqueue_batch((1..=3).map(|n| Keyed { n })).await.unwrap();
    stage.valir.enqueue(Parent).await.unwrap();
    stage.valir.enqueue(Item { n: 0 }).delay(HOUR).await.unwrap();
    let shutdown = worker.stop().await.unwrap();
    (stage, shutdown)
}

async fn draining_runs_ready_held_and_new_jobs_and_leaves_delayed_ones(store: &Store) {
    let (stage, shutdown) = stop_with_backlog(store, Some(true)).await;
    assert_eq!(stage.log.sorted(), ["1", "2", "3", "99", "plugged"]);
    assert_eq!(stage.queue.len().await.unwrap(), 1);
    assert_eq!(shutdown.left_in_memory, u64::from(matches!(store, Store::Memory)));
}

async fn without_draining_waiting_jobs_stay(store: &Store) {
    let (stage, _) = stop_with_backlog(store, Some(false)).await;
    assert_eq!(stage.log.lines(), ["plugged"]);
    let stats = stage.stats().await;
    assert_eq!((stats.ready, stats.held, stats.scheduled, stats.running), (2, 2, 1, 0));
}

async fn only_memory_drains_by_default(store: &Store) {
    let (stage, _) = stop_with_backlog(store, None).await;
    let left = if matches!(store, Store::Memory) { 1 } else { 5 };
    assert_eq!(stage.queue.len().await.unwrap(), left);
}
