//! Debounced and throttled event handlers.

use valir::{JobContext, JobResult, debounce, event, event_handler, throttle};
use valir_tests::{Store, on_both_backends};

use crate::{
    bench::{Bench, Runs, listed},
    keys::Tenant,
};

#[event(topic = "edited", key = doc)]
struct Edited {
    doc: u32,
    revision: u32,
}

#[event_handler(subscription = "index")]
#[debounce("1h")]
async fn index(edit: Edited, runs: &Runs, job: &JobContext) -> JobResult {
    runs.note(format!("index {}.{}", edit.doc, edit.revision), job).await
}

#[throttle("1h", leading)]
#[event_handler(subscription = "preview")]
async fn preview(edit: Edited, runs: &Runs, job: &JobContext) -> JobResult {
    runs.note(format!("preview {}.{}", edit.doc, edit.revision), job).await
}

#[event(topic = "liked", key = post)]
struct Liked {
    post: u32,
    by: u32,
}

#[event_handler(subscription = "digest", backoff = "1h")]
#[debounce("1h", collect = likes)]
async fn digest(likes: Vec<Liked>, runs: &Runs, job: &JobContext) -> JobResult {
    runs.note(listed(likes.iter().map(|like| like.by)), job).await
}

async fn digesting(store: &Store) -> Bench {
    let mut bench = Bench::idle(store).await;
    bench.queue = bench.valir.subscription("liked", "digest");
    bench.start().await;
    bench
}

async fn like(bench: &Bench, post: u32, by: u32) {
    assert_eq!(bench.valir.publish(Liked { post, by }).await.unwrap().subscriptions, 1);
}

on_both_backends!(
    each_subscription_thins_out_events_by_its_own_window,
    a_collecting_handler_gets_every_event_of_a_key_in_order,
    tenants_events_are_collected_apart,
    a_newer_event_joins_a_collecting_handlers_retry,
    a_raw_event_gets_its_subscriptions_window,
    a_handlers_pending_events_are_cancelled_by_its_queues_name,
);

async fn each_subscription_thins_out_events_by_its_own_window(store: &Store) {
    let bench = Bench::idle(store).await;
    for (doc, revision) in [(1, 1), (1, 2), (2, 1), (1, 3)] {
        bench.valir.publish(Edited { doc, revision }).await.unwrap();
    }
    bench.worker().queues(["index@edited", "preview@edited"]).start().await.unwrap();
    bench.runs.reach(2).await;
    assert!(bench.runs.seen().iter().all(|run| run.starts_with("preview")));
    assert_eq!(
        bench.flushed_sorted().await,
        ["index 1.3", "index 2.1", "preview 1.1", "preview 1.3", "preview 2.1"]
    );
}

async fn a_collecting_handler_gets_every_event_of_a_key_in_order(store: &Store) {
    let bench = digesting(store).await;
    for (post, by) in [(1, 30), (2, 40), (1, 10), (1, 20)] {
        like(&bench, post, by).await;
    }
    assert_eq!(bench.flushed_sorted().await, ["[30, 10, 20]", "[40]"]);
}

async fn tenants_events_are_collected_apart(store: &Store) {
    let bench = digesting(store).await;
    for (tenant, by) in [(1, 10), (2, 20), (1, 30)] {
        Tenant(tenant).scope(like(&bench, 1, by)).await;
    }
    assert_eq!(bench.flushed_sorted().await, ["[10, 30]", "[20]"]);
}

async fn a_newer_event_joins_a_collecting_handlers_retry(store: &Store) {
    let bench = digesting(store).await;
    bench.runs.fail_next();
    like(&bench, 1, 10).await;
    bench.valir.pending().flush().await.unwrap();
    like(&bench, 1, 20).await;
    assert_eq!(bench.flushed().await, ["[10]", "[10, 20]"]);
}

async fn a_raw_event_gets_its_subscriptions_window(store: &Store) {
    let bench = digesting(store).await;
    like(&bench, 1, 10).await;
    bench.valir.publish_raw("liked", r#"{"post":1,"by":20}"#).await.unwrap();
    assert!(bench.settled().await.is_empty());
    assert_eq!(bench.flushed().await, ["[10, 20]"]);
}

async fn a_handlers_pending_events_are_cancelled_by_its_queues_name(store: &Store) {
    let bench = digesting(store).await;
    like(&bench, 1, 10).await;
    like(&bench, 2, 20).await;
    let events = bench.valir.pending().cancel_raw(bench.queue.name(), 1).await.unwrap();
    assert_eq!(events, [br#"{"post":1,"by":10}"#]);
    assert_eq!(bench.flushed().await, ["[20]"]);
}
