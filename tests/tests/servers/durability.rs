//! Waiting for replicas, or for the append-only file.

use valir::{Error, JobId, RedisOptions, Valir};
use valir_tests::{Network, Proxy, Reply, Server, Setup, Topology, eventually, soon};

use crate::scene::{Note, assert_says, impatient, patient};

fn one_replica() -> RedisOptions {
    RedisOptions::new().wait_for_replicas(1)
}

async fn is_waiting(server: &Server) {
    let waits = async || server.nodes[0].info::<u32>("blocked_clients") == Some(1);
    eventually("the call waits", waits).await;
}

async fn survives_on_the_replica(mut server: Server, id: JobId) {
    server.nodes[0].kill();
    server.nodes[1].call::<()>(&["REPLICAOF", "NO", "ONE"]);
    let heir = Valir::connect(format!("redis://127.0.0.1:{}", server.nodes[1].port())).await;
    assert!(heir.as_ref().unwrap().job(id).status().await.unwrap().is_some());
    assert_eq!(heir.unwrap().queue("default").len().await.unwrap(), 1);
}

#[tokio::test]
async fn an_enqueue_returns_only_once_a_replica_has_the_job_even_if_it_was_resent() {
    for loses_the_reply in [false, true] {
        let mut server = Setup::new(Topology::Single).replicated().acl().start();
        let proxy = Proxy::to(&server);
        let valir = patient().redis(one_replica()).connect(proxy.url()).await.unwrap();
        server.nodes[1].freeze();
        if loses_the_reply {
            proxy.lose(Reply::To("_enqueue"), Network::Healthy);
        }
        let call = tokio::spawn(valir.enqueue(Note { n: 0 }).into_future());
        proxy.has_lost().await;
        is_waiting(&server).await;
        assert!(!call.is_finished());

        server.nodes[1].thaw();
        survives_on_the_replica(server, soon(call).await.unwrap().unwrap().id).await;
    }
}

#[tokio::test]
async fn without_the_replicas_the_error_says_that_the_job_may_be_stored() {
    let server = Server::with(&[]);
    patient().connect(server.url()).await.unwrap();
    let valir = impatient().redis(one_replica()).connect_lazy(server.url()).unwrap();
    let error = valir.enqueue(Note { n: 0 }).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: true, .. }), "{error}");
    assert_says(&error, "not confirmed by 1 of the replicas");
}

/// What is right depends on the server's version, and CI runs both kinds.
#[tokio::test]
async fn the_append_only_file_is_waited_for_or_the_server_is_refused() {
    let mut server = Server::with(&["--appendonly", "yes", "--appendfsync", "everysec"]);
    let connect = |server: &Server| {
        patient().redis(RedisOptions::new().wait_for_append_only_file()).connect(server.url())
    };
    if server.nodes[0].info::<String>("redis_version").unwrap().starts_with("7.0") {
        return assert_says(&connect(&server).await.unwrap_err(), "needs 7.2 or later");
    }
    assert_says(&connect(&Server::with(&[])).await.unwrap_err(), "set `appendonly yes`");

    // With this setting, nothing is synced until it is changed.
    server.call::<()>(&["CONFIG", "SET", "appendfsync", "no"]);
    let valir = connect(&server).await.unwrap();
    let call = tokio::spawn(valir.enqueue(Note { n: 0 }).into_future());
    is_waiting(&server).await;
    assert!(!call.is_finished());
    server.call::<()>(&["CONFIG", "SET", "appendfsync", "everysec"]);
    let id = soon(call).await.unwrap().unwrap().id;
    server.restart();
    assert!(valir.job(id).status().await.unwrap().is_some());
}
