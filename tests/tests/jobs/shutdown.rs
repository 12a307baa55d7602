//! A worker that stops claims no more, and leaves every job finished or as it found it.

use std::time::Duration;

use tokio::time::Instant;
use valir::{JobContext, JobResult, JobStatus, Shutdown, Valir, Worker, job};
use valir_tests::{Server, Store, on_both_backends};

use crate::{
    probe::{Hold, HoldThread, Note, Obey, Probe, notes},
    rig::{HOUR, Rig, becomes, details, status},
};

on_both_backends!(
    an_idle_worker_stops_clean_and_claims_no_more,
    stop_waits_for_running_jobs_and_starts_no_others,
    a_job_that_fails_after_the_signal_uses_no_attempt,
    a_job_that_outlasts_the_timeout_is_handed_back_in_its_place,
    stop_does_not_wait_for_a_thread_which_keeps_its_job,
    draining_runs_what_is_ready_and_what_that_enqueues,
    draining_does_not_wait_for_a_paused_queue_or_an_unknown_name,
    workers_that_come_and_go_run_each_job_once,
);

async fn start_without_draining(rig: &Rig, timeout: Duration) -> Worker {
    let worker = rig.worker().concurrency(2).drain_on_shutdown(false);
    worker.shutdown_timeout(timeout).start().await.unwrap()
}

async fn an_idle_worker_stops_clean_and_claims_no_more(store: &Store) {
    let rig = Rig::on(store).await;
    let worker = rig.worker().shutdown_timeout(Duration::MAX).start().await.unwrap();
    becomes(&rig.put(Note { n: 0 }).await, None).await;

    let reports = tokio::join!(worker.stopped(), worker.stop());
    for report in [reports.0, reports.1, worker.clone().stop().await] {
        assert_eq!(report.unwrap(), Shutdown::default());
    }
    let later = rig.put(Note { n: 1 }).await;
    assert_eq!(rig.claim().await.envelope().id, later.id());
}

#[job]
async fn wind_down(n: u32, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
    job.cancelled().await;
    tokio::time::sleep(Duration::from_millis(30)).await;
}

async fn stop_waits_for_running_jobs_and_starts_no_others(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..5).map(|n| WindDown { n })).await;
    let worker = start_without_draining(&rig, HOUR).await;
    rig.probe.reach(2).await;

    let report = worker.stop().await.unwrap();
    assert_eq!((report.interrupted, report.unsettled), (0, 0));
    assert_eq!(rig.counts().await, [3, 0, 0, 0]);
    rig.probe.assert_each_ran_once(2);
}

async fn a_job_that_fails_after_the_signal_uses_no_attempt(store: &Store) {
    for drains in [false, true] {
        let rig = Rig::with(store, Valir::builder().namespace(drains.to_string())).await;
        let job = rig.send(rig.valir.enqueue(Obey { n: 0 }).max_attempts(1)).await;
        let worker = rig.worker().drain_on_shutdown(drains).start().await.unwrap();
        rig.probe.reach(1).await;

        assert_eq!(worker.stop().await.unwrap().interrupted, 1);
        let job = details(&job).await;
        assert_eq!((job.status, job.envelope.attempts, job.crashes), (JobStatus::Ready, 0, 0));
        assert_eq!((job.errors.len(), rig.probe.numbers()), (0, vec![0]));
    }
}

async fn a_job_that_outlasts_the_timeout_is_handed_back_in_its_place(store: &Store) {
    for rig in Rig::each_way(store).await {
        rig.put_all((0..4).map(|n| Hold { n })).await;
        let worker = start_without_draining(&rig, Duration::from_millis(400)).await;
        rig.probe.reach(2).await;
        assert_eq!(worker.stop().await.unwrap().interrupted, 2);
        rig.reach([4, 0, 0, 0]).await;

        rig.probe.open();
        let mut again = rig.run_in_order().await.split_off(2);
        again[..2].sort_unstable();
        assert_eq!((again, rig.probe.attempts()), (vec![0, 1, 2, 3], vec![1; 6]));
    }
}

async fn stop_does_not_wait_for_a_thread_which_keeps_its_job(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.put(HoldThread { n: 0 }).await;
    let worker = start_without_draining(&rig, Duration::from_millis(50)).await;
    rig.probe.reach(1).await;

    assert_eq!(worker.stop().await.unwrap().unsettled, 1);
    assert_eq!(status(&job).await, Some(JobStatus::Running));
    rig.probe.open();
    becomes(&job, None).await;
}

#[job]
async fn count_down(n: u32, job: &JobContext, valir: &Valir, probe: &Probe) -> JobResult {
    probe.record(n, job);
    if let Some(n) = n.checked_sub(1) {
        valir.enqueue(CountDown { n }).await?;
    }
    Ok(())
}

async fn draining_runs_what_is_ready_and_what_that_enqueues(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all(notes(10..500)).await;
    rig.put(CountDown { n: 9 }).await;
    rig.send(rig.valir.enqueue(Note { n: 500 }).delay(HOUR)).await;

    let worker = rig.worker().concurrency(3).drain_on_shutdown(true).start().await.unwrap();
    worker.stop().await.unwrap();
    rig.probe.assert_each_ran_once(500);
    assert_eq!(rig.counts().await, [0, 1, 0, 0]);
}

async fn draining_does_not_wait_for_a_paused_queue_or_an_unknown_name(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.queue.enqueue_raw("from_the_next_deploy", "")).await;
    rig.valir.queue("paused").pause().await.unwrap();
    rig.send(rig.valir.enqueue(Note { n: 0 }).queue("paused")).await;

    let worker = rig.worker().queues(["default", "paused"]).drain_on_shutdown(true);
    worker.shutdown_timeout(HOUR).start().await.unwrap().stop().await.unwrap();
    assert_eq!((rig.counts().await, rig.probe.numbers()), ([1, 0, 0, 0], vec![]));
}

async fn workers_that_come_and_go_run_each_job_once(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all(notes(0..5000)).await;
    for round in 0..20 {
        let worker = start_without_draining(&rig, HOUR).await;
        rig.probe.reach(round * 200).await;
        assert_eq!(worker.stop().await.unwrap().unsettled, 0);

        let left = 5000 - rig.probe.numbers().len() as u64;
        assert_eq!(rig.counts().await, [left, 0, 0, 0]);
    }
    rig.run_in_order().await;
    rig.probe.assert_each_ran_once(5000);
}

#[tokio::test]
async fn by_default_memory_drains_and_reports_the_delayed_jobs_it_leaves() {
    let rig = Rig::over(Valir::in_memory());
    rig.put_all(notes(0..300)).await;
    rig.valir.enqueue_batch(notes(0..2)).delay(HOUR).await.unwrap();

    assert_eq!(rig.start().await.stop().await.unwrap().left_in_memory, 2);
    rig.probe.assert_each_ran_once(300);
}

#[tokio::test]
async fn by_default_redis_leaves_ready_jobs_to_other_workers() {
    let store = Store::Redis(Server::start());
    let rig = Rig::on(&store).await;
    rig.put_all((0..3).map(|n| WindDown { n })).await;
    let worker = rig.worker().concurrency(1).start().await.unwrap();
    rig.probe.reach(1).await;

    assert_eq!(worker.stop().await.unwrap(), Shutdown::default());
    assert_eq!(rig.counts().await, [2, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn by_default_stop_gives_up_within_25_seconds() {
    let rig = Rig::over(Valir::in_memory());
    rig.put(Hold { n: 0 }).await;
    let worker = rig.start().await;
    rig.probe.reach(1).await;

    let start = Instant::now();
    let report = worker.stop().await.unwrap();
    assert!((24_000..=25_000).contains(&start.elapsed().as_millis()), "{:?}", start.elapsed());
    assert_eq!((report.interrupted, report.left_in_memory), (1, 1));
}
