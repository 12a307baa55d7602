//! What becomes of a failed run when newer calls come.

use tokio::time::{Instant, sleep};
use valir::{Enqueue, JobHandle, JobStatus, Payload};
use valir_tests::{Store, on_both_backends};

use crate::bench::{Bench, Form, HOUR, Save, adding, ms, saying};

/// Starts a run that will fail once the test releases it.
async fn doomed<T: Payload>(bench: &Bench, request: Enqueue<T>) -> JobHandle<T> {
    bench.runs.hold();
    bench.runs.fail_next();
    let handle = Form::LeadingDebounce.on(request, HOUR, 0).track().await.unwrap();
    bench.runs.reach(1).await;
    handle
}

/// Leaves a retry that waits out an hour's backoff.
async fn failed<T: Payload>(bench: &Bench, request: Enqueue<T>) -> JobHandle<T> {
    let handle = doomed(bench, request).await;
    bench.runs.release();
    bench.until(handle.id(), JobStatus::Scheduled).await;
    handle
}

fn attempts(bench: &Bench) -> Vec<u32> {
    bench.runs.all().iter().map(|run| run.attempt).collect()
}

on_both_backends!(
    a_failed_run_is_retried_if_no_call_follows,
    a_newer_call_supersedes_a_waiting_retry,
    a_call_made_during_the_failing_run_supersedes_it,
    a_newer_call_joins_a_waiting_retry_that_collects,
    a_failing_run_that_collects_joins_the_calls_made_meanwhile,
    a_superseded_calls_idempotency_key_names_its_successor,
    a_flush_leaves_a_retry_to_its_backoff_and_a_cancel_takes_it,
    a_dead_letter_frees_its_key_and_keeps_every_element,
);

async fn a_failed_run_is_retried_if_no_call_follows(store: &Store) {
    let bench = Bench::working(store).await;
    let handle = doomed(&bench, bench.valir.enqueue(saying("A")).backoff(ms(1))).await;
    bench.runs.release();
    assert_eq!(handle.result().await.unwrap(), "0:A");
    assert_eq!(attempts(&bench), [1, 2]);
}

async fn a_newer_call_supersedes_a_waiting_retry(store: &Store) {
    let bench = Bench::working(store).await;
    let handle = failed(&bench, bench.valir.enqueue(saying("A"))).await;
    Form::Throttle.on(bench.valir.enqueue(saying("B")), ms(1), 0).await.unwrap();
    assert_eq!(handle.result().await.unwrap(), "0:B");
    assert_eq!(bench.flushed().await, ["A", "B"]);
    assert_eq!(attempts(&bench), [1, 1]);
}

async fn a_call_made_during_the_failing_run_supersedes_it(store: &Store) {
    let bench = Bench::working(store).await;
    let handle = doomed(&bench, bench.valir.enqueue(saying("A".repeat(200_000)))).await;
    let newer = Form::Debounce.on(bench.valir.enqueue(saying("B")), ms(1), 0).await.unwrap();
    bench.until(newer.id, JobStatus::Held).await;
    bench.runs.release();
    assert_eq!(handle.result().await.unwrap(), "0:B");
    assert_eq!(bench.flushed().await[1..], ["B"]);
    assert_eq!(attempts(&bench), [1, 1]);
}

async fn a_newer_call_joins_a_waiting_retry_that_collects(store: &Store) {
    let bench = Bench::working(store).await;
    failed(&bench, bench.valir.enqueue(adding(1))).await;
    bench.valir.enqueue_batch([2, 3].map(adding)).await.unwrap();
    assert_eq!(bench.flushed().await, ["[1]", "[1, 2, 3]"]);
    assert_eq!(attempts(&bench), [1, 2]);
}

async fn a_failing_run_that_collects_joins_the_calls_made_meanwhile(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.valir.enqueue_batch([1, 2].map(adding)).await.unwrap();
    let first = bench.valir.enqueue(adding(3)).track().await.unwrap();
    bench.runs.hold();
    bench.runs.fail_next();
    bench.start().await;
    assert!(bench.valir.job(first.id()).retry().await.unwrap());
    bench.runs.reach(1).await;
    bench.valir.enqueue_batch([4, 5].map(adding)).await.unwrap();
    bench.runs.release();
    assert_eq!(bench.flushed().await, ["[1, 2, 3]", "[1, 2, 3, 4, 5]"]);
    assert_eq!(attempts(&bench), [1, 2]);
    assert_eq!(first.result().await.unwrap(), 0);
}

async fn a_superseded_calls_idempotency_key_names_its_successor(store: &Store) {
    let bench = Bench::working(store).await;
    let request = || bench.valir.enqueue(saying("A")).idempotency_key("a");
    doomed(&bench, request()).await;
    let newer = bench.call(saying("B")).await;
    bench.runs.release();
    bench.settled().await;
    assert_eq!(request().await.unwrap().id, newer.id);
    assert_eq!(bench.flushed().await, ["A", "B"]);
}

async fn a_flush_leaves_a_retry_to_its_backoff_and_a_cancel_takes_it(store: &Store) {
    let bench = Bench::working(store).await;
    failed(&bench, bench.valir.enqueue(saying("A"))).await;
    bench.valir.pending().flush().await.unwrap();
    assert_eq!(bench.valir.pending().cancel::<Save>(0).await.unwrap()[0].text, "A");
    assert_eq!(bench.flushed().await, ["A"]);
}

async fn a_dead_letter_frees_its_key_and_keeps_every_element(store: &Store) {
    let bench = Bench::working(store).await;
    let calls = bench.valir.enqueue_batch([1, 2].map(adding)).max_attempts(1).await.unwrap();
    bench.runs.fail_next();
    bench.valir.pending().flush().await.unwrap();
    bench.until(calls[0].id, JobStatus::Dead).await;

    bench.call(adding(3)).await;
    bench.valir.pending().flush().await.unwrap();
    assert!(bench.valir.job(calls[0].id).retry().await.unwrap());
    assert_eq!(bench.flushed().await, ["[1, 2]", "[3]", "[1, 2]"]);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_retry_keeps_its_distance_too() {
    let (bench, origin) = (Bench::working(&Store::Memory).await, Instant::now());
    bench.runs.fail_next();
    let request = bench.valir.enqueue(saying("A")).backoff(ms(1));
    Form::LeadingThrottle.on(request, ms(100), 0).await.unwrap();
    sleep(HOUR).await;
    assert_eq!(
        bench.runs.all().iter().map(|run| run.start - origin).collect::<Vec<_>>(),
        [0, 100].map(ms)
    );
}
