//! Any text can be a name, and no two names collide.

use valir::{JobStatus, Valir};
use valir_tests::{Server, Store, eventually, on_both_backends};

use crate::{
    probe::{Fail, Note},
    rig::{HOUR, Rig, details, status},
};

on_both_backends!(odd_queue_names_work_and_stay_apart, odd_job_names_wait_and_then_run);

const ODD: [&str; 15] = [
    "a", "a{b}c", "{}", "a:b", "a%3Ab", "a:0", "0", "-1", "1:a", "é", "*", "a b", "\r\n", "\0", "A",
];

async fn odd_queue_names_work_and_stay_apart(store: &Store) {
    let rig = Rig::on(store).await;
    for (n, name) in (0..).zip(ODD) {
        rig.send(rig.valir.enqueue(Fail { n }).queue(name).max_attempts(1)).await;
        rig.send(rig.valir.enqueue(Note { n }).queue(name).delay(HOUR)).await;
    }
    rig.worker().queues(ODD).start().await.unwrap();

    for (n, name) in ODD.into_iter().enumerate() {
        let queue = rig.valir.queue(name);
        eventually("its job is dead", async || queue.stats().await.unwrap().dead == 1).await;
        let dead = &queue.dead().await.unwrap()[0].envelope;
        assert_eq!(dead.payload, format!(r#"{{"n":{n}}}"#).as_bytes());
        assert_eq!(details(&rig.valir.job(dead.id)).await.envelope.queue, name);
        assert_eq!(queue.purge().await.unwrap(), 1, "{name:?}");
    }
}

async fn odd_job_names_wait_and_then_run(store: &Store) {
    let rig = Rig::on(store).await;
    let request = |name| rig.queue.enqueue_raw(name, name).idempotency_key(name);
    rig.send_all(ODD.map(request)).await;
    rig.run_in_order().await;
    assert_eq!(rig.stats().await.unhandled, 15);

    let mut worker = rig.worker();
    for name in ODD {
        worker = worker.handle_raw(name, move |envelope, _| async move {
            assert_eq!((&*envelope.name, &*envelope.payload), (name, name.as_bytes()));
        });
    }
    worker.start().await.unwrap();
    rig.reach([0; 4]).await;
}

#[tokio::test]
async fn namespaces_on_one_redis_share_nothing() {
    let store = Store::Redis(Server::start());
    let mut rigs = Vec::new();
    for (n, name) in (0..).zip(ODD) {
        let rig = Rig::with(&store, Valir::builder().namespace(name)).await;
        let job = rig.send(rig.valir.enqueue(Note { n }).idempotency_key("same")).await;
        rigs.push((n, rig, job));
    }
    let stranger = Rig::on(&store).await;
    stranger.queue.pause().await.unwrap();

    for (n, rig, job) in rigs {
        assert!(!stranger.valir.job(job.id()).cancel().await.unwrap());
        assert_eq!(status(&job).await, Some(JobStatus::Ready));
        assert_eq!(rig.run_in_order().await, [n]);
    }
}

#[tokio::test]
async fn clients_of_one_namespace_share_its_jobs() {
    let store = Store::Redis(Server::start());
    Rig::on(&store).await.put(Note { n: 7 }).await;
    let consumer = Rig::with(&store, Valir::builder().namespace("default")).await;
    assert_eq!(consumer.run_in_order().await, [7]);
}
