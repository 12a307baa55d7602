//! When events have been handled and subscriptions deleted, Redis is back where it started.

use futures_util::future::join_all;
use valir::{JobContext, JobResult, Valir, event, event_handler};
use valir_tests::{Server, eventually};

use crate::audience::Audience;

const SERVED: &[&str] = &["plain", "keyed", "retried"];
const TASKS: u32 = 100;

#[event(key = n)]
struct Dripped {
    n: u32,
    cargo: String,
}

#[event_handler(subscription = "plain")]
async fn plain(_event: Dripped) {}

#[event_handler(subscription = "keyed", serial)]
async fn keyed(_event: Dripped) {}

#[event_handler(subscription = "retried", backoff = "1ms")]
async fn first_step(_event: Dripped) {}

#[event_handler(subscription = "retried", order = 1)]
async fn second_step(event: Dripped, job: &JobContext) -> JobResult {
    if event.n.is_multiple_of(50) && job.attempt() == 1 { Err("once".into()) } else { Ok(()) }
}

/// Publishes `each` events from every task, each with a key of its own.
async fn round(audience: &Audience, each: u32) {
    audience.create(&["abandoned"]).await;
    let worker = audience.serve(SERVED).await;
    let publish = async |task| {
        for n in task * each..(task + 1) * each {
            let cargo = "x".repeat(if n % 100 == 0 { 9000 } else { 9 });
            audience.valir.publish(Dripped { n, cargo }).await.unwrap();
        }
        audience.valir.publish_raw(format!("unheard-{task}-{each}"), "1").await.unwrap();
    };
    join_all((0..TASKS).map(publish)).await;
    audience.finished(SERVED).await;
    worker.stop().await.unwrap();
    assert_eq!(audience.waiting(&["abandoned"]).await, [u64::from(TASKS * each)]);
    for subscription in SERVED.iter().chain(&["abandoned"]) {
        assert!(audience.unsubscribe(subscription).await);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hundred_thousand_deliveries_leave_redis_at_its_baseline() {
    let server = Server::without_statistics();
    let audience = Audience::of(Valir::connect(server.url()).await.unwrap(), "Dripped");
    let memory = || -> u64 {
        server.call::<redis::InfoDict>(&["INFO", "memory"]).get("used_memory").unwrap()
    };
    round(&audience, 1).await;
    let baseline = memory();
    round(&audience, 250).await;

    let keys = server.call::<Vec<Vec<u8>>>(&["KEYS", "*"]).into_iter();
    let lasting = keys.filter(|key| server.query::<i64>(redis::cmd("PTTL").arg(key)) == -1);
    let lasting: Vec<_> = lasting.map(|key| key.escape_ascii().to_string()).collect();
    assert_eq!(lasting, ["valir:{default:0}:meta"]);
    eventually("the memory is back", async || memory() < baseline + (256 << 10)).await;
}
