//! Stored data that something else deleted or overwrote, or that a later release wrote.

use std::{collections::BTreeMap, fmt::Debug};

use valir::{Error, JobId, Valir};
use valir_tests::{PATIENCE, Server, soon};

use crate::{
    jobs::{Carry, Note},
    scene::{Scene, assert_says, key},
};

const GARBAGE: [&[u8]; 4] = [b"", b"not a record", &[0xff; 64], b"\x01 starts like a record"];

fn stored_form(id: JobId) -> [u8; 16] {
    u128::from_str_radix(&id.to_string(), 16).unwrap().to_be_bytes()
}

fn pack_of(id: JobId) -> [u8; 16] {
    let mut pack = stored_form(id);
    pack[15] = 0xff;
    pack
}

/// `None` deletes it.
fn replace_record(scene: &Scene, entry: [u8; 16], with: Option<&[u8]>) {
    let records = [key("records:").as_bytes(), &entry[2..4]].concat();
    let deleted: u8 = scene.server.query(redis::cmd("HDEL").arg(&records).arg(&entry[..]));
    assert_eq!(deleted, 1, "the stored format has changed");
    if let Some(bytes) = with {
        scene.server.query::<()>(redis::cmd("HSET").arg(&records).arg(&entry[..]).arg(bytes));
    }
}

async fn enqueue_alone(scene: &Scene, n: u64) -> JobId {
    scene.valir.enqueue(Note { n }).await.unwrap().id
}

async fn enqueue_pack(scene: &Scene, numbers: [u64; 3]) -> JobId {
    scene.valir.enqueue_batch(numbers.map(|n| Note { n })).await.unwrap()[0].id
}

async fn assert_all_buried_as_damaged(scene: &Scene, letters: usize) {
    scene.drained().await;
    let dead = scene.queue.dead().await.unwrap();
    assert_eq!(dead.len(), letters);
    for letter in dead {
        assert_says(&letter.error().unwrap(), "something other than Valir changed or deleted it");
        assert!(scene.valir.job(letter.envelope.id).delete().await.unwrap());
    }
}

#[tokio::test]
async fn deleted_records_are_reported_and_skipped() {
    let scene = Scene::new().await;
    replace_record(&scene, stored_form(enqueue_alone(&scene, 100).await), None);
    enqueue_alone(&scene, 0).await;
    replace_record(&scene, pack_of(enqueue_pack(&scene, [101, 102, 103]).await), None);
    enqueue_pack(&scene, [1, 2, 3]).await;

    let worker = scene.worker_process("worker");
    scene.ends_with_runs(0..4).await;
    worker.says("skipped jobs whose records something else deleted").await;
    scene.queue.pause().await.unwrap();
    scene.enqueue_notes(4..9).await;
    assert_eq!(scene.stats().await.ready, 5, "the counts have drifted");
}

#[tokio::test]
async fn overwritten_records_become_dead_letters_and_the_others_run() {
    let scene = Scene::new().await;
    for (n, garbage) in (0..).zip(GARBAGE) {
        replace_record(&scene, stored_form(enqueue_alone(&scene, 100).await), Some(garbage));
        replace_record(&scene, pack_of(enqueue_pack(&scene, [101, 102, 103]).await), Some(garbage));
        enqueue_alone(&scene, n).await;
    }

    scene.worker("worker").await;
    assert_all_buried_as_damaged(&scene, GARBAGE.len() * 4).await;
    scene.ends_with_runs(0..4).await;
}

#[tokio::test]
async fn a_job_whose_large_payload_was_deleted_becomes_a_dead_letter() {
    let scene = Scene::new().await;
    let large = scene.valir.enqueue(Carry { n: 100, cargo: "x".repeat(100_000) }).await.unwrap();
    let body = [key("body:").as_bytes(), &stored_form(large.id)].concat();
    assert_eq!(scene.server.query::<u8>(redis::cmd("DEL").arg(body)), 1);
    enqueue_alone(&scene, 0).await;

    scene.worker("worker").await;
    assert_all_buried_as_damaged(&scene, 1).await;
    scene.ends_with_runs([0]).await;
}

#[tokio::test]
async fn a_record_with_impossible_counts_can_still_be_looked_at() {
    let scene = Scene::new().await;
    let id = enqueue_alone(&scene, 0).await;
    // An extended head without a queue, two times, the counts, and no rules or notes.
    let record = [&[1; 9][..], &[1, 0, 0, 0, 0], &[0; 16], &[0xff; 8], &[0; 8]].concat();
    replace_record(&scene, stored_form(id), Some(&record));
    let details = scene.valir.job(id).details().await.unwrap().unwrap();
    assert_eq!(details.envelope.attempts, u32::MAX);
}

fn contents(server: &Server) -> BTreeMap<Vec<u8>, Option<Vec<u8>>> {
    // Receipts and wake-up markers come and go, and hold no job.
    let lasting = |name: &Vec<u8>| {
        !["lane:", "wake:"].iter().any(|kind| name.starts_with(key(kind).as_bytes()))
    };
    let names = server.call::<Vec<Vec<u8>>>(&["KEYS", "*"]).into_iter().filter(lasting);
    names.map(|name| (name.clone(), server.query(redis::cmd("DUMP").arg(name)))).collect()
}

/// Marks the namespace as a later release would, and returns what it then holds.
fn upgrade(server: &Server) -> BTreeMap<Vec<u8>, Option<Vec<u8>>> {
    server.call::<()>(&["HSET", &key("meta"), "format", "2"]);
    contents(server)
}

#[track_caller]
fn assert_newer<T: Debug>(refused: Result<T, Error>) {
    let error = refused.unwrap_err();
    assert!(matches!(error, Error::NewerFormat { found: 2, known: 1 }), "{error}");
    assert_says(&error, "upgrade Valir");
}

#[tokio::test]
async fn a_newer_format_is_refused_at_connect_and_other_namespaces_are_not() {
    let server = Server::start();
    let before = upgrade(&server);
    assert_newer(Valir::connect(server.url()).await);
    assert_eq!(contents(&server), before);
    Valir::builder().namespace("other").connect(server.url()).await.unwrap();
}

#[tokio::test]
async fn a_connected_client_neither_reads_nor_changes_a_newer_format() {
    let scene = Scene::new().await;
    let job = scene.valir.job(enqueue_alone(&scene, 0).await);
    let before = upgrade(&scene.server);

    assert_newer(job.status().await);
    assert_newer(job.cancel().await);
    assert_newer(scene.queue.stats().await);
    assert_newer(scene.queue.pause().await);
    assert_newer(scene.queue.purge().await);
    assert_newer(scene.queue.dead().await);
    assert_newer(scene.queue.claim("raw", PATIENCE).await);
    assert_newer(scene.witness("worker").worker(&scene.valir).start().await);
    assert_newer(scene.valir.enqueue(Note { n: 1 }).await);
    assert_eq!(contents(&scene.server), before);
}

#[tokio::test]
async fn a_running_worker_stops_at_a_newer_format_and_leaves_it_alone() {
    let scene = Scene::new().await;
    let worker = scene.worker("worker").await;
    scene.occupy("worker", 0..3).await;
    let before = upgrade(&scene.server);

    scene.release("worker");
    assert_newer(soon(worker.stopped()).await);
    assert_eq!(contents(&scene.server), before);
}
