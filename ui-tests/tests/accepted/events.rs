//! `#[event]` and `#[event_handler]`, judged by what the handlers are given.

use std::{collections::VecDeque, time::Duration};

use tokio::time::sleep;
use valir::{Event, JobContext, Valir, debounce, event, event_handler, throttle};

use crate::{Log, drain, json, start};

#[event(topic = "order.placed")]
#[derive(Debug, Clone)]
struct OrderPlaced {
    #[serde(rename = "id")]
    order: u8,
}

#[event_handler]
async fn own(OrderPlaced { order }: OrderPlaced, job: &JobContext, log: &Log) {
    log.note(format!("{order} {}", job.name()));
}

#[event]
enum Invoice {
    Issued,
    Paid(u8),
}

#[event_handler(subscription = "billing", order = 2, blocking)]
fn archive(log: &Log, _event: Invoice) {
    log.note("archived");
}

#[event_handler(subscription = "billing", alias = "accounts", order = -1, name = "first")]
async fn book(event: Invoice, log: &Log) -> anyhow::Result<&'static Log> {
    static UNUSED: Log = Log(std::sync::Mutex::new(Vec::new()));
    log.note(json(&event));
    Ok(&UNUSED)
}

#[event]
struct Refused;

#[event_handler(max_attempts = 2, backoff = "1s", max_backoff = "2s", timeout = "5s")]
async fn stall(_event: Refused, log: &Log) {
    log.note("tried");
    std::future::pending::<()>().await;
}

#[event(key = document)]
struct Edited {
    document: u8,
    text: char,
}

#[event_handler]
#[debounce("1s")]
async fn latest(event: Edited, log: &Log) {
    log.note(format!("latest {}", event.text));
}

#[throttle("1s", collect = edits)]
#[event_handler]
async fn digest(edits: VecDeque<Edited>, #[cfg(true)] log: &Log) {
    log.note(format!("digest {}", edits.iter().map(|edit| edit.text).collect::<String>()));
}

#[event(key = self.0)]
struct Slept(u8, u64);

#[event_handler(serial)]
async fn in_turn(event: Slept, log: &Log) {
    sleep(Duration::from_secs(event.1)).await;
    log.note(event.1.to_string());
}

#[event]
struct Flushed;

#[event_handler(broadcast, timeout = "1s")]
async fn everywhere(_event: Flushed, log: &Log) {
    log.note("heard");
}

async fn deliver<E: Event>(events: impl IntoIterator<Item = E>) -> Vec<String> {
    let valir = Valir::in_memory();
    for event in events {
        valir.publish(event).await.unwrap();
    }
    drain(&valir).await
}

#[test]
fn the_default_topic_is_the_types_name() {
    assert_eq!([OrderPlaced::SPEC.topic, Invoice::SPEC.topic], ["order.placed", "Invoice"]);
}

#[test]
fn an_event_is_stored_as_serde_is_told_to() {
    assert_eq!([json(&OrderPlaced { order: 1 }), json(&Refused)], [r#"{"id":1}"#, "{}"]);
}

#[tokio::test]
async fn a_subscription_is_named_after_the_crate_and_the_function() {
    assert_eq!(deliver([OrderPlaced { order: 7 }]).await, ["7 accepted::own@order.placed"]);
}

#[tokio::test]
async fn handlers_that_share_a_subscription_run_in_order() {
    assert_eq!(deliver([Invoice::Paid(3)]).await, [r#"{"Paid":3}"#, "archived"]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_takes_the_retries_and_the_timeout_of_a_job() {
    let valir = Valir::in_memory();
    let (worker, log) = start(&valir).await;
    valir.publish(Refused).await.unwrap();
    sleep(Duration::from_mins(5)).await;
    assert_eq!(*log.0.lock().unwrap(), ["tried"; 2]);
    worker.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_handlers_window_uses_the_events_key() {
    let edits = [(1, 'a'), (2, 'b'), (1, 'c')].map(|(document, text)| Edited { document, text });
    let mut runs = deliver(edits).await;
    runs.sort();
    assert_eq!(runs, ["digest ac", "digest b", "latest b", "latest c"]);
}

#[tokio::test(start_paused = true)]
async fn a_serial_handler_has_a_line_for_each_key() {
    assert_eq!(deliver([Slept(1, 3), Slept(1, 1), Slept(2, 2)]).await, ["2", "3", "1"]);
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_reaches_each_worker() {
    let valir = Valir::in_memory();
    let workers = [start(&valir).await, start(&valir).await];
    assert_eq!(valir.publish(Flushed).await.unwrap().subscriptions, 0);
    sleep(Duration::from_secs(1)).await;
    for (worker, log) in workers {
        assert_eq!(*log.0.lock().unwrap(), ["heard"]);
        worker.stop().await.unwrap();
    }
}
