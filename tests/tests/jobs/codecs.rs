//! A user's own format, and a fleet that changes format while jobs wait.

use serde::{Serialize, de::DeserializeSeed};
use valir::{BoxError, Codec, Json, Valir};
use valir_tests::{Server, Store, on_both_backends};

use crate::{
    probe::Note,
    rig::{Rig, assert_says, dead_letter, details},
};

on_both_backends!(a_users_codec_writes_and_reads_payloads, its_decode_errors_name_the_field);

/// JSON with every bit flipped, which is neither JSON nor UTF-8.
struct Inverted;

fn invert(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| !byte).collect()
}

impl Codec for Inverted {
    fn name(&self) -> &'static str {
        "inverted"
    }

    fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError> {
        Ok(invert(&Json.encode(value)?))
    }

    fn decode<S, T>(&self, bytes: &[u8], seed: S) -> Result<T, BoxError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Json.decode(&invert(bytes), seed)
    }
}

async fn a_users_codec_writes_and_reads_payloads(store: &Store) {
    let rig = Rig::with(store, Valir::builder().codec(Inverted)).await;
    let job = rig.put(Note { n: 7 }).await;
    assert_eq!(details(&job).await.envelope.payload, invert(br#"{"n":7}"#));
    assert_eq!(rig.run_in_order().await, [7]);
}

async fn its_decode_errors_name_the_field(store: &Store) {
    let rig = Rig::with(store, Valir::builder().codec(Inverted)).await;
    rig.start().await;
    let request = rig.queue.enqueue_raw("note", invert(br#"{"n":true}"#)).max_attempts(1);
    assert_says(dead_letter(&rig.send(request).await).await.error().unwrap(), &["`n`", "u32"]);
}

#[tokio::test]
async fn a_fleet_changes_codec_while_jobs_wait() {
    let store = Store::Redis(Server::start());
    let before = Rig::with(&store, Valir::builder().also_read(Inverted)).await;
    let after = Rig::with(&store, Valir::builder().codec(Inverted)).await;
    for consumer in [&before, &after] {
        let old = before.put(Note { n: 0 }).await;
        assert_eq!(details(&old).await.envelope.payload, br#"{"n":0}"#);
        after.put(Note { n: 1 }).await;
        assert_eq!(consumer.run_in_order().await, [0, 1]);
    }
}

#[tokio::test]
async fn a_worker_that_lacks_the_codec_says_so_and_leaves_the_job_to_a_retry() {
    let store = Store::Redis(Server::start());
    let new = Rig::with(&store, Valir::builder().codec(Inverted)).await;
    let job = new.put(Note { n: 7 }).await;

    assert!(Rig::on(&store).await.run_in_order().await.is_empty());
    assert_says(details(&job).await.error().unwrap(), &["codec", "inverted"]);
    job.retry().await.unwrap();
    assert_eq!(new.run_in_order().await, [7]);
}
