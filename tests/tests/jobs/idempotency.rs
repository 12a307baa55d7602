//! An idempotency key answers with its first job, until its window ends or the job is withdrawn.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, advance};
use valir::{Enqueue, Enqueued, Valir};
use valir_tests::{Server, Store, eventually, on_both_backends};

use crate::{
    probe::{Hold, Note, Obey},
    rig::{HOUR, Rig, becomes},
};

on_both_backends!(
    a_key_answers_with_its_first_job_in_every_state,
    a_key_belongs_to_one_job_type_in_any_queue,
    tasks_that_race_one_key_all_get_one_job,
    a_batch_that_repeats_a_key_stores_one_job,
    cancelling_deleting_or_purging_frees_the_key,
    cancelling_a_running_job_frees_its_key,
    a_key_is_free_once_its_window_has_passed,
    cancelling_an_old_job_leaves_the_key_of_a_newer_one,
);

fn keyed(rig: &Rig, n: u32, key: &str) -> Enqueue {
    rig.valir.enqueue(Note { n }).idempotency_key(key)
}

async fn is_taken(rig: &Rig, key: &str) -> bool {
    keyed(rig, 99, key).await.unwrap().is_duplicate
}

#[track_caller]
fn assert_one_job(answers: &[Enqueued]) {
    assert!(answers.iter().all(|answer| answer.id == answers[0].id));
    assert_eq!(answers.iter().filter(|answer| !answer.is_duplicate).count(), 1);
}

async fn a_key_answers_with_its_first_job_in_every_state(store: &Store) {
    let rig = Rig::on(store).await;
    let call = async |n| keyed(&rig, n, "order-7").max_attempts(1).await.unwrap();
    let mut answers = vec![call(0).await, call(1).await];
    let running = rig.claim().await;
    answers.push(call(2).await);
    running.fail("no").await.unwrap();
    answers.push(call(3).await);
    rig.valir.job(answers[0].id).retry().await.unwrap();
    assert_eq!(rig.run_in_order().await, [0]);
    answers.push(call(4).await);

    assert_one_job(&answers);
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn a_key_belongs_to_one_job_type_in_any_queue(store: &Store) {
    let rig = Rig::on(store).await;
    let requests = [
        keyed(&rig, 0, "a"),
        keyed(&rig, 0, "b"),
        rig.valir.enqueue(Hold { n: 0 }).idempotency_key("a"),
        rig.queue.enqueue_raw("x:y", "").idempotency_key("z"),
        rig.queue.enqueue_raw("x", "").idempotency_key("y:z"),
    ];
    for request in requests {
        assert!(!request.await.unwrap().is_duplicate);
    }
    let raw = rig.queue.enqueue_raw("note", "{}").idempotency_key("a");
    for request in [raw, keyed(&rig, 0, "a").queue("other")] {
        assert!(request.await.unwrap().is_duplicate);
    }
}

async fn race(clients: &[Valir]) {
    let call = |(n, valir): (u32, &Valir)| {
        tokio::spawn(valir.enqueue(Note { n }).idempotency_key("order-7").into_future())
    };
    let answers = try_join_all((0..100).zip(clients.iter().cycle()).map(call)).await.unwrap();
    assert_one_job(&answers.into_iter().map(Result::unwrap).collect::<Vec<_>>());
    assert_eq!(clients[0].queue("default").len().await.unwrap(), 1);
}

async fn tasks_that_race_one_key_all_get_one_job(store: &Store) {
    race(&[store.connect().await]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clients_that_race_one_key_all_get_one_job() {
    let server = Server::start();
    race(&try_join_all((0..10).map(|_| Valir::connect(server.url()))).await.unwrap()).await;
}

async fn a_batch_that_repeats_a_key_stores_one_job(store: &Store) {
    let rig = Rig::on(store).await;
    // Long enough to be sent in several chunks.
    let requests = (0..3000).map(|n| keyed(&rig, n, ["even", "odd"][n as usize % 2]));
    let answers = rig.valir.enqueue_batch(requests).await.unwrap();

    for first in 0..2 {
        assert_one_job(&answers[first..].iter().copied().step_by(2).collect::<Vec<_>>());
    }
    assert_eq!(rig.run_in_order().await, [0, 1]);
}

async fn cancelling_deleting_or_purging_frees_the_key(store: &Store) {
    let rig = Rig::on(store).await;
    let dead = rig.send(keyed(&rig, 0, "deleted").max_attempts(1)).await;
    rig.claim().await.fail("no").await.unwrap();
    dead.delete().await.unwrap();
    rig.send(keyed(&rig, 0, "purged")).await;
    rig.send(keyed(&rig, 0, "purged while scheduled").delay(HOUR)).await;
    rig.queue.purge().await.unwrap();
    rig.send(keyed(&rig, 0, "cancelled")).await.cancel().await.unwrap();

    for key in ["deleted", "purged", "purged while scheduled", "cancelled"] {
        assert_eq!([is_taken(&rig, key).await, is_taken(&rig, key).await], [false, true], "{key}");
    }
}

async fn cancelling_a_running_job_frees_its_key(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let request = || rig.valir.enqueue(Obey { n: 0 }).idempotency_key("order-7");
    let job = rig.send(request()).await;
    rig.probe.reach(1).await;

    job.cancel().await.unwrap();
    becomes(&job, None).await;
    assert!(!request().await.unwrap().is_duplicate);
}

const WINDOW: Duration = Duration::from_millis(100);

async fn a_key_is_free_once_its_window_has_passed(store: &Store) {
    let rig = Rig::with(store, Valir::builder().idempotency_window(WINDOW)).await;
    let start = Instant::now();
    rig.send(keyed(&rig, 0, "a")).await;
    eventually("the key is free", async || !is_taken(&rig, "a").await).await;

    // Redis counts expiry in whole milliseconds.
    assert!(start.elapsed() + Duration::from_millis(1) >= WINDOW);
    assert_eq!(rig.counts().await, [2, 0, 0, 0]);
}

async fn cancelling_an_old_job_leaves_the_key_of_a_newer_one(store: &Store) {
    let window = WINDOW * 5;
    let rig = Rig::with(store, Valir::builder().idempotency_window(window)).await;
    let old = rig.send(keyed(&rig, 0, "a")).await;
    let mut renewed = Instant::now();
    eventually("the key is free", async || {
        renewed = Instant::now();
        !is_taken(&rig, "a").await
    })
    .await;

    assert!(old.cancel().await.unwrap());
    assert!(is_taken(&rig, "a").await || renewed.elapsed() >= window);
}

#[tokio::test(start_paused = true)]
async fn by_default_a_key_holds_for_24_hours_from_its_first_use() {
    let rig = Rig::over(Valir::in_memory());
    rig.send(keyed(&rig, 0, "a")).await;

    advance(Duration::from_secs(24 * 3600 - 1)).await;
    assert!(is_taken(&rig, "a").await);
    advance(Duration::from_secs(2)).await;
    assert!(!is_taken(&rig, "a").await);
}
