//! What is wrong with a worker or a client is said before any job is touched.

use std::time::Duration;

use valir::{Error, Valir, WorkerBuilder, job};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::Note,
    rig::{Rig, assert_says},
};

on_both_backends!(a_worker_that_cannot_start_claims_nothing);

struct Database;

trait Clock: Send + Sync {}

const NEEDY_LINE: u32 = line!() + 1;
#[job(queue = "needy")]
async fn needy(_database: &Database, _clock: &dyn Clock) {}

async fn problems(worker: WorkerBuilder) -> Vec<String> {
    match worker.start().await {
        Err(Error::Startup(problems)) => problems,
        other => panic!("expected start-up problems, and got {other:?}"),
    }
}

fn worker() -> WorkerBuilder {
    Rig::over(Valir::in_memory()).worker()
}

fn at(line: u32) -> String {
    format!("{}:{line}", file!())
}

#[tokio::test]
async fn all_missing_state_is_listed_with_its_place_and_the_remedy() {
    let problems = problems(worker().queues(["needy"])).await;
    assert_eq!(problems.len(), 2, "{problems:?}");
    assert_says(&problems[0], &[&at(NEEDY_LINE), "`needy`", "Database", ".state("]);
    assert_says(&problems[1], &[&at(NEEDY_LINE), "Clock", ".shared_state::<dyn "]);
}

#[tokio::test]
async fn by_default_a_worker_serves_every_queue_that_a_job_names() {
    let problems = problems(Valir::in_memory().worker()).await.join("\n");
    assert_says(&problems, &["`needy`", "`note`", "`write_letter`"]);
}

#[tokio::test]
async fn state_that_is_given_twice_is_refused_with_both_places() {
    let (once, first) = (worker().state(Database), line!());
    let (twice, second) = (once.state(Database), line!());
    assert_says(&problems(twice).await[0], &["Database", &at(first), &at(second)]);
}

#[tokio::test]
async fn a_name_or_an_alias_that_has_two_handlers_is_refused() {
    for (name, owner) in [("note", "probe.rs"), ("bill", "attribute.rs")] {
        let (worker, line) = (worker().handle_raw(name, |_, _| async {}), line!());
        assert_says(&problems(worker).await[0], &[name, owner, &at(line)]);
    }
}

#[tokio::test]
async fn senseless_worker_settings_are_listed_together() {
    let worker = worker().queues(["default", ""]).concurrency(0).blocking_concurrency(0);
    let worker = worker.queue_concurrency("default", 0).queue_concurrency("defualt", 1);
    let problems = problems(worker).await;

    assert_eq!(problems.len(), 5, "{problems:?}");
    let named = ["empty", "`concurrency`", "`blocking_concurrency`", "\"default\"", "\"defualt\""];
    assert_says(&Error::Startup(problems), &named);
}

#[test]
fn senseless_client_settings_are_refused() {
    for (builder, setting) in [
        (Valir::builder().namespace(""), "namespace"),
        (Valir::builder().namespace("n".repeat(257)), "256"),
        (Valir::builder().lease(Duration::from_millis(1)), "lease"),
        (Valir::builder().idempotency_window(Duration::ZERO), "idempotency_window"),
    ] {
        assert_says(&builder.connect_lazy("memory://").unwrap_err(), &[setting]);
    }
}

async fn a_worker_that_cannot_start_claims_nothing(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put(Note { n: 0 }).await;
    problems(rig.worker().queues(["default", "needy"])).await;
    assert_eq!((rig.counts().await, rig.probe.numbers()), ([1, 0, 0, 0], vec![]));
}

#[tokio::test]
async fn workers_of_one_name_get_different_ids() {
    let start = async || worker().name("mail").start().await.unwrap();
    let (first, second) = (start().await, start().await);
    assert!(first.id().starts_with("mail") && second.id().starts_with("mail"));
    assert_ne!(first.id(), second.id());
}
