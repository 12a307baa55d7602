//! What becomes of subscriptions when Redis restarts.

use valir::Valir;
use valir_tests::{Network, Proxy, Server, eventually};

use crate::{
    audience::Audience,
    broadcasts::{self, Ear},
};

async fn audience_at(url: String, topic: &str) -> Audience {
    Audience::of(Valir::connect(url).await.unwrap(), topic)
}

#[tokio::test]
async fn subscriptions_and_their_events_survive_a_restart_from_the_append_only_file() {
    let mut server = Server::with(&["--appendonly", "yes", "--appendfsync", "always"]);
    let (audience, both) = (audience_at(server.url(), "news").await, &["down", "up"]);
    audience.create(&["down"]).await;
    audience.listen(&["up"]).await;
    audience.publish(1).await;
    audience.finished(&["up"]).await;

    server.restart();
    assert_eq!(audience.publish(2).await, 2);
    audience.listen(&["down"]).await;
    assert_eq!(audience.heard(both).await, ["down 1", "down 2", "up 1", "up 2"]);
}

#[tokio::test]
async fn after_a_restart_that_kept_nothing_each_worker_subscribes_again() {
    let mut server = Server::start();
    let proxy = Proxy::to(&server);
    let (quick, slow) =
        (audience_at(server.url(), "news").await, audience_at(proxy.url(), "news").await);
    quick.listen(&["quick"]).await;
    slow.listen(&["slow"]).await;
    assert_eq!(quick.publish(0).await, 2);

    proxy.set(Network::Refusing);
    server.restart();
    eventually("the first is back", async || quick.publish(1).await == 1).await;
    proxy.set(Network::Healthy);
    eventually("the second is back", async || quick.publish(2).await == 2).await;
    eventually("it has the event", async || slow.log.lines().contains(&"slow 2".into())).await;
}

#[tokio::test]
async fn after_a_flush_that_cuts_no_connection_a_worker_subscribes_again() {
    let server = Server::start();
    let service = audience_at(server.url(), "news").await;
    service.listen(&["flushed"]).await;
    let listens = async || server.call::<Vec<String>>(&["PUBSUB", "CHANNELS"]).len() == 1;
    eventually("it has made its connections", listens).await;
    service.publish(0).await;
    service.finished(&["flushed"]).await;

    server.call::<()>(&["FLUSHALL"]);
    eventually("it is back", async || service.publish(1).await == 1).await;
}

#[tokio::test]
async fn after_a_restart_from_an_older_snapshot_a_worker_subscribes_again() {
    let mut server = Server::start();
    let service = audience_at(server.url(), "news").await;
    service.listen(&["old"]).await;
    server.call::<()>(&["SAVE"]);
    service.listen(&["new"]).await;

    server.restart();
    let publisher = audience_at(server.url(), "news").await;
    eventually("the newer one is back", async || publisher.publish(1).await == 2).await;
    eventually("it has the event", async || service.log.lines().contains(&"new 1".into())).await;
}

#[tokio::test]
async fn a_restart_that_kept_everything_does_not_undo_an_unsubscribe() {
    let mut server = Server::start();
    let audience = audience_at(server.url(), "news").await;
    audience.listen(&["gone", "kept"]).await;
    assert!(audience.unsubscribe("gone").await);
    server.call::<()>(&["SAVE"]);

    server.restart();
    // Reading a topic is the only `HGET` of an idle worker.
    let stats = || server.call::<String>(&["INFO", "commandstats"]);
    eventually("the worker has looked", async || stats().contains("cmdstat_hget:")).await;
    assert_eq!(audience.publish(1).await, 1);
    assert_eq!(audience.finished(&["kept"]).await, ["kept 1"]);
    assert_eq!(audience.publish(2).await, 1);
}

#[tokio::test]
async fn after_a_restart_that_kept_nothing_a_publisher_makes_the_subscriptions_that_it_links() {
    let mut server = Server::start();
    let audience = audience_at(server.url(), "order.placed").await;
    audience.publish(1).await;
    server.restart();
    assert_eq!(audience.publish(2).await, 2);
    assert_eq!(audience.waiting(&["stock"]).await, [1]);
}

#[tokio::test]
async fn after_a_restart_that_kept_nothing_a_worker_without_queues_asks_for_broadcasts_again() {
    let mut server = Server::start();
    let audience = audience_at(server.url(), broadcasts::TOPIC).await;
    Ear::on(&audience.valir, &[]).await;
    server.restart();
    // This program links the handler, so a publish would hide the worker's silence.
    let is_back = async || !server.call::<Vec<String>>(&["KEYS", "*:topics"]).is_empty();
    eventually("the topic is known again", is_back).await;
}
