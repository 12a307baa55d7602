//! Several instances of a cache, and what they do when Redis or the network fails.

use std::pin::pin;

use futures_util::{future::join_all, poll};
use valir::{Cache, Error, Valir};
use valir_tests::{Network, Proxy, Reply, Server, Store, eventually, on_both_backends};

use crate::scene::{assert_refused, connect, keys, ms, open, two_clients};

on_both_backends!(every_kind_of_change_reaches_other_instances, racing_instances_end_up_agreeing);

async fn comes_to(cache: &Cache<i64>, key: &str, value: Option<i64>) {
    eventually("the change arrives", async || cache.get(key).await.unwrap() == value).await;
}

/// Returns once the value is in the local layer, which must have been empty.
async fn keeps(cache: &Cache<i64>, key: &str, value: i64) {
    let is_kept = async || cache.get(key).await.unwrap() == Some(value) && cache.local_len() == 1;
    eventually("the value is local", is_kept).await;
}

/// An instance behind a proxy, and one that reaches the server directly.
async fn far_and_near(server: &Server) -> (Proxy, Cache<i64>, Cache<i64>) {
    let proxy = Proxy::to(server);
    let far = Valir::builder().retry_for(ms(200)).connect(proxy.url()).await.unwrap();
    (proxy, open(&far).await, open(&connect(server.url()).await).await)
}

async fn every_kind_of_change_reaches_other_instances(store: &Store) {
    let [one, other] = two_clients(store).await;
    let (writer, reader) = (open::<i64>(&one).await, open::<i64>(&other).await);
    for (change, after) in [Some(2), Some(3), None, None, None, None].into_iter().enumerate() {
        writer.set("org:a", 1).await.unwrap();
        keeps(&reader, "org:a", 1).await;
        match change {
            0 => writer.set("org:a", 2).await,
            1 => writer.increment("org:a", 2).await.map(drop),
            2 => writer.remove("org:a").await.map(drop),
            3 => writer.expire("org:a", ms(1)).await.map(drop),
            4 => writer.remove_prefix("org:").await.map(drop),
            _ => writer.clear().await.map(drop),
        }
        .unwrap();
        comes_to(&reader, "org:a", after).await;
    }
}

async fn racing_instances_end_up_agreeing(store: &Store) {
    let [one, other] = two_clients(store).await;
    let caches = [open::<i64>(&one).await, open(&other).await];
    for round in 0..50 {
        let race = |(n, cache): (i64, &Cache<i64>)| {
            let cache = cache.clone();
            tokio::spawn(
                async move { tokio::try_join!(cache.get("a"), cache.set("a", round * 4 + n)) },
            )
        };
        for raced in join_all((0..4).zip(caches.iter().cycle()).map(race)).await {
            raced.unwrap().unwrap();
        }
        let stored = open(&one).await.get("a").await.unwrap();
        join_all(caches.iter().map(|cache| comes_to(cache, "a", stored))).await;
    }
}

#[tokio::test]
async fn a_slow_read_does_not_restore_what_another_instance_replaced() {
    let server = Server::with(&[]);
    let (_proxy, reader, writer) = far_and_near(&server).await;
    writer.set_many([("a", 1), ("mark", 1)]).await.unwrap();
    keeps(&reader, "mark", 1).await;

    let mut slow = pin!(reader.get("a"));
    assert!(poll!(&mut slow).is_pending());
    // One connection answers in order, so the old value has been read once this returns.
    reader.get("other").await.unwrap();
    writer.set("a", 2).await.unwrap();
    writer.set("mark", 2).await.unwrap();
    comes_to(&reader, "mark", Some(2)).await;

    assert_eq!(slow.await.unwrap(), Some(1));
    assert_eq!(reader.get("a").await.unwrap(), Some(2));
}

#[tokio::test]
async fn an_instance_that_may_have_missed_a_change_drops_its_local_layer() {
    for network in [Network::Refusing, Network::Blackhole] {
        let server = Server::start();
        let (proxy, far, near) = far_and_near(&server).await;
        far.set("a", 1).await.unwrap();
        proxy.set(network);
        near.set("a", 2).await.unwrap();
        eventually("it stops serving its copy", async || far.get("a").await.is_err()).await;

        proxy.set(Network::Healthy);
        proxy.cut();
        keeps(&far, "a", 2).await;
        near.set("a", 3).await.unwrap();
        comes_to(&far, "a", Some(3)).await;
    }
}

#[tokio::test]
async fn a_write_that_is_given_up_leaves_no_stale_copy() {
    let server = Server::start();
    let cache = open::<i64>(&connect(server.url()).await).await;
    cache.set("a", 1).await.unwrap();
    let mut write = Box::pin(cache.set("a", 2));
    assert!(poll!(&mut write).is_pending());
    cache.get("other").await.unwrap();
    drop(write);
    assert_eq!(cache.get("a").await.unwrap(), Some(2));
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_happens_once() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let cache = open::<i64>(&connect(proxy.url()).await).await;
    proxy.lose(Reply::To("counter"), Network::Healthy);
    assert_eq!(cache.increment("counter", 5).await.unwrap(), 5);
    proxy.has_lost().await;
    assert_eq!(cache.get("counter").await.unwrap(), Some(5));
}

#[tokio::test]
async fn hits_need_no_redis_and_a_change_drops_only_what_it_names() {
    let server = Server::start();
    let (_proxy, far, near) = far_and_near(&server).await;
    far.set_many([("kept", 1), ("org:a", 1), ("b", 1)]).await.unwrap();
    let other_name = connect(server.url()).await.cache::<i64>("other").open().await.unwrap();
    assert_eq!(server.call::<Vec<String>>(&["PUBSUB", "CHANNELS"]).len(), 2);
    other_name.clear().await.unwrap();
    near.remove_prefix("org:").await.unwrap();
    near.remove("b").await.unwrap();
    comes_to(&far, "b", None).await;

    server.call::<()>(&["CONFIG", "RESETSTAT"]);
    let calls = || server.call::<String>(&["INFO", "commandstats"]);
    assert_eq!(far.get("kept").await.unwrap(), Some(1));
    assert!(!calls().contains("fcall"));
    assert_eq!(far.get("org:a").await.unwrap(), None);
    assert!(calls().contains("fcall:calls=1,"));
}

#[tokio::test]
async fn removing_a_prefix_takes_many_short_steps() {
    let server = Server::start();
    let cache = open::<i64>(&connect(server.url()).await).await;
    cache.set_many((0..4000).map(|n| (format!("{}:{n}", n % 2), n))).await.unwrap();
    server.call::<()>(&["CONFIG", "RESETSTAT"]);
    assert_eq!(cache.remove_prefix("0:").await.unwrap(), 2000);
    let stats: String = server.call(&["INFO", "commandstats"]);
    let steps = stats.split("fcall:calls=").nth(1).unwrap().split(',').next().unwrap();
    assert!(steps.parse::<u32>().unwrap() >= 8);
    assert_eq!(keys(&server, "*:entry:*").len(), 2000);
}

#[tokio::test]
async fn a_cache_may_have_a_server_of_its_own_that_evicts() {
    let (jobs, own) = (Server::start(), Server::with(&["--maxmemory-policy", "allkeys-lru"]));
    assert_refused(Valir::connect(own.url()).await, "noeviction");
    let valir = connect(jobs.url()).await;
    let open = async || valir.cache::<i64>("things").server(own.url()).open().await.unwrap();
    let (writer, reader) = (open().await, open().await);
    writer.set("a", 1).await.unwrap();
    keeps(&reader, "a", 1).await;
    assert!(keys(&jobs, "*").is_empty());

    // As an eviction would, this tells nobody.
    own.query::<()>(redis::cmd("DEL").arg(keys(&own, "*:entry:a")));
    assert_eq!(writer.clear().await.unwrap(), 0);
    comes_to(&reader, "a", None).await;
}

#[tokio::test]
async fn a_full_redis_refuses_values_and_still_reads_loads_and_removes() {
    let server = Server::start();
    let (_proxy, far, near) = far_and_near(&server).await;
    near.set_many([("a", 1), ("b", 1)]).await.unwrap();
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    assert!(matches!(near.set("a", 2).await, Err(Error::OutOfMemory)));
    assert_eq!(far.get("a").await.unwrap(), Some(1));
    assert_eq!(near.get_or_load("c", async || Ok::<_, Error>(3)).await.unwrap(), 3);
    assert!(near.remove("a").await.unwrap());
    assert_eq!(near.clear().await.unwrap(), 1);
}

#[tokio::test]
async fn a_cache_that_cannot_hear_of_changes_does_not_open() {
    let server = Server::start();
    server.call::<()>(&["ACL", "SETUSER", "default", "resetchannels"]);
    let valir = Valir::builder().retry_for(ms(200)).connect(server.url()).await.unwrap();
    assert_refused(valir.cache::<i64>("things").open().await, "ACL");
}
