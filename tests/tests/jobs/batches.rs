//! Many jobs in one call, and enqueueing from threads that are not async.

use std::{collections::HashSet, time::Duration};

use tokio::task::spawn_blocking;
use valir::{Error, Valir};
use valir_tests::{Server, Store, on_both_backends};

use crate::{
    probe::{Note, notes},
    rig::{HOUR, Rig, details},
};

on_both_backends!(
    an_empty_batch_stores_nothing,
    a_batch_answers_with_each_jobs_own_id,
    an_items_options_come_before_the_batchs,
    one_invalid_job_keeps_the_whole_batch_out,
    a_request_stores_nothing_until_it_is_awaited,
    a_thread_that_is_not_async_can_enqueue,
);

async fn an_empty_batch_stores_nothing(store: &Store) {
    let rig = Rig::on(store).await;
    assert!(rig.put_all(notes([])).await.is_empty());
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn a_batch_answers_with_each_jobs_own_id(store: &Store) {
    let rig = Rig::on(store).await;
    let request = |n: u32| {
        let (queue, priority) = (["default", "other"][n as usize % 2], [0, 5, -5][n as usize % 3]);
        rig.valir.enqueue(Note { n }).queue(queue).priority(priority)
    };
    let jobs = rig.send_all((0..2500).map(request)).await;
    assert_eq!(jobs.iter().map(valir::JobRef::id).collect::<HashSet<_>>().len(), 2500);

    rig.worker().queues(["default", "other"]).start().await.unwrap();
    for run in rig.probe.started(2500).await {
        assert_eq!(run.id, jobs[run.n as usize].id());
    }
}

async fn an_items_options_come_before_the_batchs(store: &Store) {
    let rig = Rig::on(store).await;
    let request = || rig.valir.enqueue(Note { n: 0 });
    let own = request().priority(1).max_attempts(2).queue("own").delay(Duration::ZERO);
    let batch = rig.valir.enqueue_batch([own, request()]);
    let all = batch.priority(3).max_attempts(4).queue("shared").delay(HOUR).await.unwrap();

    for (job, expected) in all.iter().zip([(1, 2, "own", false), (3, 4, "shared", true)]) {
        let job = details(&rig.valir.job(job.id)).await;
        let (delayed, it) = (job.status == valir::JobStatus::Scheduled, job.envelope);
        assert_eq!((it.priority, it.max_attempts, &*it.queue, delayed), expected);
    }
}

async fn one_invalid_job_keeps_the_whole_batch_out(store: &Store) {
    let rig = Rig::on(store).await;
    let valid = notes(0..3000).map(|job| rig.valir.enqueue(job));
    let invalid = rig.valir.enqueue(Note { n: 0 }).max_attempts(0);

    let error = rig.valir.enqueue_batch(valid.chain([invalid])).await.unwrap_err();
    assert!(matches!(error, Error::Invalid(_)), "{error}");
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn a_request_stores_nothing_until_it_is_awaited(store: &Store) {
    let rig = Rig::on(store).await;
    drop(rig.valir.enqueue(Note { n: 0 }));
    drop(rig.valir.enqueue_batch(notes(1..3)).into_future());
    rig.put(Note { n: 3 }).await;
    assert_eq!(rig.run_in_order().await, [3]);
}

fn enqueue_three(valir: &Valir) {
    valir.enqueue(Note { n: 0 }).blocking().unwrap();
    assert_eq!(valir.enqueue_batch(notes(1..3)).blocking().unwrap().len(), 2);
}

async fn a_thread_that_is_not_async_can_enqueue(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let valir = rig.valir.clone();
    spawn_blocking(move || enqueue_three(&valir)).await.unwrap();

    rig.idle().await;
    rig.probe.assert_each_ran_once(3);
}

#[test]
fn a_program_with_no_runtime_can_enqueue() {
    let server = Server::start();
    for url in [server.url(), "memory://".into()] {
        let rig = Rig::over(Valir::builder().connect_lazy(url).unwrap());
        enqueue_three(&rig.valir);

        let runtime = tokio::runtime::Runtime::new().unwrap();
        assert_eq!(runtime.block_on(rig.run_in_order()), [0, 1, 2]);
    }
}

#[tokio::test]
async fn blocking_does_not_deadlock_the_only_thread_of_a_runtime() {
    for store in [Store::Memory, Store::Redis(Server::start())] {
        let rig = Rig::on(&store).await;
        enqueue_three(&rig.valir);
        assert_eq!(rig.run_in_order().await, [0, 1, 2]);
    }
}
