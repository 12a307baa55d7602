//! What a worker holds, and when it lets go. On a paused clock, every run that does not wait is quick.

use std::time::Duration;

use tokio::{runtime::Handle, time::sleep};
use valir::{Valir, job};
use valir_tests::eventually;

use crate::{
    probe::{Hold, Note, notes},
    rig::{Rig, becomes, status},
};

/// Quick jobs, which make a worker claim ahead; one that keeps its slot; and more behind it.
async fn stall(rig: &Rig, queue: &str, first: u32) {
    let (valir, behind) = (&rig.valir, first + 201..first + 400);
    valir.enqueue_batch(notes(first..first + 200)).queue(queue).await.unwrap();
    valir.enqueue(Hold { n: first + 200 }).queue(queue).await.unwrap();
    valir.enqueue_batch(notes(behind)).queue(queue).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn quick_jobs_are_claimed_ahead_and_go_back_if_they_cannot_start() {
    let rig = Rig::over(Valir::in_memory());
    stall(&rig, "default", 0).await;
    rig.worker().concurrency(1).start().await.unwrap();
    sleep(Duration::from_millis(10)).await;
    assert!(rig.stats().await.running > 20, "{:?}", rig.stats().await);

    sleep(Duration::from_millis(100)).await;
    assert_eq!(rig.counts().await, [199, 0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn handing_back_one_queues_jobs_strands_none_of_another() {
    let rig = Rig::over(Valir::in_memory());
    let worker = rig.worker().queues(["default", "other"]).concurrency(10_000);
    worker.queue_concurrency("default", 1).queue_concurrency("other", 1).start().await.unwrap();
    for (queue, first) in [("default", 0), ("other", 400)] {
        stall(&rig, queue, first).await;
        sleep(Duration::from_millis(13)).await;
    }

    rig.probe.open();
    rig.probe.reach(800).await;
    rig.probe.assert_each_ran_once(800);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_ended_does_not_wait_for_one_that_was_claimed_with_it() {
    let rig = Rig::over(Valir::in_memory());
    let quick = rig.put(Note { n: 0 }).await;
    rig.put(Hold { n: 1 }).await;
    rig.start().await;
    sleep(Duration::from_millis(10)).await;
    assert_eq!(status(&quick).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_worker_keeps_no_lease_whose_jobs_have_ended() {
    let rig = Rig::over(Valir::in_memory());
    rig.put_all((0..3).map(|n| Hold { n })).await;
    rig.start().await;
    rig.probe.reach(3).await;
    let leases = async || rig.valir.workers().await.unwrap()[0].leases.len();
    assert_eq!(leases().await, 1);

    rig.probe.open();
    eventually("it has let go", async || leases().await == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_has_stopped_leaves_no_task() {
    let rig = Rig::over(Valir::in_memory());
    rig.put_all((0..10).map(|n| Hold { n })).await;
    let worker = rig.start().await;
    rig.probe.reach(10).await;
    rig.probe.open();
    rig.idle().await;

    worker.stop().await.unwrap();
    let runtime = Handle::current().metrics();
    eventually("its tasks have ended", async || runtime.num_alive_tasks() == 0).await;
}

#[job(rate(1, window = "1h"))]
async fn hourly() {}

#[job(rate(1, window = "1s"))]
async fn brisk() {
    // Its worker is waiting by the time that it ends.
    sleep(Duration::from_millis(100)).await;
}

#[tokio::test(start_paused = true)]
async fn a_permit_that_returns_sooner_wakes_a_worker_that_waits_for_a_later_one() {
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    becomes(&rig.put(Hourly).await, None).await;
    let brisk = rig.put_all([Brisk, Brisk]).await;
    becomes(&brisk[1], None).await;
}
