//! Stopping a worker: by signal, and while Redis is away.

use std::time::{Duration, Instant};

use valir::JobStatus;
use valir_tests::{Network, PATIENCE, Process, Server, Signal, soon};

use crate::{
    jobs::{Block, Hold, Role, Step},
    scene::Scene,
};

const TIMEOUT: Duration = Duration::from_secs(2);

/// No lease expires here, so a job that is ready again was handed back.
async fn scene() -> Scene {
    Scene::on(Server::start(), PATIENCE).await
}

#[tokio::test]
async fn a_signal_lets_running_jobs_finish_and_starts_no_more() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let scene = scene().await;
        let mut worker = scene.worker_process("worker");
        scene.occupy("worker", 0..3).await;

        worker.signal(signal);
        scene.sees(Step::ToldToCancel, "worker", 0..3).await;
        scene.enqueue_notes(3..10).await;
        scene.release("worker");
        assert!(worker.exited().await.success());
        let stats = scene.stats().await;
        assert_eq!((stats.ready, stats.running, scene.runs()), (7, 0, vec![0, 1, 2]));
    }
}

/// Checks that a job which ignores SIGTERM is aborted and handed back, after `then`.
async fn hands_back(shutdown_timeout: Duration, then: impl FnOnce(&mut Process)) {
    let scene = scene().await;
    let mut worker = scene.process("worker", Role::Worker { shutdown_timeout });
    let job = scene.valir.job(scene.valir.enqueue(Hold { n: 0 }).await.unwrap().id);
    scene.sees(Step::Started, "worker", 0..1).await;

    worker.signal(Signal::SIGTERM);
    scene.sees(Step::ToldToCancel, "worker", 0..1).await;
    then(&mut worker);
    assert!(worker.exited().await.success());
    let job = job.details().await.unwrap().unwrap();
    assert_eq!((job.status, job.envelope.attempts, job.crashes), (JobStatus::Ready, 0, 0));
}

#[tokio::test]
async fn a_job_that_outlasts_the_shutdown_timeout_is_handed_back_with_no_attempt_used() {
    hands_back(TIMEOUT, |_| {}).await;
}

#[tokio::test]
async fn a_second_signal_does_not_wait_for_the_timeout() {
    hands_back(PATIENCE, |worker| worker.signal(Signal::SIGTERM)).await;
}

#[tokio::test]
async fn run_returns_after_its_timeout_although_a_handler_blocks_a_thread() {
    let scene = scene().await;
    let mut worker = scene.process("worker", Role::Worker { shutdown_timeout: TIMEOUT });
    scene.valir.enqueue(Block { n: 0 }).await.unwrap();
    scene.sees(Step::Started, "worker", 0..1).await;

    worker.signal(Signal::SIGTERM);
    worker.says("`run` has returned").await;
    assert_eq!(scene.stats().await.running, 1);
    scene.release("worker");
    assert!(worker.exited().await.success());
}

/// Stops a worker with `jobs` running, once `outage` has begun.
async fn stops_on_time(jobs: u64, outage: impl FnOnce(&mut Scene)) {
    let mut scene = scene().await;
    let worker = scene.witness("worker").worker(&scene.proxied().await);
    let worker = worker.shutdown_timeout(TIMEOUT).start().await.unwrap();
    scene.occupy("worker", 0..jobs).await;

    outage(&mut scene);
    let start = Instant::now();
    let report = soon(worker.stop()).await.unwrap();
    assert!(start.elapsed() < TIMEOUT + Duration::from_secs(1), "it took {:?}", start.elapsed());
    assert_eq!(report.unsettled, jobs);
}

#[tokio::test]
async fn stop_returns_on_time_while_redis_is_down() {
    tokio::join!(
        stops_on_time(0, |scene| scene.server.kill()),
        stops_on_time(3, |scene| scene.server.kill()),
    );
}

#[tokio::test]
async fn stop_returns_on_time_while_packets_are_dropped() {
    let drop_packets = |scene: &mut Scene| scene.proxy.set(Network::Blackhole);
    tokio::join!(stops_on_time(0, drop_packets), stops_on_time(3, drop_packets));
}

#[tokio::test]
async fn stop_stores_what_ended_during_an_outage_if_redis_returns_in_time() {
    let scene = scene().await;
    let worker = scene.proxied_worker("worker").await;
    scene.occupy("worker", 0..3).await;

    scene.proxy.set(Network::Refusing);
    let meanwhile = async {
        scene.sees(Step::ToldToCancel, "worker", 0..3).await;
        scene.release("worker");
        tokio::time::sleep(Duration::from_millis(300)).await;
        scene.proxy.set(Network::Healthy);
    };
    assert_eq!(tokio::join!(worker.stop(), meanwhile).0.unwrap().unsettled, 0);
    scene.ends_with_runs(0..3).await;
}
