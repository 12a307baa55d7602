//! When the work is done, Redis is back where it started.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use valir::{JobContext, JobError, JobResult, Valir, job};
use valir_tests::{Server, eventually};

use crate::scene::{key, used_memory};

const QUEUE: &str = "leaks";
const WINDOW: Duration = Duration::from_millis(200);
/// Jobs of each unusual kind in a round. Plain ones, which cost least, make up the rest.
const EACH: u64 = 100;
const ROUND: u64 = 50_000;
const ROUNDS: u64 = 20;

#[job(queue = "leaks")]
async fn plain(runs: &AtomicU64) {
    runs.fetch_add(1, Ordering::Relaxed);
}

#[job(queue = "leaks")]
async fn large(_cargo: String) {}

#[job(queue = "leaks", unique)]
async fn merged(_n: u64) {}

#[job(queue = "leaks", serial(key = n / 4))]
async fn in_line(n: u64) -> JobResult<u64> {
    Ok(n)
}

#[job(queue = "leaks", backoff = "1ms")]
async fn retried(job: &JobContext) -> JobResult {
    job.save_progress(&job.attempt()).await?;
    if job.attempt() == 1 { Err("the first attempt".into()) } else { Ok(()) }
}

#[job(queue = "leaks")]
async fn doomed(_cargo: String) -> Result<(), JobError> {
    Err(JobError::permanent("it never works"))
}

/// Jobs of every kind that ends by running. `first` makes this round's keys its own.
async fn enqueue_kinds(valir: &Valir, first: u64) {
    let (numbers, cargo) =
        (|| first..first + EACH, |n| "x".repeat(if n % 2 == 0 { 9000 } else { 9 }));
    let once = |n: u64| valir.enqueue(Plain).idempotency_key(n.to_string());
    let ranked = |rank| valir.enqueue(Plain).priority(rank);
    valir.enqueue_batch(numbers().map(once)).await.unwrap();
    valir.enqueue_batch((-50..50).map(ranked)).await.unwrap();
    valir.enqueue_batch(numbers().map(|_| Plain)).delay(WINDOW / 10).await.unwrap();
    valir.enqueue_batch(numbers().map(|_| Plain)).track().await.unwrap();
    valir.enqueue_batch(numbers().map(|n| Large { cargo: cargo(n) })).await.unwrap();
    valir.enqueue_batch(numbers().map(|n| Merged { n: n / 2 })).track().await.unwrap();
    valir.enqueue_batch(numbers().map(|n| InLine { n })).await.unwrap();
    valir.enqueue_batch(numbers().map(|_| Retried)).await.unwrap();
    valir.enqueue_batch(numbers().map(|n| Doomed { cargo: cargo(n) })).await.unwrap();

    // These end by being cancelled or purged.
    let unknown = |n| valir.queue(QUEUE).enqueue_raw(format!("unknown-{}", n / 10), cargo(n));
    let later = |n| valir.enqueue(InLine { n: n + EACH }).delay(Duration::from_hours(1));
    let unknown = valir.enqueue_batch(numbers().map(unknown)).await.unwrap();
    let later = valir.enqueue_batch(numbers().map(later)).await.unwrap();
    for job in unknown.iter().chain(&later).step_by(5) {
        assert!(valir.job(job.id).cancel().await.unwrap());
    }
}

const KINDS: u64 = 11;

async fn round(valir: &Valir, first: u64, jobs: u64) {
    let queue = valir.queue(QUEUE);
    valir.enqueue_batch((KINDS * EACH..jobs).map(|_| Plain)).await.unwrap();
    enqueue_kinds(valir, first).await;
    eventually("only jobs that cannot run are left", async || {
        let stats = queue.stats().await.unwrap();
        stats.running == 0 && stats.waiting() == 2 * (EACH - EACH / 5) && stats.dead == EACH
    })
    .await;
    queue.purge().await.unwrap();
    for letter in queue.dead().await.unwrap() {
        assert!(valir.job(letter.envelope.id).delete().await.unwrap());
    }
}

/// The keys that never expire, but for the wake-up marker, which a waiting worker may have taken.
fn lasting_keys(server: &Server) -> BTreeSet<String> {
    let names = server.call::<Vec<Vec<u8>>>(&["KEYS", "*"]).into_iter();
    let lasting = names.filter(|name| server.query::<i64>(redis::cmd("PTTL").arg(name)) == -1);
    let names = lasting.map(|name| name.escape_ascii().to_string());
    names.filter(|name| *name != key("wake:leaks")).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_million_jobs_of_every_kind_leave_redis_at_its_baseline() {
    let server = Server::without_statistics();
    let builder = Valir::builder().keep_results(WINDOW).idempotency_window(WINDOW);
    let valir = builder.connect(server.url()).await.unwrap();
    let runs = Arc::new(AtomicU64::new(0));
    let run = async |rounds, jobs| {
        let worker = valir.worker().queues([QUEUE]).shared_state(runs.clone());
        let worker = worker.start().await.unwrap();
        for number in rounds {
            round(&valir, number * 2 * EACH, jobs).await;
        }
        worker.stop().await.unwrap();
    };

    // A small round loads the scripts.
    run(0..1, KINDS * EACH).await;
    let baseline = used_memory(&server);
    runs.store(0, Ordering::Relaxed);
    run(1..ROUNDS + 1, ROUND).await;
    assert_eq!(runs.load(Ordering::Relaxed), ROUNDS * (ROUND - (KINDS - 4) * EACH));

    assert_eq!(lasting_keys(&server), [key("meta")].into());
    assert!(server.call::<u64>(&["MEMORY", "USAGE", &key("meta")]) < 500);
    // What outlasts the windows is a receipt for each call that was in flight at once.
    eventually("the windows have passed", async || server.call::<u64>(&["DBSIZE"]) < 200).await;
    let is_back = async || used_memory(&server) < baseline + (256 << 10);
    eventually("the memory is back", is_back).await;
}
