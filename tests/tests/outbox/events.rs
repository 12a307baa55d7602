//! An event is published if and only if its transaction committed.

use std::sync::{Arc, Mutex};

use valir::{Error, EventEnvelope, JobContext, Valir, context, event, event_handler};
use valir_tests::{Network, Proxy, Reply, eventually};

use crate::{
    database::Kind,
    options::Tenant,
    scene::{Note, Runs, Scene},
};

#[context]
struct Undecided(u8);

#[event(topic = "placed", key = customer)]
struct Placed {
    customer: u64,
    number: u64,
}

#[event_handler(subscription = "billing", serial)]
async fn bill(event: Placed, tenant: &Tenant, runs: &Runs, job: &JobContext) {
    runs.add(tenant.0 + event.number, job);
}

#[event(topic = "refunded")]
struct Refunded {}

#[event(topic = "changed")]
struct Changed {
    number: u64,
}

#[event_handler(broadcast)]
async fn hear(event: Changed, runs: &Runs, job: &JobContext) {
    runs.add(event.number, job);
}

on_databases! {
    a_commit_reaches_every_subscription_and_a_rollback_none,
    a_relay_creates_the_subscriptions_that_the_writer_links,
}

async fn a_commit_reaches_every_subscription_and_a_rollback_none(kind: Kind) {
    for scene in [Scene::new(kind).await, Scene::in_memory(kind).await] {
        let (Scene { database, valir, .. }, worker) = (&scene, scene.worker().await);
        let audited = Arc::new(Mutex::new(Vec::new()));
        let ids = audited.clone();
        let audit = move |event: EventEnvelope| {
            ids.lock().unwrap().push(event.id);
            async {}
        };
        worker.subscribe("placed", "audit", audit).await.unwrap();

        let placed = |number| valir.publish(Placed { customer: 1, number }).context(Tenant(100));
        let mut tx = database.begin().await;
        write_in!(tx, placed(1)).unwrap();
        tx.rollback().await;
        let ids = [commit!(database, placed(2)), commit!(database, placed(3))];

        scene.runs.reach(2).await;
        eventually("both are audited", async || audited.lock().unwrap().len() == 2).await;
        assert_eq!(scene.outcome().await, [102, 103]);
        assert_eq!(*audited.lock().unwrap(), ids);
        worker.stop().await.unwrap();
    }
}

async fn a_relay_creates_the_subscriptions_that_the_writer_links(kind: Kind) {
    let scene = Scene::new(kind).await;
    for customer in [1, 1, 2] {
        commit!(scene.database, scene.valir.publish(Placed { customer, number: 0 }));
    }
    let _links_no_billing = scene.relay_process();
    scene.is_relayed().await;
    let billing = scene.valir.subscription("placed", "billing").stats().await.unwrap();
    assert_eq!((billing.ready, billing.held), (2, 1), "each customer has a line");
}

#[tokio::test]
async fn a_broadcast_handler_hears_a_committed_event() {
    let scene = Scene::new(Kind::Sqlite).await;
    scene.worker().await;
    commit!(scene.database, scene.valir.publish(Changed { number: 7 }));
    scene.runs.reach(1).await;
    assert_eq!(scene.outcome().await, [7]);
}

#[tokio::test]
async fn a_subscription_made_while_a_relay_loads_gets_the_event() {
    let scene = Scene::new(Kind::Sqlite).await;
    let (Scene { database, valir, .. }, proxy) = (&scene, Proxy::to(&scene.redis));
    let worker = scene.consumer().start().await.unwrap();
    valir.subscription("placed", "audit").pause().await.unwrap();
    commit!(database, valir.enqueue(Note { number: 1 }));
    commit!(database, valir.publish(Placed { customer: 1, number: 2 }).context(Tenant(0)));
    commit!(database, valir.publish_raw("second", "{}"));

    // It has read who subscribes to the first topic when it asks about the second.
    let relay = Valir::builder().retry_for(valir_tests::PATIENCE).connect(proxy.url()).await;
    let relay = scene.outbox_of(&relay.unwrap());
    proxy.lose(Reply::To("second"), Network::Refusing);
    let subscribe = async {
        proxy.has_lost().await;
        worker.subscribe("placed", "audit", |_| async {}).await.unwrap();
        proxy.set(Network::Healthy);
    };
    assert_eq!(tokio::join!(relay.relay(), subscribe).0.unwrap(), 3);
    assert_eq!(valir.subscription("placed", "audit").len().await.unwrap(), 1);
    scene.runs.reach(2).await;
    assert_eq!(scene.outcome().await.len(), 2);
}

#[tokio::test]
async fn an_event_that_a_linked_subscription_cannot_take_fails_at_once() {
    let scene = Scene::new(Kind::Sqlite).await;
    let mut tx = scene.database.begin().await;
    let event = scene.valir.publish(Placed { customer: 1, number: 0 }).context(Undecided(0));
    assert!(matches!(write_in!(tx, event), Err(Error::UndecidedContext { .. })));
}

#[tokio::test]
async fn an_event_that_another_service_cannot_take_is_marked() {
    let scene = Scene::new(Kind::Sqlite).await;
    let Scene { database, valir, .. } = &scene;
    commit!(database, valir.publish(Refunded {}).context(Undecided(0)));
    commit!(database, valir.publish(Refunded {}));
    let relay = scene.relay_process();
    relay.says("cannot be relayed, and is marked").await;
    eventually("the second is relayed", async || database.rows().await == 1).await;

    assert!(scene.outbox().marked().await.unwrap()[0].error.contains("`Undecided`"));
    assert_eq!(valir.subscription("refunded", "ledger").len().await.unwrap(), 1);
}
