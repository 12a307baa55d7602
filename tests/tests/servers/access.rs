//! Users, credentials that rotate, and database numbers.

use std::sync::{Arc, Mutex};

use valir::{Error, RedisOptions};
use valir_tests::{Server, Setup, Topology, eventually};

use crate::{
    scene::{Load, Note, Runs, assert_says, patient, refusal},
    tour::{Rang, listener},
};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn credentials_rotate_under_load_and_nothing_is_lost_or_repeated() {
    let server = Setup::new(Topology::Single).acl().start();
    let token = Arc::new(Mutex::new(Some("PASSWORD".to_owned())));
    let current = token.clone();
    let options = RedisOptions::new().credentials_with(move || {
        let token = current.lock().unwrap().clone();
        async { Ok(("valir".into(), token.ok_or("the vault is sealed")?)) }
    });
    let valir = patient().redis(options).connect(server.url()).await.unwrap();
    let (runs, heard, load) = (Runs::default(), Runs::default(), Load::on(&valir));
    runs.worker(&valir).await;

    for next in ["second", "third"] {
        load.flows(&runs).await;
        let refusals = || server.call::<Vec<redis::Value>>(&["ACL", "LOG"]).len();
        server.call::<()>(&["ACL", "LOG", "RESET"]);
        server.call::<()>(&["ACL", "SETUSER", "valir", "resetpass", &format!(">{next}")]);
        server.call::<()>(&["CLIENT", "KILL", "USER", "valir"]);
        eventually("the old token is refused", async || refusals() > 0).await;
        *token.lock().unwrap() = Some(next.into());
    }
    load.flows(&runs).await;
    load.ends_with_one_run_each(&valir, &runs).await;

    listener(&valir, &heard).await;
    valir.publish(Rang { n: 0 }).await.unwrap();
    heard.reach(1).await;
}

#[tokio::test]
async fn a_callback_that_fails_or_is_wrong_is_named_as_the_cause() {
    let server = Server::with(&["--requirepass", "right"]);
    let fails = RedisOptions::new().credentials_with(async || Err("the vault is sealed".into()));
    assert_says(&refusal(&server.url(), fails).await, "`credentials_with` failed: the vault is");

    let wrong = async || Ok(("default".into(), "hunter2".into()));
    let error = refusal(&server.url(), RedisOptions::new().credentials_with(wrong)).await;
    assert_says(&error, "refused the credentials that `credentials_with` gave");
    assert!(!error.to_string().contains("hunter2"));
}

#[tokio::test]
async fn sentinels_have_credentials_of_their_own() {
    let server = Setup::new(Topology::Sentinel).acl().start();
    server.sentinels[0].call::<()>(&["ACL", "SETUSER", "default", "resetpass", ">w@tch"]);
    let error = patient().connect(server.url()).await.unwrap_err();
    assert!(matches!(error, Error::Authentication { .. }), "{error}");
    assert_says(&error, "see `sentinel_credentials`");

    let options = RedisOptions::new().sentinel_credentials("default", "w@tch");
    patient().redis(options).connect(server.url()).await.unwrap();
    patient().connect(server.url() + "?sentinel_password=w%40tch").await.unwrap();
}

#[tokio::test]
async fn each_database_has_its_own_jobs() {
    let single = || Setup::new(Topology::Single);
    for (setup, suffix) in
        [(single(), "/3"), (single().unix(), "?db=3"), (Setup::new(Topology::Sentinel), "/3")]
    {
        let server = setup.start();
        let third = patient().connect(server.url() + suffix).await.unwrap();
        let first = patient().connect(server.url()).await.unwrap();
        third.enqueue(Note { n: 0 }).await.unwrap();
        assert_eq!(third.queue("default").len().await.unwrap(), 1);
        assert_eq!(first.queue("default").len().await.unwrap(), 0);
        assert!(server.nodes[0].info::<String>("db3").is_some());
    }
}
