//! A `serial` subscription takes the events of each key one at a time.

use valir::{JobContext, JobResult, event, event_handler};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{
    audience::Audience,
    stage::{Log, Tenant, User, assert_mentions},
};

#[event(key = account)]
struct Booked {
    account: u32,
    n: u32,
}

/// The event numbered 0 stands still, and then fails once.
#[event_handler(subscription = "books", serial, backoff = "20ms")]
async fn book(event: Booked, job: &JobContext, log: &Log) -> JobResult {
    if event.n == 0 && job.attempt() == 1 {
        log.pause_at("stuck").await;
        return Err("once".into());
    }
    log.note(event.n);
    Ok(())
}

#[event_handler(subscription = "unordered")]
async fn count(_event: Booked) {}

#[event(key = door)]
struct Opened {
    door: u32,
}

#[event(key = door)]
struct Closed {
    door: u32,
}

#[event_handler(subscription = "doors", serial(name = "door"))]
async fn opened(event: Opened, log: &Log) {
    log.pause_at(format!("opened {}", event.door)).await;
}

#[event_handler(subscription = "doors", serial(name = "door"))]
async fn closed(event: Closed, log: &Log) {
    log.note(format!("closed {}", event.door));
}

on_both_backends!(
    a_failing_event_holds_up_its_own_key_in_its_own_subscription,
    raw_events_get_their_key_from_the_worker,
    each_tenant_has_its_own_line,
    a_named_line_orders_events_across_topics,
    an_undecided_context_fails_the_publish_for_every_subscription,
);

/// Events 0 to 2 of one account, and 3 of another, have been published.
async fn only_the_stuck_account_waits(audience: &Audience) {
    audience.serve(&["books", "unordered"]).await;
    audience.log.seen("stuck").await;
    audience.log.seen("3").await;
    audience.finished(&["unordered"]).await;
    assert_eq!(audience.stats("books").await.held, 2);

    audience.log.note("go");
    assert_eq!(audience.finished(&["books"]).await[2..], ["go", "0", "1", "2"]);
}

async fn a_failing_event_holds_up_its_own_key_in_its_own_subscription(store: &Store) {
    let audience = Audience::new(store, "Booked").await;
    for n in 0..4 {
        audience.valir.publish(Booked { account: n / 3, n }).await.unwrap();
    }
    only_the_stuck_account_waits(&audience).await;
}

async fn raw_events_get_their_key_from_the_worker(store: &Store) {
    let audience = Audience::new(store, "Booked").await;
    for n in 0..4 {
        audience.publish(format!(r#"{{"account":{},"n":{n}}}"#, n / 3)).await;
    }
    only_the_stuck_account_waits(&audience).await;
}

async fn each_tenant_has_its_own_line(store: &Store) {
    let audience = Audience::new(store, "Booked").await;
    for n in 0..4 {
        audience.valir.publish(Booked { account: 7, n }).context(Tenant(n / 3)).await.unwrap();
    }
    only_the_stuck_account_waits(&audience).await;
}

async fn a_named_line_orders_events_across_topics(store: &Store) {
    let audience = Audience::new(store, "Closed").await;
    audience.serve(&["doors"]).await;
    audience.valir.publish(Opened { door: 1 }).await.unwrap();
    audience.log.seen("opened 1").await;
    for door in [1, 2] {
        audience.valir.publish(Closed { door }).await.unwrap();
    }
    audience.log.seen("closed 2").await;
    eventually("one is held", async || audience.stats("doors").await.held == 1).await;

    audience.log.note("go");
    assert_eq!(audience.finished(&["doors"]).await, ["opened 1", "closed 2", "go", "closed 1"]);
}

async fn an_undecided_context_fails_the_publish_for_every_subscription(store: &Store) {
    let audience = Audience::new(store, "Booked").await;
    let request = audience.valir.publish(Booked { account: 1, n: 1 }).context(User("ada".into()));
    assert_mentions(&request.await.unwrap_err(), &["User", "isolate", "shared"]);
    assert_eq!(audience.waiting(&["books", "unordered"]).await, [0, 0]);
}
