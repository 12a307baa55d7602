//! Which subscriptions get an event, and on which worker.

use std::collections::BTreeSet;

use valir::{JobContext, Valir, event, event_handler};
use valir_tests::{Server, Store, on_both_backends};

use crate::{audience::Audience, stage::Log};

const TOPIC: &str = "order.placed";
const RECEIPTS: &str = "events::send_receipt";
const BOTH: &[&str] = &[RECEIPTS, "stock"];

#[event(topic = "order.placed")]
struct OrderPlaced(u32);

#[event_handler]
async fn send_receipt(order: OrderPlaced, log: &Log) {
    log.note(format!("receipt {}", order.0));
}

#[event_handler(subscription = "stock", blocking)]
fn take_from_stock(order: OrderPlaced, log: &Log) {
    log.note(format!("stock {}", order.0));
}

#[event]
struct Knock(u32);

#[event_handler(subscription = "door")]
async fn answer(knock: Knock, job: &JobContext, log: &Log) {
    log.pause_at(format!("{} {}", knock.0, job.worker_id())).await;
}

on_both_backends!(
    a_publisher_that_links_a_handler_loses_nothing_before_the_first_worker,
    a_subscriber_that_was_down_gets_what_it_missed_in_order,
    each_event_goes_to_one_of_a_subscriptions_workers,
    a_paused_subscription_holds_up_no_other,
    a_publisher_that_links_a_handler_undoes_unsubscribe,
    a_thread_that_is_not_async_can_publish,
);

async fn a_publisher_that_links_a_handler_loses_nothing_before_the_first_worker(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    assert_eq!(audience.valir.publish(OrderPlaced(1)).await.unwrap().subscriptions, 2);
    assert_eq!(audience.publish(2).await, 2);
    assert_eq!(audience.waiting(BOTH).await, [2, 2]);

    audience.serve(BOTH).await;
    assert_eq!(audience.heard(BOTH).await, ["receipt 1", "receipt 2", "stock 1", "stock 2"]);
}

async fn a_subscriber_that_was_down_gets_what_it_missed_in_order(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    audience.serve(&[RECEIPTS]).await.stop().await.unwrap();
    for order in 0..200 {
        audience.valir.publish(OrderPlaced(order)).await.unwrap();
    }
    audience.worker(&[RECEIPTS]).concurrency(1).start().await.unwrap();
    let expected: Vec<_> = (0..200).map(|order| format!("receipt {order}")).collect();
    assert_eq!(audience.finished(&[RECEIPTS]).await, expected);
    assert_eq!(audience.waiting(&["stock"]).await, [200]);
}

async fn each_event_goes_to_one_of_a_subscriptions_workers(store: &Store) {
    let audience = Audience::new(store, "Knock").await;
    let mut expected = BTreeSet::new();
    for knock in 0..3 {
        let worker = audience.worker(&["door"]).concurrency(1).start().await.unwrap();
        audience.valir.publish(Knock(knock)).await.unwrap();
        let line = format!("{knock} {}", worker.id());
        audience.log.seen(&line).await;
        expected.insert(line);
    }
    audience.log.note("go");
    expected.insert("go".into());
    assert_eq!(audience.heard(&["door"]).await, Vec::from_iter(expected));
}

async fn a_paused_subscription_holds_up_no_other(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    audience.queue("stock").pause().await.unwrap();
    audience.serve(BOTH).await;
    audience.publish(1).await;
    assert_eq!(audience.finished(&[RECEIPTS]).await, ["receipt 1"]);

    audience.queue("stock").resume().await.unwrap();
    assert_eq!(audience.finished(BOTH).await, ["receipt 1", "stock 1"]);
}

async fn a_publisher_that_links_a_handler_undoes_unsubscribe(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    audience.publish(1).await;
    assert!(audience.unsubscribe("stock").await);
    assert_eq!(audience.publish(2).await, 2);
    assert_eq!(audience.waiting(BOTH).await, [2, 1]);
}

async fn a_thread_that_is_not_async_can_publish(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    let request = audience.valir.publish(OrderPlaced(1));
    let published = std::thread::spawn(|| request.blocking()).join().unwrap();
    assert_eq!(published.unwrap().subscriptions, 2);
    assert_eq!(audience.waiting(BOTH).await, [1, 1]);
}

#[tokio::test]
async fn namespaces_share_no_subscription() {
    let store = Store::Redis(Server::start());
    let ours = Audience::new(&store, "news").await;
    let theirs = Audience::of(store.connect_with(Valir::builder().namespace("b")).await, "news");
    ours.create(&["reader"]).await;
    assert_eq!((ours.publish(1).await, theirs.publish(2).await), (1, 0));
    assert!(!theirs.unsubscribe("reader").await);
    assert_eq!(ours.waiting(&["reader"]).await, [1]);
}
