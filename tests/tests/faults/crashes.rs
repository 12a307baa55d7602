//! Processes that are killed: nothing is lost, and a crash is not a failure.

use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::Builder;
use valir::JobStatus;
use valir_tests::{Server, eventually, soon};

use crate::{
    jobs::{Hold, HoldAndFail, KillWorker, Note, Role, Step},
    scene::{Scene, assert_says},
};

/// For tests that wait for many leases to expire, and allow runs to repeat.
const SHORT_LEASE: Duration = Duration::from_millis(300);

#[tokio::test]
async fn a_killed_workers_jobs_run_elsewhere_within_the_lease_and_a_second() {
    let lease = Duration::from_secs(3);
    let scene = Scene::on(Server::start(), lease).await;
    let mut doomed = scene.worker_process("doomed");
    scene.occupy("doomed", 0..40).await;
    scene.worker("heir").await;

    doomed.kill();
    let killed = Instant::now();
    scene.sees(Step::Started, "heir", 0..40).await;
    assert!(killed.elapsed() < lease + Duration::from_secs(1), "it took {:?}", killed.elapsed());
}

#[tokio::test]
async fn a_worker_that_takes_a_dead_ones_name_recovers_its_jobs() {
    let scene = Scene::new().await;
    let mut first = scene.worker_process("web-1");
    scene.occupy("web-1", 0..5).await;
    first.kill();

    scene.release("web-1");
    let _second = scene.worker_process("web-1");
    scene.ends_with_runs((0..5).flat_map(|n| [n, n])).await;
}

/// As in a container that is restarted. A runtime that is dropped ends its worker without a word.
#[test]
fn a_worker_with_a_dead_ones_name_host_and_process_id_recovers_its_jobs() {
    let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
    let lasting = runtime();
    let scene = lasting.block_on(Scene::new());
    runtime().block_on(async {
        let valir = scene.proxied().await;
        scene.witness("web-1").worker(&valir).start().await.unwrap();
        valir.enqueue_batch((0..5).map(|n| Hold { n })).await.unwrap();
        scene.sees(Step::Started, "web-1", 0..5).await;
    });

    scene.release("web-1");
    lasting.block_on(async {
        scene.worker("web-1").await;
        scene.ends_with_runs((0..5).flat_map(|n| [n, n])).await;
    });
}

#[tokio::test]
async fn a_crash_uses_no_attempt_and_each_delivery_has_a_greater_token() {
    let scene = Scene::new().await;
    let only_attempt = HoldAndFail { n: 0, on: "nobody".into() };
    let job = scene.valir.job(scene.valir.enqueue(only_attempt).await.unwrap().id);
    for name in ["first", "second"] {
        let _killed_on_drop = scene.worker_process(name);
        scene.sees(Step::Started, name, 0..1).await;
    }
    scene.worker("third").await;
    scene.sees(Step::Started, "third", 0..1).await;

    let details = job.details().await.unwrap().unwrap();
    assert_eq!((details.crashes, details.envelope.attempts, details.errors.len()), (2, 0, 0));
    let runs = scene.entries(Step::Started);
    assert!(runs.iter().all(|run| run.attempt == 1), "{runs:?}");
    assert!(runs.is_sorted_by(|earlier, later| earlier.token < later.token), "{runs:?}");
    scene.release("third");
    scene.ends_with_runs([0, 0, 0]).await;
}

#[tokio::test]
async fn a_job_cancelled_after_its_worker_died_does_not_run_again() {
    let scene = Scene::new().await;
    let mut doomed = scene.worker_process("doomed");
    let handle = scene.valir.enqueue(Hold { n: 0 }).track().await.unwrap();
    scene.sees(Step::Started, "doomed", 0..1).await;
    doomed.kill();

    assert!(handle.cancel().await.unwrap());
    scene.worker("heir").await;
    scene.ends_with_runs([0]).await;
    assert_eq!(handle.status().await.unwrap(), Some(JobStatus::Cancelled));
}

#[tokio::test]
async fn no_due_job_is_lost_when_workers_are_killed_while_they_make_them_ready() {
    const JOBS: u64 = 20_000;
    let scene = Scene::on(Server::start(), SHORT_LEASE).await;
    let due = SystemTime::now() + Duration::from_secs(1);
    scene.valir.enqueue_batch((0..JOBS).map(|n| Note { n })).run_at(due).await.unwrap();

    for _ in 0..5 {
        let _killed_on_drop = scene.worker_process("doomed");
        scene.progresses().await;
    }
    assert!(scene.stats().await.ready > 0, "the kills came too late to test anything");
    let _heir = scene.worker_process("heir");
    scene.ends_without_losing(0..JOBS).await;
}

#[tokio::test]
async fn every_accepted_job_runs_although_producers_and_workers_keep_being_killed() {
    let scene = Scene::on(Server::start(), SHORT_LEASE).await;
    for round in 0..8 {
        let _worker = scene.worker_process("doomed");
        let _producer = scene.process("producer", Role::Producer { first: round << 32 });
        let is_under_way = async || scene.runs().last() > Some(&((round << 32) + 300));
        eventually("this round's jobs are running", is_under_way).await;
    }
    let _heir = scene.worker_process("heir");
    scene.ends_without_losing(scene.entries(Step::Enqueued).iter().map(|entry| entry.n)).await;
}

/// Restarts a worker each time it dies, until the queue is drained. Returns the number of deaths.
async fn supervise(scene: &Scene) -> u32 {
    let mut deaths = 0;
    loop {
        let mut worker = scene.worker_process("supervised");
        tokio::select! {
            _ = worker.exited() => deaths += 1,
            _ = scene.drained() => return deaths,
        }
    }
}

#[tokio::test]
async fn a_job_that_keeps_killing_its_worker_is_the_only_dead_letter() {
    let scene = Scene::on(Server::start(), SHORT_LEASE).await;
    scene.enqueue_notes(0..500).await;
    let killer = scene.valir.enqueue(KillWorker { n: 500 }).await.unwrap();
    scene.enqueue_notes(501..1000).await;

    let deaths = soon(supervise(&scene)).await;
    assert!((3..=7).contains(&deaths), "it killed {deaths} workers");
    let dead = scene.queue.dead().await.unwrap();
    assert_eq!(dead.iter().map(|job| job.envelope.id).collect::<Vec<_>>(), [killer.id]);
    assert_says(&dead[0].error().unwrap(), "kept crashing its worker");
    assert!(scene.valir.job(killer.id).delete().await.unwrap());
    scene.ends_without_losing(0..1000).await;
}

#[tokio::test]
async fn jobs_that_were_running_in_every_one_of_many_crashes_are_not_blamed() {
    let scene = Scene::on(Server::start(), SHORT_LEASE).await;
    scene.valir.enqueue_batch((0..10).map(|n| Hold { n })).await.unwrap();
    for name in ["first", "second", "third"] {
        let _killed_on_drop = scene.worker_process(name);
        scene.sees(Step::Started, name, 0..10).await;
    }
    scene.valir.enqueue(KillWorker { n: 10 }).priority(1).await.unwrap();

    scene.release("supervised");
    soon(supervise(&scene)).await;
    let dead = scene.queue.dead().await.unwrap();
    assert_eq!(dead.iter().map(|job| &job.envelope.name).collect::<Vec<_>>(), ["kill_worker"]);
    scene.sees(Step::Started, "supervised", 0..11).await;
}
