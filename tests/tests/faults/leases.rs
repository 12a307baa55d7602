//! A lease lasts as long as its worker lives, and gives no power once it is lost.

use std::time::Duration;

use tokio::time::sleep;
use valir::JobStatus;
use valir_tests::{Network, eventually, soon};

use crate::{
    jobs::{Block, Hold, HoldAndFail, Step},
    scene::{LEASE, Scene},
};

#[tokio::test]
async fn handlers_that_block_every_thread_for_three_leases_keep_their_jobs() {
    let scene = Scene::new().await;
    let _blocked = scene.worker_process("blocked");
    scene.occupy("blocked", 0..5).await;
    // One for each of the actor's threads.
    scene.valir.enqueue_batch([Block { n: 5 }, Block { n: 6 }]).await.unwrap();
    scene.sees(Step::Started, "blocked", 5..7).await;
    scene.rival().await;

    sleep(LEASE * 3).await;
    scene.release("blocked");
    scene.ends_with_runs(0..7).await;
}

#[tokio::test]
async fn a_thawed_worker_cannot_replace_the_result_and_goes_on_working() {
    let scene = Scene::new().await;
    let mut frozen = scene.worker_process("frozen");
    let handle = scene.valir.enqueue(Hold { n: 0 }).track().await.unwrap();
    scene.sees(Step::Started, "frozen", 0..1).await;

    frozen.freeze();
    scene.release("heir");
    let heir = scene.worker("heir").await;
    assert_eq!(soon(handle.result()).await.unwrap(), "heir");
    heir.stop().await.unwrap();

    frozen.thaw();
    scene.sees(Step::ToldToCancel, "frozen", 0..1).await;
    scene.release("frozen");
    frozen.says("results were refused").await;
    assert_eq!(handle.result().await.unwrap(), "heir");
    scene.occupy("frozen", 1..2).await;
}

#[tokio::test]
async fn a_thawed_worker_can_neither_finish_nor_fail_jobs_that_another_is_running() {
    let scene = Scene::new().await;
    let mut frozen = scene.worker_process("frozen");
    let jobs = ["frozen", "nobody"].into_iter().zip(0..);
    let jobs = jobs.map(|(on, n)| HoldAndFail { n, on: on.into() });
    let handles = scene.valir.enqueue_batch(jobs).track().await.unwrap();
    scene.sees(Step::Started, "frozen", 0..2).await;

    frozen.freeze();
    scene.worker("heir").await;
    scene.sees(Step::Started, "heir", 0..2).await;
    scene.release("frozen");
    frozen.thaw();
    frozen.says("results were refused").await;

    for handle in &handles {
        assert_eq!(handle.status().await.unwrap(), Some(JobStatus::Running));
    }
    scene.release("heir");
    scene.ends_with_runs([0, 0, 1, 1]).await;
}

#[tokio::test]
async fn a_job_claimed_for_a_frozen_worker_does_not_start_there_once_it_is_lost() {
    let scene = Scene::new().await;
    let mut frozen = scene.worker_process("frozen");
    // Redis answers a waiting claim although nobody is there to read the answer.
    let mut jobs = 0;
    loop {
        let waits = async || scene.server.call::<String>(&["CLIENT", "LIST"]).contains("flags=b");
        eventually("the worker waits for a job", waits).await;
        frozen.freeze();
        scene.enqueue_notes(jobs..jobs + 1).await;
        jobs += 1;
        if scene.stats().await.running > 0 {
            break;
        }
        frozen.thaw();
        scene.drained().await;
    }
    let heir = scene.worker("heir").await;
    scene.drained().await;
    heir.stop().await.unwrap();

    frozen.thaw();
    scene.enqueue_notes(jobs..jobs + 1).await;
    scene.ends_with_runs(0..=jobs).await;
}

#[tokio::test]
async fn a_worker_that_alone_is_cut_off_loses_its_jobs_and_is_told() {
    let scene = Scene::new().await;
    // This one ends first, under the same lease.
    scene.enqueue_notes(3..4).await;
    scene.valir.enqueue_batch((0..3).map(|n| Hold { n })).await.unwrap();
    scene.proxied_worker("cut off").await;
    scene.sees(Step::Started, "cut off", 0..4).await;
    scene.worker("heir").await;

    scene.proxy.set(Network::Refusing);
    scene.sees(Step::Started, "heir", 0..3).await;
    scene.proxy.set(Network::Healthy);
    scene.sees(Step::ToldToCancel, "cut off", 0..3).await;
}

/// Two workers have every slot taken, and on one of them the jobs end during the outage.
async fn repeats_nothing(outage: Network) {
    let scene = Scene::new().await;
    for (name, jobs) in [("ending", 0..100), ("lasting", 100..200)] {
        scene.proxied_worker(name).await;
        scene.occupy(name, jobs).await;
    }

    scene.proxy.set(outage);
    scene.release("ending");
    sleep(LEASE * 2).await;
    scene.proxy.set(Network::Healthy);
    // The worst case: the first to reach Redis has no lease of its own, and looks for expired ones.
    scene.release("newcomer");
    scene.worker("newcomer").await;

    sleep(LEASE).await;
    scene.release("lasting");
    scene.ends_with_runs(0..200).await;
}

#[tokio::test]
async fn two_leases_of_refused_connections_for_every_worker_repeat_nothing() {
    repeats_nothing(Network::Refusing).await;
}

#[tokio::test]
async fn two_leases_of_dropped_packets_for_every_worker_repeat_nothing() {
    repeats_nothing(Network::Blackhole).await;
}

#[tokio::test]
async fn a_connection_that_goes_silent_is_replaced_before_the_leases_expire() {
    let scene = Scene::new().await;
    scene.proxied_worker("silenced").await;
    scene.occupy("silenced", 0..3).await;
    scene.rival().await;
    // The first renewal opens the connection that is to go silent.
    sleep(LEASE / 2).await;

    scene.proxy.set(Network::Blackhole);
    scene.proxy.set(Network::Healthy);
    sleep(LEASE * 2).await;
    scene.release("silenced");
    scene.ends_with_runs(0..3).await;
}

#[tokio::test]
async fn a_worker_that_starts_while_another_recovers_leases_keeps_its_jobs() {
    const ABANDONED: u64 = 2000;
    let scene = Scene::new().await;
    let abandoned = scene.valir.queue("abandoned");
    let jobs = (0..ABANDONED).map(|_| abandoned.enqueue_raw("anything", ""));
    scene.valir.enqueue_batch(jobs).await.unwrap();
    let mut claims = Vec::new();
    while let Some(claim) = abandoned.claim("gone", Duration::from_hours(1)).await.unwrap() {
        claims.push(claim);
    }
    for claim in claims {
        claim.extend(Duration::from_millis(1)).await.unwrap();
    }
    scene.valir.enqueue_batch((0..50).map(|n| Hold { n })).await.unwrap();

    let recovering = scene.witness("recovering").worker(&scene.valir).queues(["other"]).start();
    tokio::join!(recovering, scene.worker("new")).0.unwrap();
    let recovered = async || abandoned.stats().await.unwrap().ready == ABANDONED;
    eventually("every abandoned lease is recovered", recovered).await;
    sleep(LEASE * 2).await;
    scene.release("new");
    scene.ends_with_runs(0..50).await;
}
