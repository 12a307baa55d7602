//! Sizes at which a script overflows its stack, or a rare race comes up.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::time::timeout;
use valir_tests::{Server, Store, on_both_backends, soon};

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
async fn ping_pong(store: Store, rounds: u32) {
    let rig = Rig::on(&store).await;
    rig.start().await;
    for n in 0..rounds {
        rig.put(Note { n }).await;
        let started = || rig.probe.reach(n as usize + 1);
        if timeout(Duration::from_millis(200), started()).await.is_err() {
            assert!(!sleeps_beside_a_job(&store, &rig).await, "job {n} woke no worker");
            soon(started()).await;
        }
    }
    rig.probe.assert_each_ran_once(rounds);
}

/// On Redis a worker looks again every second, so a miss has to be told from a slow machine. In
/// memory it would sleep for good.
async fn sleeps_beside_a_job(store: &Store, rig: &Rig) -> bool {
    let Store::Redis(server) = store else { return false };
    let clients: redis::InfoDict = server.call(&["INFO", "clients"]);
    clients.get("blocked_clients") == Some(1) && rig.stats().await.ready == 1
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn in_memory_100_000_wake_ups_come_without_a_miss() {
    join_all((0..4).map(|_| ping_pong(Store::Memory, 25_000))).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_redis_100_000_wake_ups_come_without_a_miss() {
    join_all((0..4).map(|_| ping_pong(Store::Redis(Server::start()), 25_000))).await;
}
