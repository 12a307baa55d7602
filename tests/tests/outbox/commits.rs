//! A job exists if and only if its transaction committed, once, and in order.

use std::time::Duration;

use valir::{JobStatus, Valir};
use valir_tests::{eventually, next_second};

use crate::{
    database::{Database, Kind},
    scene::{Note, Scene, notes},
};

on_databases! {
    a_commit_gives_one_job_and_a_rollback_none,
    three_relays_give_each_job_once_and_in_order,
    rows_of_different_ages_are_relayed_together,
    namespaces_that_share_a_table_get_their_own_rows,
    large_payloads_arrive_whole_and_in_order,
    the_lag_is_the_age_of_the_first_row_that_waits,
}

// SQLite has one writer at a time.
on_databases!([postgres = Postgres, mysql = MySql]: an_earlier_row_that_commits_later_is_relayed_too);

async fn a_commit_gives_one_job_and_a_rollback_none(kind: Kind) {
    for scene in [Scene::new(kind).await, Scene::in_memory(kind).await] {
        let (Scene { database, valir, .. }, worker) = (&scene, scene.worker().await);

        let mut tx = database.begin().await;
        let undone = write_in!(tx, valir.enqueue(Note { number: 1 })).unwrap();
        write_in!(tx, valir.enqueue_batch(notes(2..5))).unwrap();
        tx.rollback().await;
        let mut tx = database.begin().await;
        write_in!(tx, valir.enqueue(Note { number: 5 })).unwrap();
        drop(tx);

        let mut ids = vec![commit!(database, valir.enqueue(Note { number: 6 }))];
        ids.extend(commit!(database, valir.enqueue_batch(notes(7..9))));
        assert_eq!(commit!(database, valir.enqueue_batch(notes([]))), []);

        assert_eq!(scene.outcome().await, [6, 7, 8]);
        assert_eq!(scene.runs.ids(), ids);
        assert_eq!(valir.job(undone).status().await.unwrap(), None);
        worker.stop().await.unwrap();
    }
}

async fn three_relays_give_each_job_once_and_in_order(kind: Kind) {
    for scene in [Scene::new(kind).await, Scene::in_memory(kind).await] {
        let (Scene { database, valir, .. }, mut workers) = (&scene, vec![scene.worker().await]);
        for _ in 0..2 {
            workers.push(scene.relaying(valir.worker().without_queues()).start().await.unwrap());
        }
        for number in 0..50 {
            commit!(database, valir.enqueue(Note { number }));
        }
        commit!(database, valir.enqueue_batch(notes(50..2500)));
        assert_eq!(scene.outcome().await, (0..2500).collect::<Vec<_>>());

        for worker in workers {
            worker.stop().await.unwrap();
        }
    }
}

async fn rows_of_different_ages_are_relayed_together(kind: Kind) {
    let scene = Scene::new(kind).await;
    for numbers in [0..3, 3..6] {
        next_second().await;
        commit!(scene.database, scene.valir.enqueue_batch(notes(numbers)));
    }
    let _worker = scene.worker().await;
    assert_eq!(scene.outcome().await, [0, 1, 2, 3, 4, 5]);
}

/// It also shows that a relay waits for no row of an open transaction, however much it deletes.
async fn an_earlier_row_that_commits_later_is_relayed_too(kind: Kind) {
    let scene = Scene::new(kind).await;
    let (Scene { database, valir, .. }, _worker) = (&scene, scene.worker().await);
    let mut slow = database.begin().await;
    write_in!(slow, valir.enqueue(Note { number: 0 })).unwrap();
    commit!(database, valir.enqueue(Note { number: 1 }));
    assert_eq!(scene.outcome().await, [1]);
    write_in!(slow, valir.enqueue(Note { number: 0 })).unwrap();
    commit!(database, valir.enqueue_batch(notes(2..=1500)));
    assert_eq!(scene.outcome().await.len(), 1500);

    slow.commit().await;
    assert_eq!(scene.outcome().await[1499..], [1500, 0, 0]);
}

async fn namespaces_that_share_a_table_get_their_own_rows(kind: Kind) {
    let scene = Scene::new(kind).await;
    let mut clients = Vec::new();
    for namespace in ["shop", "Shop", "shop ", "'); --\\", "é?$1"] {
        let valir = Valir::builder().namespace(namespace).connect(scene.redis.url()).await.unwrap();
        clients.push((commit!(scene.database, valir.enqueue(Note { number: 0 })), valir));
    }
    for (id, valir) in clients {
        assert_eq!(scene.outbox_of(&valir).relay().await.unwrap(), 1);
        assert_eq!(valir.job(id).status().await.unwrap(), Some(JobStatus::Ready));
    }
}

async fn large_payloads_arrive_whole_and_in_order(kind: Kind) {
    let scene = Scene::new(kind).await;
    let (queue, mut tx) = (scene.valir.queue("files"), scene.database.begin().await);
    let payloads: Vec<_> =
        (0..).zip([0, 9000, 10 << 20, 3, 2 << 20]).map(|(byte, size)| vec![byte; size]).collect();
    let requests = payloads.iter().map(|payload| queue.enqueue_raw("file", payload.clone()));
    let ids = write_in!(tx, scene.valir.enqueue_batch(requests)).unwrap();
    tx.commit().await;

    assert_eq!(scene.outbox().relay().await.unwrap(), 5);
    for (id, payload) in ids.into_iter().zip(payloads) {
        let claim = queue.claim("test", Duration::from_mins(1)).await.unwrap().unwrap();
        assert_eq!(claim.envelope().id, id);
        assert!(claim.envelope().payload == payload);
    }
}

async fn the_lag_is_the_age_of_the_first_row_that_waits(kind: Kind) {
    let scene = Scene::new(kind).await;
    let (outbox, began) = (scene.outbox(), std::time::Instant::now());
    let lag = async || outbox.stats().await.unwrap().lag;
    assert_eq!(lag().await, Duration::ZERO);

    commit!(scene.database, scene.valir.enqueue(Note { number: 0 }));
    eventually("the row ages", async || lag().await > Duration::from_millis(100)).await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    let seen = lag().await;
    // SQLite's clock has milliseconds.
    assert!(seen > Duration::from_millis(100) && seen < began.elapsed() + Duration::from_millis(2));

    outbox.relay().await.unwrap();
    assert_eq!(lag().await, Duration::ZERO);
}

#[tokio::test]
async fn a_worker_relays_several_databases() {
    let scene = Scene::new(Kind::Postgres).await;
    let other = Database::migrated(Kind::Sqlite).await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    commit!(other, scene.valir.enqueue(Note { number: 1 }));
    let worker = with!(&other.pool, |pool| scene.consumer().outbox(pool));
    scene.relaying(worker).start().await.unwrap();

    eventually("the other outbox is empty", async || other.rows().await == 0).await;
    assert_eq!(scene.outcome().await, [1, 1]);
}

#[tokio::test]
async fn a_worker_that_drains_relays_what_is_committed_first() {
    let scene = Scene::in_memory(Kind::Sqlite).await;
    commit!(scene.database, scene.valir.enqueue_batch(notes(0..3)));
    scene.worker().await.stop().await.unwrap();
    assert_eq!(scene.runs.numbers(), [0, 1, 2]);
}

#[tokio::test]
async fn an_idle_relay_leaves_no_key_and_sends_redis_nothing() {
    let scene = Scene::new(Kind::Sqlite).await;
    scene.relaying(scene.valir.worker().without_queues()).start().await.unwrap();
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    scene.is_relayed().await;
    let keys = async || scene.redis.call::<Vec<String>>(&["KEYS", "*outbox*"]);
    eventually("the turn has ended", async || keys().await.is_empty()).await;

    scene.redis.call::<()>(&["CONFIG", "RESETSTAT"]);
    // Several of its polls.
    tokio::time::sleep(Duration::from_millis(500)).await;
    let calls: String = scene.redis.call(&["INFO", "commandstats"]);
    assert!(!calls.contains("cmdstat_del:"), "it took a turn:\n{calls}");
}

/// A relay also polls, once a second, so only the notification itself shows that it listens.
#[tokio::test]
async fn postgres_tells_the_relay_of_commits_and_again_after_a_cut() {
    let scene = Scene::new(Kind::Postgres).await;
    let (Scene { database, valir, .. }, _worker) = (&scene, scene.worker().await);
    let others =
        "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    let listeners = format!("SELECT pid::bigint {others} AND query LIKE 'LISTEN%valir_outbox%'");
    eventually("it listens", async || database.numbers(&listeners).await.len() == 1).await;
    let first = database.numbers(&listeners).await;

    let mut listener = sqlx::postgres::PgListener::connect(&database.url).await.unwrap();
    listener.listen("valir_outbox").await.unwrap();
    commit!(database, valir.enqueue(Note { number: 1 }));
    valir_tests::soon(listener.recv()).await.unwrap();
    assert_eq!(scene.outcome().await, [1]);

    database.execute(&format!("SELECT pg_terminate_backend(pid, 30000) {others}")).await;
    eventually("it listens again", async || {
        database.numbers(&listeners).await.iter().any(|pid| !first.contains(pid))
    })
    .await;
    commit!(database, valir.enqueue(Note { number: 2 }));
    assert_eq!(scene.outcome().await, [1, 2]);
}

#[tokio::test]
async fn the_listener_takes_no_connection_of_the_pool() {
    let scene = Scene::new(Kind::Postgres).await;
    let pool = sqlx::postgres::PgPoolOptions::new().max_connections(1);
    let pool = pool.connect(&scene.database.url).await.unwrap();
    scene.consumer().outbox(&pool).start().await.unwrap();
    for number in 0..3 {
        // With no transaction open, the row commits by itself.
        let mut connection = pool.acquire().await.unwrap();
        scene.valir.enqueue(Note { number }).in_tx(&mut *connection).await.unwrap();
        drop(connection);
        assert_eq!(scene.outcome().await.last(), Some(&number));
    }
}
