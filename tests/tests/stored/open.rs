//! What must come of each thing that `record.rs` stores.

use valir::{Envelope, JobContext, JobRef, JobStatus, Valir};
use valir_tests::eventually;

use crate::{
    jobs::{self, AGES, LEASED, Log, Phase, STAGED, WAITING},
    record::say,
    snapshot::{Snapshot, Stores},
};

/// Every run but the ticks.
const RUNS: &[&str] = &[
    "attempt 2 resumed at Some(42)",
    "callback",
    "collected [1, 2, 3, 4]",
    "context for tenant 7",
    "dead letter",
    "event",
    "event row",
    "finish",
    "in line 1",
    "in line 2",
    "in line 3",
    "in line 4",
    "large",
    "last member",
    "leased",
    "limited 1",
    "limited 2",
    "limited 3",
    "member 1",
    "member 2",
    "msgpack",
    "packed 1",
    "packed 2",
    "rated",
    "raw",
    "relayed",
    "row for tenant 9",
    "scheduled",
    "second step",
    "split",
    "spread",
    "throttled call 3",
    "unhandled",
    "unique call 4",
    "urgent",
];

pub async fn open_and_run(snapshot: &Snapshot) {
    let stores = Stores::holding(snapshot).await;
    valir::outbox::migrate(&stores.database).await.unwrap();
    let valir = Valir::connect(stores.redis.url()).await.unwrap();
    let job = |name: &str| valir.job(snapshot.ids[name]);

    jobs_are_as_they_were_left(&valir, &job).await;
    keys_still_hold(&valir, &job).await;
    for name in ["resumed", "chain", "dead", "scheduled"] {
        assert!(job(name).retry().await.unwrap(), "{name}");
    }
    valir.queue(STAGED).resume().await.unwrap();
    valir.outbox(&stores.database).relay().await.unwrap();

    let lines = run(&valir).await;
    let mut runs: Vec<_> = lines.iter().filter(|line| !line.starts_with("tick")).collect();
    let line_up: Vec<_> = runs.iter().filter(|line| line.starts_with("in line")).collect();
    assert!(line_up.is_sorted(), "{line_up:?}");
    runs.sort();
    assert_eq!(runs, RUNS);
    assert_eq!(job("split").result::<usize>().await.unwrap(), "split".len());
    assert_eq!(valir.queue(WAITING).stats().await.unwrap().expired, 1);
    assert!(valir.groups(None).await.unwrap().is_empty());
}

async fn jobs_are_as_they_were_left(valir: &Valir, job: &impl Fn(&str) -> JobRef) {
    assert_eq!(job("finished").result::<usize>().await.unwrap(), "finished".len());
    assert_eq!(job("cancelled").status().await.unwrap(), Some(JobStatus::Cancelled));
    assert_eq!(job("scheduled").status().await.unwrap(), Some(JobStatus::Scheduled));
    let dead = job("dead").details().await.unwrap().unwrap();
    assert_eq!((dead.status, dead.error()), (JobStatus::Dead, Some("it was doomed")));
    assert_eq!(valir.inspect().causes(10).await.unwrap().len(), 1);

    let staged = valir.queue(STAGED).stats().await.unwrap();
    assert_eq!((staged.paused, staged.unhandled, staged.dead), (true, 1, 1));
    assert_eq!(valir.groups(None).await.unwrap().len(), 2);
    let schedules = valir.schedules(None).await.unwrap();
    for name in ["often", "yearly"] {
        assert!(schedules.iter().any(|schedule| schedule.name == name), "{name}");
    }
}

async fn keys_still_hold(valir: &Valir, job: &impl Fn(&str) -> JobRef) {
    let again = valir.enqueue(say("again")).idempotency_key("once").await.unwrap();
    assert_eq!(again.id, job("finished").id());
    assert!(valir.enqueue(jobs::Merged { call: 4 }).await.unwrap().is_duplicate);
    assert!(valir.enqueue(jobs::Collected { calls: vec![4] }).await.unwrap().is_duplicate);

    assert!(valir.lock("held").try_acquire().await.unwrap().is_none());
    assert!(!valir.rate_limiter("limiter", 1, AGES).check("spent").await.unwrap().allowed);
    let cache = valir.cache::<String>("cache").open().await.unwrap();
    assert_eq!(cache.get("key").await.unwrap().as_deref(), Some("value"));
}

/// Until the queues hold only ticks, and a tick has fired that this build worked out.
async fn run(valir: &Valir) -> Vec<String> {
    let log = Log::default();
    let raw = log.clone();
    let unknown = move |envelope: Envelope, _: JobContext| {
        raw.say(String::from_utf8_lossy(&envelope.payload));
        async {}
    };
    let worker = jobs::worker(valir, Phase::Opening, &log).handle_raw("unknown", unknown);
    let worker = worker.queues([WAITING, STAGED, LEASED, "listener"]).start().await.unwrap();
    valir.pending().flush().await.unwrap();

    let ticks = || log.lines().iter().filter(|line| *line == "tick for tenant 8").count();
    eventually("the schedule goes on", async || ticks() >= 2).await;
    let others = || log.lines().iter().filter(|line| !line.starts_with("tick")).count();
    eventually("as many jobs have run as should", async || others() >= RUNS.len()).await;
    for name in ["often", "yearly"] {
        assert!(valir.unschedule(name).await.unwrap());
    }
    // The declared schedule keeps its next tick.
    let left =
        [(WAITING, 0), (STAGED, 1), (LEASED, 0)].map(|(name, left)| (valir.queue(name), left));
    for (queue, left) in left.into_iter().chain([(valir.subscription("happened", "listener"), 0)]) {
        eventually(&format!("{} is drained", queue.name()), async || {
            let stats = queue.stats().await.unwrap();
            stats.waiting() + stats.running + stats.dead == left
        })
        .await;
    }
    worker.stop().await.unwrap();
    log.lines()
}
