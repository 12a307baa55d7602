//! Redis goes away, replies are lost, and relays are killed or frozen.

use std::time::Duration;

use valir::{RedisOptions, Valir};
use valir_tests::{Network, Proxy, Reply, Setup, Topology, eventually};

use crate::{
    database::{Database, Kind},
    scene::{Note, Scene, hasty, notes},
};

on_databases! {
    a_writer_starts_and_commits_while_redis_is_down,
    a_relay_killed_between_the_enqueue_and_the_delete_gives_one_job,
    three_relays_killed_and_frozen_at_random_give_each_job_once_and_in_order,
}

async fn a_writer_starts_and_commits_while_redis_is_down(kind: Kind) {
    let mut scene = Scene::new(kind).await;
    let client = hasty().retry_for(Duration::from_millis(50));
    let relay = client.clone().connect(scene.redis.url()).await.unwrap();
    scene.relaying(relay.worker().without_queues()).start().await.unwrap();
    scene.redis.kill();

    let (database, writer) = (&scene.database, client.connect_lazy(scene.redis.url()).unwrap());
    let mut tx = database.begin().await;
    write_in!(tx, writer.enqueue(Note { number: 0 })).unwrap();
    tx.rollback().await;
    commit!(database, writer.enqueue_batch(notes(1..4)));
    let failed = scene.outbox_of(&writer).relay().await;
    assert!(matches!(failed, Err(valir::Error::Unreachable { .. })), "{failed:?}");
    assert_eq!((database.rows().await, scene.outbox().stats().await.unwrap().marked), (3, 0));

    scene.redis.restart();
    scene.consumer().start().await.unwrap();
    assert_eq!(scene.outcome().await, [1, 2, 3]);
}

async fn a_relay_killed_between_the_enqueue_and_the_delete_gives_one_job(kind: Kind) {
    let scene = Scene::new(kind).await;
    let Scene { database, valir, .. } = &scene;
    database.forbid_deletes().await;
    commit!(database, valir.enqueue(Note { number: 1 }));
    let mut relay = scene.relay_process();
    relay.says("forbidden").await;
    relay.kill();

    // The job ends, so nothing but the receipt remembers it.
    let consumer = scene.consumer().start().await.unwrap();
    scene.runs.reach(1).await;
    consumer.stop().await.unwrap();
    assert_eq!(database.rows().await, 1);

    database.allow_deletes().await;
    commit!(database, valir.enqueue(Note { number: 2 }));
    scene.worker().await;
    assert_eq!(scene.outcome().await, [1, 2]);
}

async fn three_relays_killed_and_frozen_at_random_give_each_job_once_and_in_order(kind: Kind) {
    let scene = Scene::new(kind).await;
    let Scene { database, valir, .. } = &scene;
    scene.consumer().start().await.unwrap();
    let mut relays = [(); 3].map(|()| scene.relay_process());
    let (mut committed, mut next) = (Vec::new(), 0);

    for round in 0..24 {
        let victim = &mut relays[fastrand::usize(..3)];
        victim.says("the worker has started").await;
        for commits in [true, false, true] {
            let (mut tx, numbers) = (database.begin().await, next..next + fastrand::u64(1..300));
            write_in!(tx, valir.enqueue_batch(notes(numbers.clone()))).unwrap();
            next = numbers.end;
            if commits {
                committed.extend(numbers);
                tx.commit().await;
            } else {
                tx.rollback().await;
            }
        }
        // The moment of the fault is the random part.
        tokio::time::sleep(Duration::from_micros(fastrand::u64(..30_000))).await;
        if round % 4 == 0 {
            victim.freeze();
            tokio::time::sleep(Duration::from_millis(300)).await;
            victim.thaw();
        } else {
            *victim = scene.relay_process();
        }
    }
    assert!(scene.outcome().await == committed, "a job was lost, repeated or overtaken");
}

#[tokio::test]
async fn a_shipment_whose_reply_is_lost_is_stored_once() {
    let scene = Scene::new(Kind::Sqlite).await;
    let proxy = Proxy::to(&scene.redis);
    let relay = Valir::connect(proxy.url()).await.unwrap();
    commit!(scene.database, scene.valir.enqueue_batch(notes(0..3)));

    proxy.lose(Reply::To("_relay"), Network::Healthy);
    assert_eq!(scene.outbox_of(&relay).relay().await.unwrap(), 3);
    proxy.has_lost().await;
    assert_eq!(scene.valir.queue("notes").len().await.unwrap(), 3);
}

#[tokio::test]
async fn a_relay_that_was_overtaken_stores_nothing_of_what_it_had_read() {
    let scene = Scene::new(Kind::Sqlite).await;
    let (Scene { database, valir, .. }, proxy) = (&scene, Proxy::to(&scene.redis));
    let slow = hasty().retry_for(Duration::from_mins(1)).connect(proxy.url()).await.unwrap();
    let slow = scene.outbox_of(&slow);
    commit!(database, valir.enqueue(Note { number: 1 }));
    commit!(database, valir.publish_raw("unheard", "{}"));

    // It asks for an event's subscriptions after it has read its rows.
    proxy.lose(Reply::To("_topic"), Network::Refusing);
    let overtake = async {
        proxy.has_lost().await;
        assert_eq!(scene.outbox().relay().await.unwrap(), 2);
        proxy.set(Network::Healthy);
    };
    assert_eq!(tokio::join!(slow.relay(), overtake).0.unwrap(), 0);
    assert_eq!(valir.queue("notes").len().await.unwrap(), 1);
}

#[tokio::test]
async fn a_receipt_deletes_no_other_row_that_has_the_same_number() {
    let scene = Scene::new(Kind::Postgres).await;
    let (Scene { database, valir, .. }, other) = (&scene, Database::migrated(Kind::Postgres).await);
    let relay = hasty().connect(scene.redis.url()).await.unwrap();
    database.forbid_deletes().await;
    commit!(database, valir.enqueue(Note { number: 1 }));
    scene.outbox_of(&relay).relay().await.unwrap_err();

    // Another database's turn must not drop this one's receipt either.
    commit!(other, valir.enqueue(Note { number: 2 }));
    assert_eq!(with!(&other.pool, |pool| valir.outbox(pool)).relay().await.unwrap(), 1);
    assert_eq!(scene.redis.call::<Vec<String>>(&["KEYS", "*outbox*"]).len(), 1);

    database.allow_deletes().await;
    database.execute("TRUNCATE valir_outbox RESTART IDENTITY").await;
    commit!(database, valir.enqueue(Note { number: 3 }));
    scene.worker().await;
    assert_eq!(scene.outcome().await, [1, 2, 3]);
}

#[tokio::test]
async fn a_relay_that_waits_for_replicas_deletes_no_row_before_one_has_its_job() {
    let redis = Setup::new(Topology::Single).replicated().start();
    let (valir, proxy) = (Valir::connect(redis.url()).await.unwrap(), Proxy::to(&redis));
    let mut scene = Scene { redis, valir, ..Scene::new(Kind::Sqlite).await };
    let careful = hasty().redis(RedisOptions::new().wait_for_replicas(1));
    let relay = careful.retry_for(Duration::from_secs(2)).connect(proxy.url()).await.unwrap();
    let relay = scene.outbox_of(&relay);
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    commit!(scene.database, scene.valir.publish_raw("unheard", "{}"));

    // The replica stops once the turn has begun.
    proxy.lose(Reply::To("_topic"), Network::Refusing);
    let stall = async {
        proxy.has_lost().await;
        scene.redis.nodes[1].freeze();
        proxy.set(Network::Healthy);
    };
    tokio::join!(relay.relay(), stall).0.unwrap_err();
    // This turn finds the receipt of the first.
    relay.relay().await.unwrap_err();
    assert_eq!(scene.database.rows().await, 2);

    scene.redis.nodes[1].thaw();
    eventually("the replica has caught up", async || relay.relay().await.is_ok()).await;
    assert_eq!(scene.database.rows().await, 0);
    assert_eq!(scene.valir.queue("notes").len().await.unwrap(), 1);
}

#[tokio::test]
async fn rows_wait_unmarked_while_redis_is_full() {
    let scene = Scene::new(Kind::Sqlite).await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    let mut relay = scene.relay_process();
    scene.is_relayed().await;

    scene.redis.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    commit!(scene.database, scene.valir.enqueue(Note { number: 2 }));
    relay.says("Redis is out of memory").await;
    assert_eq!(scene.outbox().stats().await.unwrap().marked, 0);

    scene.redis.call::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    scene.consumer().start().await.unwrap();
    assert_eq!(scene.outcome().await, [1, 2]);
    assert_eq!(relay.status(), None);
}

#[tokio::test]
async fn a_worker_stops_while_its_relay_waits_for_redis() {
    let scene = Scene::new(Kind::Sqlite).await;
    let proxy = Proxy::to(&scene.redis);
    let patient = Valir::builder().retry_for(Duration::from_hours(1));
    let patient = patient.connect(proxy.url()).await.unwrap();
    let worker = patient.worker().without_queues().shutdown_timeout(Duration::from_hours(1));
    let worker = scene.relaying(worker).start().await.unwrap();

    proxy.lose(Reply::To("_relay"), Network::Blackhole);
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    proxy.has_lost().await;
    assert_eq!(valir_tests::soon(worker.stop()).await.unwrap().closures_dropped, 0);

    scene.worker().await;
    assert_eq!(scene.outcome().await, [1]);
    let keys = async || scene.redis.call::<Vec<String>>(&["KEYS", "*outbox*"]);
    eventually("the receipt is gone", async || keys().await.is_empty()).await;
}
