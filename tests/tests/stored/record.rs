//! Fills a store with every kind of record. `open.rs` says what must come of each.

use std::{collections::BTreeMap, time::Duration};

use sqlx::SqlitePool;
use valir::{JobId, MessagePack, Valir, Worker};
use valir_tests::{eventually, next_second};

use crate::{
    jobs::{self, AGES, LEASED, Log, Phase, STAGED, Say, Tenant, WAITING},
    snapshot::{Snapshot, Stores},
};

type Ids = BTreeMap<String, JobId>;

const HOUR: Duration = Duration::from_hours(1);

pub fn say(line: &str) -> Say {
    Say { line: line.into() }
}

pub async fn record() -> Snapshot {
    let stores = Stores::empty().await;
    let (url, mut ids) = (stores.redis.url(), Ids::new());
    let valir = Valir::connect(&url).await.unwrap();

    let _declares_itself = what_a_worker_leaves(&valir, &mut ids).await;
    plain_jobs(&valir, &url, &mut ids).await;
    keyed_jobs(&valir).await;
    schedules_and_groups(&valir).await;
    outbox_rows(&valir, &stores.database).await;

    let _held = valir.lock("held").ttl(HOUR).acquire().await.unwrap();
    assert!(valir.rate_limiter("limiter", 1, AGES).check("spent").await.unwrap().allowed);
    let cache = valir.cache::<String>("cache").ttl(HOUR).open().await.unwrap();
    cache.set("key", "value".to_owned()).await.unwrap();
    leases(&valir).await;

    let mut snapshot = stores.snapshot().await;
    snapshot.ids = ids;
    snapshot
}

async fn what_a_worker_leaves(valir: &Valir, ids: &mut Ids) -> Worker {
    let staged = valir.queue(STAGED);
    let finished = valir.enqueue(say("finished")).queue(STAGED).idempotency_key("once");
    ids.extend([
        ("finished".into(), finished.track().await.unwrap().id()),
        ("resumed".into(), valir.enqueue(jobs::Resumed).await.unwrap().id),
        ("chain".into(), valir.enqueue(jobs::Chain).await.unwrap().id),
        ("dead".into(), valir.enqueue(jobs::Doomed).await.unwrap().id),
    ]);
    valir.enqueue(jobs::Rated).await.unwrap();
    staged.enqueue_raw("unknown", "unhandled").await.unwrap();
    let done = valir.group().add(valir.enqueue(say("member")).queue(STAGED));
    let done = done.await.unwrap();
    let half_done = valir.group().name("half done").add(valir.enqueue(say("member")).queue(STAGED));
    half_done.add(say("last member")).on_success(say("callback")).await.unwrap();

    let start = || jobs::worker(valir, Phase::Recording, &Log::default()).queues([STAGED]).start();
    let worker = start().await.unwrap();
    done.wait().await.unwrap();
    eventually("the worker has done what it can", async || {
        let stats = staged.stats().await.unwrap();
        (stats.ready, stats.unhandled, stats.running) == (1, 1, 0)
    })
    .await;
    staged.pause().await.unwrap();
    // Stopping makes it store its history.
    worker.stop().await.unwrap();
    valir.enqueue(jobs::Rated).await.unwrap();
    start().await.unwrap()
}

async fn plain_jobs(valir: &Valir, url: &str, ids: &mut Ids) {
    valir.enqueue_batch(["packed 1", "packed 2"].map(say)).await.unwrap();
    let split = valir.enqueue_batch(["cancelled", "split"].map(say)).track().await.unwrap();
    assert!(split[0].cancel().await.unwrap());
    let scheduled = valir.enqueue(say("scheduled")).delay(AGES).await.unwrap();
    ids.extend([
        ("cancelled".into(), split[0].id()),
        ("split".into(), split[1].id()),
        ("scheduled".into(), scheduled.id),
    ]);

    valir.enqueue(say("urgent")).priority(5).max_attempts(3).backoff(HOUR).await.unwrap();
    valir.enqueue(say("context")).context(Tenant(7)).await.unwrap();
    valir.enqueue(say(&format!("{:9000}", "large"))).await.unwrap();
    valir.enqueue(jobs::Stale).await.unwrap();
    valir.queue(WAITING).enqueue_raw("say", r#"{"line":"raw"}"#).await.unwrap();
    valir.publish(jobs::Happened { line: "event".into() }).await.unwrap();

    let other = Valir::builder().codec(MessagePack).connect(url).await.unwrap();
    other.enqueue(say("msgpack")).await.unwrap();
    // Records are filed by their second, so the fixture has two.
    next_second().await;
    spread_job(url).await;
}

/// A job in the second partition. A new client chooses its partition at random.
async fn spread_job(url: &str) {
    loop {
        let valir = Valir::builder().partitions(2).connect(url).await.unwrap();
        let id = valir.enqueue(say("spread")).await.unwrap().id;
        if id.to_string().ends_with("010000") {
            return;
        }
        assert!(valir.job(id).cancel().await.unwrap());
    }
}

async fn keyed_jobs(valir: &Valir) {
    for n in 1..=3 {
        valir.enqueue(jobs::InLine { place: n }).await.unwrap();
        valir.enqueue(jobs::Limited { place: n }).await.unwrap();
        valir.enqueue(jobs::Merged { call: n }).await.unwrap();
        valir.enqueue(jobs::Collected { calls: vec![n] }).await.unwrap();
        valir.enqueue(jobs::Throttled { call: n }).await.unwrap();
    }
}

async fn schedules_and_groups(valir: &Valir) {
    let often = valir.schedule("often").every(Duration::from_millis(200));
    often.context(Tenant(8)).job(say("tick")).await.unwrap();
    let yearly = valir.schedule("yearly").cron("0 9 1 1 *").timezone("Asia/Tokyo");
    yearly.job(say("tick")).await.unwrap();
    let waiting = valir.group().add_all(["member 1", "member 2"].map(say));
    waiting.on_finish(say("finish")).await.unwrap();
}

async fn outbox_rows(valir: &Valir, database: &SqlitePool) {
    valir::outbox::migrate(database).await.unwrap();
    let mut tx = database.begin().await.unwrap();
    valir.enqueue(say("relayed")).in_tx(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    valir.outbox(database).relay().await.unwrap();

    let mut tx = database.begin().await.unwrap();
    let row = valir.enqueue(say("row")).context(Tenant(9)).idempotency_key("row").priority(1);
    row.delay(Duration::from_millis(1)).in_tx(&mut tx).await.unwrap();
    valir.enqueue(jobs::InLine { place: 4 }).in_tx(&mut tx).await.unwrap();
    valir.publish(jobs::Happened { line: "event row".into() }).in_tx(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
}

/// Last, so that they have not expired yet.
async fn leases(valir: &Valir) {
    for line in ["leased", "leased and cancelled"] {
        let id = valir.enqueue(say(line)).queue(LEASED).await.unwrap().id;
        let claim = valir.queue(LEASED).claim("recorder", Duration::from_secs(2)).await.unwrap();
        assert_eq!(claim.unwrap().envelope().id, id);
        if line != "leased" {
            assert!(valir.job(id).cancel().await.unwrap());
        }
    }
}
