//! A publish reaches every subscription or none, whatever happens meanwhile.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::future::join_all;
use valir::{Error, Valir, job};
use valir_tests::{Network, PATIENCE, Proxy, Reply, Server, Store, on_both_backends};

use crate::{
    audience::Audience,
    broadcasts::{self, Ear},
};

const ALL: &[&str] = &["a", "b", "c"];
/// The second is large enough to be stored apart from its job.
const SIZES: [usize; 2] = [10, 20_000];

#[job(queue = "bystanders")]
struct Bystander;

/// Three subscriptions with no worker, and a publisher that reaches them through a proxy.
struct Wire {
    direct: Audience,
    publisher: Audience,
    proxy: Proxy,
    server: Server,
}

impl Wire {
    async fn new(topic: &str, retry_for: Duration) -> Self {
        let server = Server::start();
        let direct = Audience::of(Valir::connect(server.url()).await.unwrap(), topic);
        direct.create(ALL).await;
        let proxy = Proxy::to(&server);
        let publisher = Valir::builder().retry_for(retry_for).connect(proxy.url()).await.unwrap();
        Self { direct, publisher: Audience::of(publisher, topic), proxy, server }
    }

    async fn waiting(&self) -> Vec<u64> {
        self.direct.waiting(ALL).await
    }

    fn large_bodies(&self) -> usize {
        self.server.call::<Vec<Vec<u8>>>(&["KEYS", "*:body:*"]).len()
    }
}

#[tokio::test]
async fn a_publish_that_is_resent_after_a_lost_reply_is_stored_once() {
    let wire = Wire::new("news", PATIENCE).await;
    for size in SIZES {
        wire.proxy.lose(Reply::To("_enqueue"), Network::Healthy);
        assert_eq!(wire.publisher.publish("x".repeat(size)).await, 3);
        wire.proxy.has_lost().await;
    }
    assert_eq!(wire.waiting().await, [2, 2, 2]);
}

#[tokio::test]
async fn a_resend_that_finds_new_subscriptions_is_still_stored_once() {
    let wire = Wire::new("news", PATIENCE).await;
    wire.proxy.lose(Reply::To("_enqueue"), Network::Refusing);
    let meanwhile = async {
        wire.proxy.has_lost().await;
        wire.direct.create(&["late"]).await;
        wire.proxy.set(Network::Healthy);
    };
    assert_eq!(tokio::join!(wire.publisher.publish(1), meanwhile).0, 3);
    assert_eq!(wire.direct.waiting(&["a", "b", "c", "late"]).await, [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_publish_that_gives_up_says_whether_it_may_have_been_stored() {
    let wire = Wire::new("news", Duration::from_millis(200)).await;
    wire.proxy.lose(Reply::To("_enqueue"), Network::Refusing);
    let error = wire.publisher.try_publish(1).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: true, .. }), "{error}");
    assert_eq!(wire.waiting().await, [1, 1, 1]);

    let error = wire.publisher.try_publish(2).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: false, .. }), "{error}");
    assert_eq!(wire.waiting().await, [1, 1, 1]);
}

#[tokio::test]
async fn under_constant_cuts_every_subscription_gets_every_event_once() {
    let wire = &Wire::new("news", PATIENCE).await;
    let publish = async |task: usize| {
        for n in 0..40 {
            if (n + task).is_multiple_of(13) {
                wire.proxy.cut();
            }
            assert_eq!(wire.publisher.publish("x".repeat(SIZES[n % 2])).await, 3);
        }
    };
    join_all((0..8).map(publish)).await;
    assert_eq!(wire.waiting().await, [320, 320, 320]);
    assert_eq!(wire.large_bodies(), 3 * 160);
}

#[tokio::test]
async fn a_subscription_change_that_is_resent_takes_effect_once() {
    let wire = Wire::new("news", PATIENCE).await;
    // Only the call that rewrites the topic names the subscriptions that stay.
    wire.direct.create(&["stays"]).await;
    wire.proxy.lose(Reply::To("stays"), Network::Healthy);
    assert!(wire.publisher.unsubscribe("a").await);
    wire.proxy.has_lost().await;
    assert_eq!(wire.direct.publish(1).await, 3);
}

#[tokio::test]
async fn the_publish_that_fills_redis_reaches_no_subscription() {
    for size in [2000, 200_000] {
        let wire = Wire::new("news", PATIENCE).await;
        wire.server.call::<()>(&["CONFIG", "SET", "maxmemory", "5mb"]);
        let mut stored = 0;
        let error = loop {
            match wire.publisher.try_publish("x".repeat(size)).await {
                Ok(_) => stored += 1,
                Err(error) => break error,
            }
        };
        assert!(matches!(error, Error::OutOfMemory) && stored > 0, "after {stored}: {error}");
        assert_eq!(wire.waiting().await, [stored; 3]);
        assert_eq!(wire.large_bodies() as u64, if size > 2000 { 3 * stored } else { 0 });

        wire.direct.listen(ALL).await;
        assert_eq!(wire.direct.finished(ALL).await.len() as u64, 3 * stored);
        assert_eq!(wire.publisher.publish(1).await, 3);
    }
}

#[tokio::test]
async fn an_event_that_redis_refuses_is_not_broadcast_either() {
    let wire = Wire::new(broadcasts::TOPIC, PATIENCE).await;
    let (ear, _) = Ear::on(&wire.direct.valir, &[]).await;
    wire.server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert!(matches!(wire.publisher.try_publish(1).await, Err(Error::OutOfMemory)));
    wire.server.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    wire.publisher.publish(2).await;
    valir_tests::soon(ear.0.seen("2")).await;
    assert_eq!(ear.0.lines(), ["2"]);
}

#[tokio::test]
async fn a_publisher_sees_at_once_what_another_process_changed() {
    let wire = Wire::new("news", PATIENCE).await;
    let large = "x".repeat(SIZES[1]);
    assert_eq!(wire.publisher.publish(&large).await, 3);
    wire.direct.unsubscribe("a").await;
    assert_eq!(wire.publisher.publish(&large).await, 2);
    wire.direct.create(&["a"]).await;
    assert_eq!(wire.publisher.publish(&large).await, 3);
    assert_eq!(wire.waiting().await, [1, 3, 3]);
    assert_eq!(wire.large_bodies(), 7);
}

on_both_backends!(
    while_subscriptions_come_and_go_each_event_reaches_those_of_one_moment,
    subscriptions_that_are_made_at_once_are_all_kept,
);

async fn while_subscriptions_come_and_go_each_event_reaches_those_of_one_moment(store: &Store) {
    let audience = &Audience::new(store, "news").await;
    let names: Vec<_> = (0..12).map(|n| format!("{n:02}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let (churn, done) = (Audience::of(audience.valir.clone(), "other"), std::sync::OnceLock::new());
    let change = async {
        for name in &names {
            audience.listen(&[name]).await;
            churn.create(&["brief"]).await;
            churn.unsubscribe("brief").await;
        }
        done.set(()).unwrap();
    };
    let publish = async |task| {
        let mut reached = Vec::new();
        while done.get().is_none() {
            let event = format!("{task}-{}", reached.len());
            reached.push((event.clone(), audience.publish(event).await));
            audience.valir.enqueue(Bystander).await.unwrap();
            tokio::task::yield_now().await;
        }
        reached
    };
    let reached = tokio::join!(change, join_all((0..8).map(publish))).1.concat();

    let (lines, mut heard) = (audience.heard(&names).await, BTreeMap::<_, Vec<_>>::new());
    for (name, event) in lines.iter().filter_map(|line| line.split_once(' ')) {
        heard.entry(event).or_default().push(name);
    }
    for (event, count) in &reached {
        assert_eq!(heard.remove(&**event).unwrap_or_default(), names[..*count], "{event}");
    }
    assert!(reached.iter().map(|(_, count)| count).collect::<BTreeSet<_>>().len() > 1);
    assert_eq!(audience.valir.queue("bystanders").len().await.unwrap(), reached.len() as u64);
}

async fn subscriptions_that_are_made_at_once_are_all_kept(store: &Store) {
    let audience = &Audience::new(store, "news").await;
    let worker = audience.listen(&[]).await;
    let subscribe = async |n: u32| worker.subscribe("news", &n.to_string(), |_| async {}).await;
    join_all((0..40).map(subscribe)).await.into_iter().for_each(Result::unwrap);
    assert_eq!(audience.publish(1).await, 40);
}
