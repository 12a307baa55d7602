//! A primary that is demoted, dies or falls silent: producers and workers find the next unaided.

use std::time::Duration;

use valir::{RedisOptions, Valir};
use valir_tests::{Network, Node, Proxy, Server, Setup, Topology, eventually, soon};

use crate::{
    scene::{HOME, Load, Note, Runs, patient},
    tour::{Rang, listener},
};

async fn careful(server: &Server) -> Valir {
    let options = RedisOptions::new().wait_for_replicas(1);
    patient().lease(Duration::from_secs(3)).redis(options).connect(server.url()).await.unwrap()
}

async fn blocks_on(node: &Node) {
    eventually("the worker blocks", async || node.info::<u32>("blocked_clients") >= Some(1)).await;
}

/// Publishes until the worker has heard one, since those sent before it is back are gone.
async fn broadcasts_arrive(valir: &Valir, runs: &Runs) {
    let heard = async || {
        valir.publish(Rang { n: 99 }).await.unwrap();
        runs.all().contains(&99)
    };
    eventually("a broadcast arrives", heard).await;
}

async fn an_idle_worker_follows(topology: Topology) {
    let server = Setup::new(topology).replicated().start();
    let (valir, runs) = (patient().connect(server.url()).await.unwrap(), Runs::default());
    listener(&valir, &runs).await;
    let old = &server.nodes[server.primary_of(HOME)];
    blocks_on(old).await;

    let new = &server.nodes[server.fail_over(HOME)];
    blocks_on(new).await;
    let producer = patient().connect(server.url()).await.unwrap();
    let handle = producer.enqueue(Note { n: 1 }).track().await.unwrap();
    assert_eq!(soon(handle.result()).await.unwrap(), 1);
    broadcasts_arrive(&producer, &runs).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_blocked_worker_follows_a_failover_of_sentinel() {
    an_idle_worker_follows(Topology::Sentinel).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_blocked_worker_follows_a_failover_of_a_cluster() {
    an_idle_worker_follows(Topology::Cluster).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clients_leave_the_old_primary_on_the_sentinels_word_though_it_still_takes_writes() {
    let server = Setup::new(Topology::Sentinel).replicated().start();
    let valir = patient().connect(server.url()).await.unwrap();
    // The sentinels can then neither demote it nor cut its clients off.
    server.nodes[0].call::<()>(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]);
    let new = &server.nodes[server.fail_over(HOME)];
    let arrives = async || {
        valir.enqueue(Note { n: 0 }).await.unwrap();
        new.call::<bool>(&["EXISTS", &format!("{HOME}lines:default")])
    };
    eventually("jobs go to the new primary", arrives).await;
    assert!(server.nodes[0].is_primary());
}

/// As a managed service does, behind one address.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_server_that_is_a_replica_for_a_while_is_waited_for() {
    let server = Setup::new(Topology::Single).replicated().start();
    let (valir, runs) = (patient().connect(server.url()).await.unwrap(), Runs::default());
    runs.worker(&valir).await;
    blocks_on(&server.nodes[0]).await;

    server.nodes[0].call::<()>(&["FAILOVER"]);
    let is_refused = async || server.nodes[0].info::<String>("errorstat_READONLY").is_some();
    eventually("the worker is refused", is_refused).await;
    let call = tokio::spawn(valir.enqueue(Note { n: 1 }).into_future());
    let fails_back = async || server.nodes[1].try_query::<()>(&redis::cmd("FAILOVER")).is_ok();
    eventually("the first server may take over again", fails_back).await;
    soon(call).await.unwrap().unwrap();
    runs.reach(1).await;
}

async fn nothing_replicated_is_lost(topology: Topology, fault: fn(&mut Node), cure: fn(&mut Node)) {
    let mut server = Setup::new(topology).replicated().start();
    let (valir, runs) = (careful(&server).await, Runs::default());
    runs.worker(&valir).await;
    let load = Load::on(&valir);
    load.flows(&runs).await;

    let old = server.primary_of(HOME);
    fault(&mut server.nodes[old]);
    let new = server.primary_of(HOME);
    // A producer that does not wait for replicas gets through while there is none.
    let hasty = patient().connect(server.url()).await.unwrap();
    soon(hasty.enqueue(Note { n: 0 }).track().await.unwrap().result()).await.unwrap();
    cure(&mut server.nodes[old]);
    load.flows(&runs).await;
    assert_ne!(new, old);
    load.ends_without_loss(&valir, &runs).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn killing_a_shards_primary_under_load_loses_nothing_that_was_replicated() {
    nothing_replicated_is_lost(Topology::Cluster, Node::kill, Node::restart).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn freezing_a_shards_primary_under_load_loses_nothing_that_was_replicated() {
    nothing_replicated_is_lost(Topology::Cluster, Node::freeze, Node::thaw).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn killing_the_primary_behind_sentinel_under_load_loses_nothing_that_was_replicated() {
    nothing_replicated_is_lost(Topology::Sentinel, Node::kill, Node::restart).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_go_on_while_every_sentinel_is_down() {
    let mut server = Setup::new(Topology::Sentinel).start();
    let valir = patient().connect(server.url()).await.unwrap();
    server.sentinels[0].kill();
    server.restart();
    soon(valir.enqueue(Note { n: 0 })).await.unwrap();
}

/// Connections that were swallowed stay silent for good, so each must be found out and replaced.
async fn silence_is_noticed(topology: Topology) {
    let server = Setup::new(topology).start();
    let (proxy, runs) = (Proxy::to(&server), Runs::default());
    let valir = patient().connect(proxy.url()).await.unwrap();
    listener(&valir, &runs).await;
    broadcasts_arrive(&valir, &runs).await;

    proxy.set(Network::Blackhole);
    proxy.set(Network::Healthy);
    let handle = soon(valir.enqueue(Note { n: 1 }).track()).await.unwrap();
    assert_eq!(soon(handle.result()).await.unwrap(), 1);
    let heard = async || {
        valir.publish(Rang { n: 2 }).await.unwrap();
        runs.all().contains(&2)
    };
    eventually("broadcasts arrive again", heard).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn dropped_packets_are_noticed_on_every_connection_of_every_topology() {
    let all = [Topology::Single, Topology::Sentinel, Topology::Cluster];
    futures_util::future::join_all(all.map(silence_is_noticed)).await;
}
