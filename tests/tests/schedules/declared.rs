//! Schedules that `#[job]` declares.

use valir::{Error, JobContext, Missed, Timing, Valir, job};
use valir_tests::{Server, Store, eventually, on_both_backends};

use crate::clock::{Clock, HOUR, OFTEN, Runs, Tenant, ringing};

#[job(queue = "pulse", every = "20ms", missed = "all")]
async fn pulse(runs: &Runs, job: &JobContext) {
    runs.note("pulse", job).await;
}

#[job(queue = "nightly", cron = "0 3 * * *", timezone = "Europe/Paris", missed = "skip")]
struct Nightly;

#[job(handles = Nightly)]
async fn tidy() {}

#[job(queue = "needy", every = "1h")]
async fn needy(_tenant: &Tenant) {}

on_both_backends!(
    workers_share_a_declared_schedule_and_give_it_no_context,
    a_start_neither_resets_it_nor_stores_those_of_other_queues,
    calls_cannot_replace_or_remove_it,
    a_handler_that_needs_a_context_stops_the_worker_at_start,
);

async fn workers_share_a_declared_schedule_and_give_it_no_context(store: &Store) {
    let clock = Clock::new(store).await;
    for tenant in 0..3 {
        Tenant(tenant).scope(clock.serve("pulse")).await;
    }
    for pair in clock.runs.reach(10).await.windows(2) {
        assert_eq!((pair[1].tick, pair[0].tenant), (pair[0].tick + OFTEN, None));
    }
}

async fn a_start_neither_resets_it_nor_stores_those_of_other_queues(store: &Store) {
    let clock = Clock::new(store).await;
    let worker = clock.serve("nightly").await;
    let info = clock.caught_up().await;
    let timing = Timing::Cron { expression: "0 3 * * *".into(), timezone: "Europe/Paris".into() };
    assert_eq!((&*info.name, &info.timing, info.missed), ("nightly", &timing, Missed::Skip));
    assert!(info.is_declared);

    worker.stop().await.unwrap();
    clock.serve("nightly").await;
    clock.start().await;
    assert_eq!(clock.info().await, info);
}

async fn calls_cannot_replace_or_remove_it(store: &Store) {
    let clock = Clock::new(store).await;
    clock.serve("nightly").await;
    let info = clock.caught_up().await;
    let replaced = clock.valir.schedule("nightly").every(HOUR).job(ringing("")).await;
    for error in [replaced.unwrap_err(), clock.valir.unschedule("nightly").await.unwrap_err()] {
        assert!(error.to_string().contains("is declared by `#[job]`"), "{error}");
    }
    assert_eq!(clock.info().await, info);
}

async fn a_handler_that_needs_a_context_stops_the_worker_at_start(store: &Store) {
    let started = store.connect().await.worker().queues(["needy"]).start().await;
    let Err(Error::Startup(problems)) = started else { panic!("{started:?}") };
    assert!(problems[0].contains("declared.rs") && problems[0].contains("Tenant"), "{problems:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_store_it_again_when_redis_restarts_empty() {
    let mut server = Server::with(&[]);
    let clock = Clock { valir: Valir::connect(server.url()).await.unwrap(), runs: Runs::default() };
    clock.serve("pulse").await;
    clock.runs.reach(1).await;
    server.restart();
    let count = clock.runs.all().len();
    eventually("it ticks again", async || clock.runs.all().len() > count + 3).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_next_worker_mends_one_whose_position_was_deleted() {
    let server = Server::with(&[]);
    let clock = Clock { valir: Valir::connect(server.url()).await.unwrap(), runs: Runs::default() };
    let is_planned = async || clock.valir.queue("nightly").stats().await.unwrap().scheduled > 0;
    clock.serve("nightly").await;
    eventually("it has a tick", is_planned).await;
    assert_eq!(server.call::<u8>(&["DEL", "valir:{default:0}:planned"]), 1);
    assert_eq!(clock.valir.schedules(None).await.unwrap(), []);

    clock.serve("nightly").await;
    assert_eq!(clock.valir.schedules(None).await.unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_starts_on_a_full_redis_and_stores_it_once_there_is_room() {
    let server = Server::with(&[]);
    let clock = Clock { valir: Valir::connect(server.url()).await.unwrap(), runs: Runs::default() };
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    clock.serve("pulse").await;
    assert_eq!(clock.valir.schedules(None).await.unwrap(), []);
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    eventually("it ticks", async || !clock.runs.all().is_empty()).await;
}
