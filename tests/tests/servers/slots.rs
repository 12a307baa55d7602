//! A Cluster's slots move, as when a shard is added.

use valir::Error;
use valir_tests::{Node, Setup, Topology, eventually, soon};

use crate::scene::{HOME, Load, Note, Runs, assert_says, impatient, patient};

async fn turns_a_call_away(node: &Node) {
    let asks = || node.info::<String>("errorstat_ASK");
    let before = asks();
    eventually("a call meets the move", async || asks() != before).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn moving_a_slot_key_by_key_under_load_loses_and_repeats_nothing() {
    let server = Setup::new(Topology::Cluster).start();
    let (valir, runs) = (patient().connect(server.url()).await.unwrap(), Runs::default());
    let load = Load::on(&valir);
    eventually("there is a backlog", async || valir.queue("default").len().await.unwrap() > 300)
        .await;
    runs.worker(&valir).await;

    for _ in 0..4 {
        let source = &server.nodes[server.primary_of(HOME)];
        let migration = server.begin_moving(HOME);
        for _ in 0..3 {
            migration.move_keys(1);
            turns_a_call_away(source).await;
        }
        migration.finish();
        load.flows(&runs).await;
    }
    load.ends_with_one_run_each(&valir, &runs).await;
}

#[tokio::test]
async fn a_call_that_a_move_outlasts_says_so_and_other_slots_go_on() {
    let server = Setup::new(Topology::Cluster).start();
    let migration = server.begin_moving(HOME);
    let valir = impatient().connect_lazy(server.url()).unwrap();
    let error = valir.enqueue(Note { n: 0 }).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: false, .. }), "{error}");
    assert_says(&error, "its hash slot is being moved");

    let valir = patient().connect_lazy(server.url()).unwrap();
    drop(soon(valir.lock("a").acquire()).await.unwrap());
    migration.finish();
    assert_eq!(valir.queue("default").len().await.unwrap(), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lock_is_still_held_after_its_slot_has_moved() {
    let server = Setup::new(Topology::Cluster).start();
    let valir = patient().connect(server.url()).await.unwrap();
    let guard = valir.lock("a").acquire().await.unwrap();
    server.move_slot(&server.call::<Vec<String>>(&["KEYS", "*:held:a"])[0]);
    assert!(valir.lock("a").try_acquire().await.unwrap().is_none());
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clearing_a_cache_finds_entries_that_are_between_two_shards() {
    let server = Setup::new(Topology::Cluster).start();
    let valir = patient().connect(server.url()).await.unwrap();
    let cache = valir.cache::<u64>("numbers").open().await.unwrap();
    cache.set_many((0..500).map(|n| (n.to_string(), n))).await.unwrap();
    let entries = || server.call::<Vec<String>>(&["KEYS", "*:entry:*"]);

    let key = entries().remove(0);
    let source = &server.nodes[server.primary_of(&key)];
    let migration = server.begin_moving(&key);
    migration.move_keys(4);
    let clearing = tokio::spawn(async move { cache.remove_prefix("").await });
    turns_a_call_away(source).await;
    migration.finish();
    assert_eq!(soon(clearing).await.unwrap().unwrap(), 500);
    assert_eq!(entries(), [""; 0]);
}
