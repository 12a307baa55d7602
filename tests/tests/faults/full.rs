//! A Redis at its `maxmemory`: enqueueing fails clearly, and workers still drain it.

use valir::Error;
use valir_tests::{Server, soon};

use crate::{
    jobs::{Carry, Fail, Hold, Note, Step},
    scene::{Scene, assert_says, key, used_memory},
};

const ROOM: u64 = 6 << 20;

/// Allows `room` bytes more than are in use.
fn limit(server: &Server, room: u64) {
    server.call::<()>(&["CONFIG", "SET", "maxmemory", &(used_memory(server) + room).to_string()]);
}

/// Enqueues a batch that cannot fit, and returns how many of its jobs are stored.
async fn overfill(scene: &Scene, bytes: usize) -> u64 {
    limit(&scene.server, ROOM);
    let jobs = (0..2 * ROOM / bytes as u64).map(|n| Carry { n, cargo: "x".repeat(bytes) });
    let error = scene.valir.enqueue_batch(jobs).await.unwrap_err();
    let Error::Batch { stored, cause } = &error else { panic!("{error}") };
    assert!(matches!(**cause, Error::OutOfMemory), "{cause}");
    let stored = stored.iter().flatten().count() as u64;
    assert!(stored > 0);
    stored
}

#[tokio::test]
async fn a_batch_that_fills_redis_says_which_jobs_are_stored_and_workers_make_room() {
    let scene = Scene::new().await;
    let stored = overfill(&scene, 2000).await;
    assert_eq!(scene.stats().await.ready, stored);

    scene.worker("worker").await;
    scene.ends_with_runs(0..stored).await;
    scene.valir.enqueue(Note { n: stored }).await.unwrap();
    scene.ends_with_runs(0..=stored).await;
}

#[tokio::test]
async fn large_payloads_that_were_refused_do_not_keep_redis_full() {
    let scene = Scene::new().await;
    let stored = overfill(&scene, 20_000).await;
    let bodies: Vec<Vec<u8>> = scene.server.call(&["KEYS", &key("body:*")]);
    assert_eq!(bodies.len() as u64, stored);
}

#[tokio::test]
async fn in_a_full_redis_enqueue_fails_and_everything_else_works() {
    let scene = Scene::new().await;
    let tracked = scene.valir.enqueue(Hold { n: 0 }).track().await.unwrap();
    let unwanted = scene.valir.enqueue(Note { n: 100 }).await.unwrap();
    scene.valir.enqueue(Fail { n: 1 }).await.unwrap();
    scene.server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    // A full Redis refuses to load functions.
    scene.server.call::<()>(&["FUNCTION", "FLUSH"]);

    for cargo in [String::new(), "x".repeat(100_000)] {
        let error = scene.valir.enqueue(Carry { n: 101, cargo }).await.unwrap_err();
        assert!(matches!(error, Error::OutOfMemory), "{error}");
        assert_says(&error, "nothing was stored");
    }
    assert!(scene.valir.job(unwanted.id).cancel().await.unwrap());

    let mut doomed = scene.worker_process("doomed");
    scene.sees(Step::Started, "doomed", 0..1).await;
    doomed.kill();
    scene.release("heir");
    scene.worker("heir").await;
    assert_eq!(soon(tracked.result()).await.unwrap(), "heir");
    assert_eq!(scene.drained().await, 1);
    assert_eq!(scene.queue.dead().await.unwrap()[0].errors.len(), 3);
}
