//! What an earlier build stored must open and run in this one.
//!
//! `VALIR_RECORD_FIXTURE=1 ./test --test stored` writes the fixture again. Once a release has
//! stored a format, its fixture stays as it is.

mod jobs;
mod open;
mod record;
mod snapshot;

use std::fs;

use valir::{Error, Valir};
use valir_tests::soon;

use crate::snapshot::{Snapshot, Stores};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/format-1.json");

fn fixture() -> Snapshot {
    serde_json::from_slice(&fs::read(FIXTURE).unwrap()).unwrap()
}

/// This also keeps the recorder from falling behind the checks.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_this_build_stores_opens_and_runs() {
    let snapshot = soon(record::record()).await;
    soon(open::open_and_run(&snapshot)).await;
    if std::env::var_os("VALIR_RECORD_FIXTURE").is_some() {
        fs::write(FIXTURE, serde_json::to_string_pretty(&snapshot).unwrap() + "\n").unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_fixture_of_format_1_opens_and_runs() {
    soon(open::open_and_run(&fixture())).await;
}

#[tokio::test]
async fn the_fixture_is_refused_untouched_once_it_is_marked_as_newer() {
    let stores = Stores::holding(&fixture()).await;
    stores.redis.call::<()>(&["HSET", "valir:{default:0}:meta", "format", "2"]);
    let lasting = async || stores.snapshot().await.without_ttls();
    let before = lasting().await;

    let valir = Valir::builder().connect_lazy(stores.redis.url()).unwrap();
    let worker = jobs::worker(&valir, jobs::Phase::Opening, &jobs::Log::default());
    let refusals = [
        worker.outbox(stores.database.clone()).start().await.map(drop),
        valir.outbox(&stores.database).relay().await.map(drop),
        valir.queue(jobs::WAITING).purge().await.map(drop),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(Error::NewerFormat { found: 2, known: 1 })), "{refusal:?}");
    }
    assert_eq!(lasting().await, before);
}
