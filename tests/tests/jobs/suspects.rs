//! A job whose lease has been lost three times runs with nothing beside it.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use valir::{Job, Valir, Worker};
use valir_tests::Store;

use crate::{
    probe::{Hold, Nap, Note, notes},
    rig::Rig,
};

const LEASE: Duration = Duration::from_secs(15);
const SECOND: Duration = Duration::from_secs(1);

/// Starts a worker, which gets `suspect` once the queue "suspects" is resumed.
async fn start_beside(suspect: impl Job) -> (Rig, Worker) {
    let rig = Rig::with(&Store::Memory, Valir::builder().lease(LEASE)).await;
    let suspects = rig.valir.queue("suspects");
    rig.send(rig.valir.enqueue(suspect).queue("suspects")).await;
    for _ in 0..3 {
        drop(suspects.claim("doomed", SECOND).await.unwrap().unwrap());
        sleep(2 * SECOND).await;
    }
    suspects.pause().await.unwrap();
    let worker = rig.worker().queues(["default", "suspects"]).drain_on_shutdown(false);
    let worker = worker.start().await.unwrap();
    (rig, worker)
}

/// How long the suspect waits for `other`, which is running.
async fn wait_for(other: impl Job) -> u64 {
    let (rig, _) = start_beside(Note { n: 1 }).await;
    rig.put(other).await;
    rig.probe.reach(1).await;
    let resumed = Instant::now();
    rig.valir.queue("suspects").resume().await.unwrap();
    (rig.probe.started(2).await[1].at - resumed).as_secs()
}

#[tokio::test(start_paused = true)]
async fn a_suspect_waits_for_running_jobs_and_for_at_most_a_lease() {
    assert_eq!(wait_for(Nap { n: 0, millis: 4000 }).await, 4);
    assert_eq!(wait_for(Hold { n: 0 }).await, LEASE.as_secs());
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_until_a_suspect_has_ended() {
    let (rig, _) = start_beside(Hold { n: 0 }).await;
    rig.valir.queue("suspects").resume().await.unwrap();
    rig.probe.reach(1).await;
    rig.put_all((1..50).map(|n| Nap { n, millis: 1000 })).await;
    sleep(10 * LEASE).await;
    assert_eq!(rig.probe.numbers(), [0]);

    rig.probe.open();
    let runs = rig.probe.started(50).await;
    assert!(runs[49].at - runs[1].at < SECOND, "it went on with one job at a time");
}

#[tokio::test(start_paused = true)]
async fn what_is_claimed_with_a_suspect_runs_after_it() {
    let (rig, _) = start_beside(Nap { n: 0, millis: 1000 }).await;
    rig.valir.enqueue_batch(notes(1..5)).queue("suspects").await.unwrap();
    rig.valir.queue("suspects").resume().await.unwrap();
    let runs = rig.probe.started(5).await;
    assert!(runs[0].n == 0 && runs[1].at - runs[0].at >= SECOND, "{runs:?}");
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_stops_hands_back_a_suspect_that_is_waiting() {
    let (rig, worker) = start_beside(Note { n: 1 }).await;
    let suspects = rig.valir.queue("suspects");
    rig.put(Nap { n: 0, millis: 4000 }).await;
    rig.probe.reach(1).await;
    suspects.resume().await.unwrap();
    sleep(SECOND).await;

    worker.stop().await.unwrap();
    assert_eq!((suspects.stats().await.unwrap().ready, rig.probe.numbers()), (1, vec![0]));
}
