//! A Redis whose settings, or whose other clients, get in the way after Valir has connected.

use std::{thread, time::Duration};

use redis::InfoDict;
use valir::{Error, HealthStatus, Valir};
use valir_tests::{PATIENCE, Server, eventually, soon};

use crate::{
    jobs::Note,
    scene::{Scene, assert_says},
};

fn set(server: &Server, setting: &str, value: &str) {
    server.call::<()>(&["CONFIG", "SET", setting, value]);
}

fn cut_connections(server: &Server) {
    server.call::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
}

#[tokio::test]
async fn a_redis_that_comes_back_evicting_gets_no_jobs_and_is_still_drained() {
    let scene = Scene::new().await;
    scene.enqueue_notes(0..3).await;
    set(&scene.server, "maxmemory-policy", "allkeys-lru");
    cut_connections(&scene.server);

    for n in [3, 4] {
        let error = scene.valir.enqueue(Note { n }).await.unwrap_err();
        assert_says(&error, "set `maxmemory-policy noeviction`");
    }
    scene.worker("drainer").await;
    scene.ends_with_runs(0..3).await;

    set(&scene.server, "maxmemory-policy", "noeviction");
    scene.enqueue_notes(5..6).await;
    scene.ends_with_runs([0, 1, 2, 5]).await;
}

#[tokio::test]
async fn a_health_check_notices_eviction_under_open_connections() {
    let scene = Scene::new().await;
    let health = scene.valir.health().timeout(PATIENCE);
    assert_eq!(health.check().await.status, HealthStatus::Healthy);
    set(&scene.server, "maxmemory-policy", "volatile-lru");

    let report = health.check().await;
    assert_eq!(report.status, HealthStatus::Unhealthy);
    assert_says(report.get("store").unwrap().detail.as_ref().unwrap(), "volatile-lru");
    let refused = scene.valir.enqueue(Note { n: 0 }).await;
    assert!(matches!(refused, Err(Error::UnsuitableServer(_))), "{refused:?}");
}

#[tokio::test]
async fn a_server_that_is_busy_with_a_script_is_waited_for_in_any_database() {
    let server = Server::with(&["--busy-reply-threshold", "1"]);
    let url = format!("{}/3", server.url());
    let mut other = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    let spin = move || redis::cmd("EVAL").arg("while true do end").arg(0).exec(&mut other);
    let spinning = thread::spawn(spin);
    let is_busy = async || server.nodes[0].try_query::<()>(&redis::cmd("DBSIZE")).is_err();
    eventually("the script runs", is_busy).await;

    let hasty = Valir::builder().retry_for(Duration::ZERO).connect(&url).await;
    server.call::<()>(&["SCRIPT", "KILL"]);
    assert!(matches!(hasty, Err(Error::Unreachable { .. })), "{hasty:?}");
    spinning.join().unwrap().unwrap_err();
}

/// Cuts a worker off while `setting` is `bad`, until `INFO` has counted some of its tries.
async fn a_worker_outlasts(setting: &str, [bad, good]: [&str; 2], tries: fn(&InfoDict) -> u64) {
    let scene = Scene::on(Server::with(&[]), PATIENCE).await;
    let worker = scene.worker("patient").await;
    let mut admin = redis::Client::open(scene.server.url()).unwrap().get_connection().unwrap();
    let mut call = |command: &[&str]| -> redis::Value {
        redis::cmd(command[0]).arg(&command[1..]).query(&mut admin).unwrap()
    };
    call(&["CONFIG", "SET", setting, bad]);
    call(&["CLIENT", "KILL", "TYPE", "normal"]);
    let is_turned_away = async || tries(&redis::from_redis_value(call(&["INFO"])).unwrap()) > 5;
    eventually("it has been turned away a few times", is_turned_away).await;
    call(&["CONFIG", "SET", setting, good]);

    scene.enqueue_notes(0..1).await;
    scene.ends_with_runs([0]).await;
    soon(worker.stop()).await.unwrap();
}

#[tokio::test]
async fn a_worker_outlasts_a_server_that_has_no_room_for_its_connections() {
    let rejected = |info: &InfoDict| info.get("rejected_connections").unwrap();
    a_worker_outlasts("maxclients", ["1", "100"], rejected).await;
}

#[tokio::test]
async fn a_worker_outlasts_a_password_that_it_does_not_have() {
    let refused = |info: &InfoDict| {
        let count = info.get::<String>("errorstat_NOAUTH").unwrap_or_default();
        count.trim_start_matches("count=").parse().unwrap_or(0)
    };
    a_worker_outlasts("requirepass", ["another", ""], refused).await;
}
