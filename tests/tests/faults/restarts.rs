//! A Redis that stalls, restarts or forgets its scripts: producers and workers resume unaided.

use tokio::time::sleep;
use valir::Valir;
use valir_tests::{Network, PATIENCE, Server, soon};

use crate::{
    jobs::{Hold, Note, Step},
    scene::{LEASE, Scene},
};

#[tokio::test]
async fn a_restart_from_the_append_only_file_loses_and_repeats_nothing() {
    let server = Server::with(&["--appendonly", "yes", "--appendfsync", "always"]);
    let mut scene = Scene::on(server, LEASE).await;
    let patient = Valir::builder().retry_for(PATIENCE).connect(scene.server.url()).await.unwrap();
    scene.worker("busy").await;
    scene.occupy("busy", 0..100).await;
    scene.enqueue_notes(100..200).await;

    scene.server.kill();
    let during_the_outage = tokio::spawn(patient.enqueue(Note { n: 200 }).into_future());
    sleep(LEASE * 2).await;
    scene.server.restart();
    during_the_outage.await.unwrap().unwrap();

    scene.worker("newcomer").await;
    scene.sees(Step::Started, "newcomer", 100..201).await;
    sleep(LEASE).await;
    scene.release("busy");
    scene.ends_with_runs(0..201).await;
}

#[tokio::test]
async fn a_stall_that_outlasts_leases_and_the_wait_for_replies_repeats_nothing() {
    let mut scene = Scene::new().await;
    let patient = scene.proxied().await;
    patient.enqueue(Note { n: 0 }).await.unwrap();
    scene.worker("busy").await;
    scene.occupy("busy", 1..10).await;
    scene.rival().await;

    scene.server.freeze();
    // Redis will find both the first try and the resend.
    let during_the_stall = tokio::spawn(patient.enqueue(Note { n: 10 }).into_future());
    sleep(LEASE * 3).await;
    scene.server.thaw();
    during_the_stall.await.unwrap().unwrap();

    sleep(LEASE).await;
    scene.release("busy");
    scene.ends_with_runs(0..11).await;
}

#[tokio::test]
async fn after_a_restart_that_kept_nothing_old_runs_are_cancelled_and_tokens_still_grow() {
    let mut scene = Scene::new().await;
    scene.worker("worker").await;
    scene.occupy("worker", 0..1).await;

    scene.server.restart();
    scene.sees(Step::ToldToCancel, "worker", 0..1).await;
    scene.occupy("worker", 1..2).await;
    let runs = scene.entries(Step::Started);
    assert!(runs[0].token < runs[1].token, "{runs:?}");
    scene.release("worker");
    scene.ends_with_runs(0..2).await;
}

#[tokio::test]
async fn a_handle_gets_a_result_that_was_stored_while_it_was_disconnected() {
    let scene = Scene::new().await;
    scene.worker("worker").await;
    let handle = scene.proxied().await.enqueue(Hold { n: 0 }).track().await.unwrap();
    let waiting = tokio::spawn(async move { handle.result().await });
    scene.sees(Step::Started, "worker", 0..1).await;

    scene.proxy.set(Network::Refusing);
    scene.release("worker");
    scene.drained().await;
    scene.proxy.set(Network::Healthy);
    assert_eq!(soon(waiting).await.unwrap().unwrap(), "worker");
}

/// Runs `flush` again and again while jobs are enqueued, claimed, renewed and settled.
async fn survives(scene: Scene, flush: &[&str]) {
    scene.worker("worker").await;
    scene.occupy("worker", 0..1).await;
    for hundred in 0..30 {
        scene.server.call::<()>(flush);
        scene.enqueue_notes(hundred * 100 + 1..hundred * 100 + 101).await;
    }
    sleep(LEASE * 2).await;
    scene.release("worker");
    scene.ends_with_runs(0..=3000).await;
}

#[tokio::test]
async fn flushing_the_functions_disturbs_no_job() {
    survives(Scene::new().await, &["FUNCTION", "FLUSH"]).await;
}

#[tokio::test]
async fn flushing_the_scripts_disturbs_no_job_where_redis_has_no_functions() {
    let server = Server::with(&["--rename-command", "FCALL", ""]);
    survives(Scene::on(server, LEASE).await, &["SCRIPT", "FLUSH"]).await;
}

#[tokio::test]
async fn flushing_the_scripts_disturbs_no_job_where_an_acl_forbids_functions() {
    let server = Server::start();
    server.call::<()>(&["ACL", "SETUSER", "default", "-function"]);
    survives(Scene::on(server, LEASE).await, &["SCRIPT", "FLUSH"]).await;
}
