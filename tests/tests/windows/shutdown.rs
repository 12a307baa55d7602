//! What a stopping worker does with pending calls.

use valir::Shutdown;
use valir_tests::{Server, Store, on_both_backends, soon};

use crate::{
    bench::{Bench, HOUR, saying},
    collecting::overfill_a_throttle,
    pending::CountDown,
};

#[tokio::test]
async fn memory_runs_pending_calls_at_shutdown() {
    let bench = Bench::idle(&Store::Memory).await;
    let worker = bench.start().await;
    bench.valir.enqueue_batch(["A", "B"].map(saying)).await.unwrap();
    assert_eq!(soon(worker.stop()).await.unwrap(), Shutdown::default());
    assert_eq!(bench.runs.seen(), ["B"]);
}

#[tokio::test]
async fn redis_keeps_pending_calls_for_the_next_worker() {
    let store = Store::Redis(Server::start());
    let bench = Bench::idle(&store).await;
    let worker = bench.start().await;
    bench.call(saying("A")).await;
    soon(worker.stop()).await.unwrap();
    assert_eq!((bench.runs.seen().len(), bench.stats().await.scheduled), (0, 1));
    assert_eq!(soon(Bench::working(&store).await.flushed()).await, ["A"]);
}

on_both_backends!(
    draining_flushes_in_rounds_and_only_the_workers_own_queues,
    draining_runs_full_collections_that_wait_for_their_throttle,
    draining_gives_up_on_a_handler_that_always_calls_again,
);

async fn drain(bench: &Bench) {
    let worker = bench.worker().drain_on_shutdown(true).start().await.unwrap();
    bench.settled().await;
    worker.stop().await.unwrap();
}

async fn draining_flushes_in_rounds_and_only_the_workers_own_queues(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.call(CountDown { left: 2 }).await;
    bench.valir.enqueue(saying("A")).queue("other").await.unwrap();
    drain(&bench).await;
    assert_eq!(bench.runs.seen(), ["2", "1", "0"]);
    assert_eq!(bench.valir.queue("other").stats().await.unwrap().scheduled, 1);
}

async fn draining_runs_full_collections_that_wait_for_their_throttle(store: &Store) {
    let bench = Bench::idle(store).await;
    let expected = overfill_a_throttle(&bench, HOUR).await;
    drain(&bench).await;
    assert_eq!(bench.stats().await.waiting(), 0);
    assert!(bench.runs.seen() == expected, "the runs are out of order");
}

async fn draining_gives_up_on_a_handler_that_always_calls_again(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.call(CountDown { left: u32::MAX }).await;
    drain(&bench).await;
    let runs = bench.runs.seen().len();
    assert!((1..=100).contains(&runs), "it ran {runs} times");
}
