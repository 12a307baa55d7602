//! How many jobs a worker runs at once, and how it shares them among queues and other workers.

use std::time::Duration;

use tokio::time::sleep;
use valir_tests::{Server, Store, on_both_backends};

use crate::{
    probe::{Hold, HoldThread, Nap, Note, notes},
    rig::{Rig, becomes},
};

on_both_backends!(
    by_default_100_jobs_run_at_once,
    concurrency_bounds_all_queues_together,
    queue_concurrency_leaves_the_other_slots_to_other_queues,
    by_default_as_many_blocking_jobs_run_as_there_are_cores,
    blocking_jobs_that_wait_for_a_thread_hold_up_no_other_queue,
    queues_take_turns_whatever_their_priorities,
    a_long_queue_does_not_starve_one_that_fills_later,
    a_worker_serves_only_its_queues,
    jobs_claimed_ahead_go_back_for_an_idle_worker,
);

/// Exactly `count` jobs start, and the worker holds on to no others from the default queue.
async fn assert_stops_at(rig: &Rig, count: usize, counts: [u64; 4]) {
    rig.probe.reach(count).await;
    rig.reach(counts).await;
    // Time for a worker that is going to overshoot to do so.
    sleep(Duration::from_millis(50)).await;
    assert_eq!(rig.probe.numbers().len(), count);
}

async fn by_default_100_jobs_run_at_once(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..150).map(|n| Hold { n })).await;
    rig.start().await;
    assert_stops_at(&rig, 100, [50, 0, 100, 0]).await;

    rig.probe.open();
    rig.reach([0; 4]).await;
    rig.probe.assert_each_ran_once(150);
}

async fn concurrency_bounds_all_queues_together(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..10).map(|n| Hold { n })).await;
    rig.valir.enqueue_batch((10..20).map(|n| Hold { n })).queue("other").await.unwrap();
    rig.worker().queues(["default", "other"]).concurrency(6).start().await.unwrap();
    assert_stops_at(&rig, 6, [7, 0, 3, 0]).await;
}

async fn queue_concurrency_leaves_the_other_slots_to_other_queues(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..40).map(|n| Hold { n })).await;
    let worker = rig.worker().queues(["default", "other"]).concurrency(10);
    worker.queue_concurrency("default", 2).start().await.unwrap();
    assert_stops_at(&rig, 2, [38, 0, 2, 0]).await;

    rig.valir.enqueue_batch((40..80).map(|n| Hold { n })).queue("other").await.unwrap();
    assert_stops_at(&rig, 10, [38, 0, 2, 0]).await;
    rig.probe.open();
    rig.probe.reach(80).await;
    rig.probe.assert_each_ran_once(80);
}

async fn by_default_as_many_blocking_jobs_run_as_there_are_cores(store: &Store) {
    let (rig, cores) = (Rig::on(store).await, std::thread::available_parallelism().unwrap().get());
    rig.put_all((0..).take(cores + 3).map(|n| HoldThread { n })).await;
    rig.worker().concurrency(cores + 3).start().await.unwrap();
    assert_stops_at(&rig, cores, [3, 0, cores as u64, 0]).await;

    rig.probe.open();
    rig.reach([0; 4]).await;
}

async fn blocking_jobs_that_wait_for_a_thread_hold_up_no_other_queue(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..50).map(|n| HoldThread { n })).await;
    let worker = rig.worker().queues(["default", "other"]).concurrency(10);
    worker.blocking_concurrency(1).start().await.unwrap();
    rig.probe.reach(1).await;

    becomes(&rig.send(rig.valir.enqueue(Note { n: 50 }).queue("other")).await, None).await;
    assert_eq!(rig.probe.numbers(), [0, 50]);
    rig.probe.open();
    rig.reach([0; 4]).await;
}

async fn queues_take_turns_whatever_their_priorities(store: &Store) {
    const EACH: u32 = 3000;
    let (rig, queues) = (Rig::on(store).await, ["a", "b", "c"]);
    for ((first, queue), priority) in (0..).step_by(EACH as usize).zip(queues).zip([9, 0, -9]) {
        let batch = rig.valir.enqueue_batch(notes(first..first + EACH));
        batch.queue(queue).priority(priority).await.unwrap();
    }
    rig.worker().queues(queues).concurrency(1).start().await.unwrap();

    let first_third = &rig.probe.started(EACH as usize).await[..EACH as usize];
    for queue in 0..3 {
        let share = first_third.iter().filter(|run| run.n / EACH == queue).count();
        assert!((600..1400).contains(&share), "queue {queue} had {share} of {EACH} runs");
    }
}

/// On one thread, jobs that start together end together, so every claim is for all the slots.
#[tokio::test]
async fn queues_of_slow_jobs_get_equal_shares_of_the_slots() {
    for store in [Store::Memory, Store::Redis(Server::start())] {
        let rig = Rig::on(&store).await;
        for (n, queue) in (0..).zip(["a", "b"]) {
            rig.valir
                .enqueue_batch((0..800).map(|_| Nap { n, millis: 10 }))
                .queue(queue)
                .await
                .unwrap();
        }
        rig.worker().queues(["a", "b"]).concurrency(40).start().await.unwrap();

        let share = rig.probe.started(800).await[..800].iter().filter(|run| run.n == 0).count();
        assert!((320..480).contains(&share), "one queue had {share} of 800 runs");
    }
}

async fn a_long_queue_does_not_starve_one_that_fills_later(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..200).map(|n| Hold { n })).await;
    // With two slots, one could run many jobs while the other's thread waits for a core.
    rig.worker().queues(["default", "other"]).concurrency(1).start().await.unwrap();
    rig.probe.reach(1).await;
    rig.send(rig.valir.enqueue(Note { n: 200 }).queue("other")).await;

    rig.probe.open();
    let place = rig.probe.started(201).await.iter().position(|run| run.n == 200);
    assert!(place < Some(20), "it was run number {place:?}");
}

async fn a_worker_serves_only_its_queues(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.valir.enqueue(Note { n: 0 }).queue("other")).await;
    rig.put(Note { n: 1 }).await;
    assert_eq!(rig.run_in_order().await, [1]);
    assert_eq!(rig.valir.queue("other").stats().await.unwrap().ready, 1);
}

async fn jobs_claimed_ahead_go_back_for_an_idle_worker(store: &Store) {
    let rig = Rig::on(store).await;
    // Quick jobs make the worker claim ahead, and then one takes its only slot for good.
    rig.put_all(notes(0..2000)).await;
    rig.put(Hold { n: 2000 }).await;
    rig.put_all(notes(2001..2500)).await;
    rig.worker().concurrency(1).start().await.unwrap();
    rig.probe.reach(2001).await;

    rig.start().await;
    rig.reach([0, 0, 1, 0]).await;
    rig.probe.assert_each_ran_once(2500);
    assert_eq!(rig.probe.attempts(), [1; 2500]);
}
