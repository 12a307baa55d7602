//! Sizes at which a script overflows its stack, or a rare race comes up.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::time::timeout;
use valir_tests::{PATIENCE, Server, Store, on_both_backends};

use crate::{
    probe::{Note, notes},
    rig::Rig,
};

on_both_backends!(a_batch_of_100_000_all_runs, jobs_that_fall_due_20_000_at_once_all_run);

async fn a_batch_of_100_000_all_runs(store: &Store) {
    let rig = Rig::on(store).await;
    assert_eq!(rig.put_all(notes(0..100_000)).await.len(), 100_000);
    assert_eq!(rig.counts().await, [100_000, 0, 0, 0]);

    rig.start().await;
    rig.reach([0; 4]).await;
    rig.probe.assert_each_ran_once(100_000);
}

async fn jobs_that_fall_due_20_000_at_once_all_run(store: &Store) {
    let rig = Rig::on(store).await;
    let due = SystemTime::now() + Duration::from_secs(2);
    rig.valir.enqueue_batch(notes(0..20_000)).run_at(due).await.unwrap();

    rig.start().await;
    rig.reach([0; 4]).await;
    rig.probe.assert_each_ran_once(20_000);
}

/// Each job is enqueued the moment the one before has started, which is as its worker goes idle.
/// The lease is so long that no upkeep comes to the rescue of a worker that sleeps on.
async fn never_misses_a_wake_up(store: &Store) {
    const WORKERS: u32 = 4;
    const ROUNDS: u32 = 100_000 / WORKERS;
    let ping_pong = async |worker: u32| {
        let builder = valir::Valir::builder().namespace(worker.to_string()).lease(PATIENCE * 60);
        let rig = Rig::with(store, builder).await;
        rig.start().await;
        for n in 0..ROUNDS {
            rig.put(Note { n }).await;
            let started = timeout(PATIENCE, rig.probe.reach(n as usize + 1)).await;
            assert!(started.is_ok(), "the worker slept through job {n}");
        }
        rig.probe.assert_each_ran_once(ROUNDS);
    };
    join_all((0..WORKERS).map(ping_pong)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn in_memory_100_000_wake_ups_come_without_a_miss() {
    never_misses_a_wake_up(&Store::Memory).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_redis_100_000_wake_ups_come_without_a_miss() {
    never_misses_a_wake_up(&Store::Redis(Server::start())).await;
}
