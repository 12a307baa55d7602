//! A `broadcast` handler runs on every running worker, and nothing is stored for it.

use std::time::Duration;

use tokio::time::sleep;
use valir::{JobResult, Valir, Worker, event, event_handler};
use valir_tests::{Network, Proxy, Reply, Server, Store, eventually, on_both_backends, soon};

use crate::{
    audience::Audience,
    stage::{Log, Tenant},
};

pub const TOPIC: &str = "Changed";

#[event]
struct Changed(u32);

/// Only the workers that have one hear this topic.
#[derive(Clone, Default)]
pub struct Ear(pub Log);

#[event_handler(broadcast, timeout = "200ms")]
async fn forget(Changed(n): Changed, tenant: Option<&Tenant>, ear: &Ear) -> JobResult {
    ear.0.note(tenant.map_or(n.to_string(), |tenant| format!("{n} for {}", tenant.0)));
    match n {
        FAILS => Err("it failed".into()),
        PANICS => panic!("it panicked"),
        HANGS => std::future::pending().await,
        _ => Ok(()),
    }
}

const FAILS: u32 = 1001;
const PANICS: u32 = 1002;
const HANGS: u32 = 1003;

impl Ear {
    pub async fn on(valir: &Valir, queues: &[&str]) -> (Self, Worker) {
        let (ear, worker) = (Self::default(), valir.worker().queues(queues.iter().copied()));
        (ear.clone(), worker.state(ear).start().await.unwrap())
    }

    async fn up_to(&self, last: &str) -> Vec<String> {
        soon(self.0.seen(last)).await;
        self.0.lines()
    }
}

on_both_backends!(
    every_running_worker_hears_every_event_in_order,
    a_worker_misses_what_is_published_while_it_is_not_running,
    a_failure_is_not_retried_and_holds_up_no_later_event,
    a_topic_can_have_broadcasts_and_subscriptions_with_the_same_context,
);

async fn every_running_worker_hears_every_event_in_order(store: &Store) {
    let valir = store.connect().await;
    let ears = [Ear::on(&valir, &[]).await.0, Ear::on(&valir, &["unrelated"]).await.0];
    for n in 0..200 {
        assert_eq!(valir.publish(Changed(n)).await.unwrap().subscriptions, 0);
    }
    for ear in ears {
        assert_eq!(ear.up_to("199").await, (0..200).map(|n| n.to_string()).collect::<Vec<_>>());
    }
}

async fn a_worker_misses_what_is_published_while_it_is_not_running(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    let (first, worker) = Ear::on(&audience.valir, &[]).await;
    audience.publish(1).await;
    first.up_to("1").await;
    worker.stop().await.unwrap();
    audience.publish(2).await;
    assert_eq!(audience.waiting(&["events::forget"]).await, [0]);

    let (second, _) = Ear::on(&audience.valir, &[]).await;
    audience.publish(3).await;
    assert_eq!(second.up_to("3").await, ["3"]);
    assert_eq!(first.0.lines(), ["1"]);
}

async fn a_failure_is_not_retried_and_holds_up_no_later_event(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    let (ear, _) = Ear::on(&audience.valir, &[]).await;
    audience.publish("not a number").await;
    for n in [FAILS, PANICS, HANGS, 1] {
        audience.publish(n).await;
    }
    assert_eq!(ear.up_to("1").await, ["1001", "1002", "1003", "1"]);
    assert_eq!(audience.stats("events::forget").await, valir::QueueStats::default());
}

async fn a_topic_can_have_broadcasts_and_subscriptions_with_the_same_context(store: &Store) {
    let audience = Audience::new(store, TOPIC).await;
    audience.listen(&["audit"]).await;
    let (ear, _) = Ear::on(&audience.valir, &[]).await;
    assert_eq!(Tenant(7).scope(audience.publish(1)).await, 1);
    audience.publish(2).await;
    assert_eq!(ear.up_to("2").await, ["1 for 7", "2"]);
    assert_eq!(audience.heard(&["audit"]).await, ["audit 1", "audit 2"]);
}

#[tokio::test]
async fn other_namespaces_and_databases_hear_nothing() {
    let server = Server::with(&[]);
    let ours = Valir::connect(server.url()).await.unwrap();
    let (ear, _) = Ear::on(&ours, &[]).await;
    for theirs in [
        Valir::builder().namespace("other").connect(server.url()).await,
        Valir::connect(server.url() + "/1").await,
    ] {
        theirs.unwrap().publish(Changed(1)).await.unwrap();
    }
    ours.publish(Changed(2)).await.unwrap();
    assert_eq!(ear.up_to("2").await, ["2"]);
}

#[tokio::test]
async fn a_broadcast_that_is_resent_after_a_lost_reply_is_heard_once() {
    let server = Server::start();
    let (ear, _) = Ear::on(&Valir::connect(server.url()).await.unwrap(), &[]).await;
    let proxy = Proxy::to(&server);
    let publisher = Valir::connect(proxy.url()).await.unwrap();
    proxy.lose(Reply::To("_broadcast"), Network::Healthy);
    publisher.publish(Changed(1)).await.unwrap();
    proxy.has_lost().await;
    publisher.publish(Changed(2)).await.unwrap();
    assert_eq!(ear.up_to("2").await, ["1", "2"]);
}

#[tokio::test]
async fn a_worker_hears_again_once_its_connection_is_back() {
    let server = Server::start();
    let (proxy, publisher) = (Proxy::to(&server), Valir::connect(server.url()).await.unwrap());
    let (ear, _) = Ear::on(&Valir::connect(proxy.url()).await.unwrap(), &[]).await;
    proxy.set(Network::Refusing);
    publisher.publish(Changed(1)).await.unwrap();
    proxy.set(Network::Healthy);
    eventually("it hears again", async || {
        publisher.publish(Changed(2)).await.unwrap();
        sleep(Duration::from_millis(50)).await;
        !ear.0.lines().is_empty()
    })
    .await;
    assert_eq!(ear.0.lines()[0], "2");
}
