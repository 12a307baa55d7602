//! Jobs that wait behind a key: what they cost, and what becomes of the line when they go.

use std::{collections::BTreeMap, time::Duration};

use valir::{JobContext, JobId, JobStatus, Valir, job};
use valir_tests::{Server, Store, eventually, on_both_backends, soon};

use crate::stage::{HOUR, Log, Stage, Tenant};

const QUEUE: &str = "held";

#[job(queue = "held", serial(key = key))]
async fn step(key: u32, n: u32, job: &JobContext, log: &Log) {
    log.note(format!("{key}.{n} on attempt {}", job.attempt()));
}

#[job(queue = "held", serial(key = n % 5), unique(key = n % 20), backoff = "1ms")]
async fn churn(n: u32, _padding: String, job: &JobContext) -> Result<(), String> {
    if n.is_multiple_of(7) && job.attempt() == 1 { Err("failed".into()) } else { Ok(()) }
}

/// A line of key 0.
async fn line_up<const N: usize>(stage: &Stage) -> [JobId; N] {
    let all = stage.valir.enqueue_batch((0..).take(N).map(|n| Step { key: 0, n })).await.unwrap();
    std::array::from_fn(|index| all[index].id)
}

on_both_backends!(
    held_jobs_take_no_slot_use_no_attempt_and_hold_up_no_other_key,
    cancelling_a_held_job_closes_the_gap,
    cancelling_the_head_of_a_line_admits_the_next_wherever_the_head_waits,
    a_cancelled_run_keeps_its_line_until_it_ends,
    a_held_job_cannot_be_hurried,
    a_retried_dead_letter_joins_the_back_of_its_line,
    purge_removes_held_jobs_and_leaves_the_running_one_its_turn,
    purging_one_queue_admits_the_jobs_of_another,
);

async fn held_jobs_take_no_slot_use_no_attempt_and_hold_up_no_other_key(store: &Store) {
    const HELD: u32 = 30_000;
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue_batch((0..=HELD).map(|n| Step { key: 0, n })).await.unwrap();
    let head = stage.claim().await.unwrap();
    stage.worker().concurrency(1).start().await.unwrap();

    let others = stage.valir.enqueue_batch((0..50).map(|n| Step { key: 1, n })).track();
    others.await.unwrap()[49].result().await.unwrap();
    let stats = stage.stats().await;
    assert_eq!((stats.held, stats.ready, stats.running), (HELD.into(), 0, 1));
    assert_eq!(stage.log.lines().len(), 50);

    head.complete().await.unwrap();
    stage.log.seen("0.1 on attempt 1").await;
}

async fn cancelling_a_held_job_closes_the_gap(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let [_, second, _] = line_up(&stage).await;
    assert!(stage.valir.job(second).cancel().await.unwrap());
    assert_eq!(stage.stats().await.held, 1);
    stage.start().await;
    assert_eq!(stage.finished().await, ["0.0 on attempt 1", "0.2 on attempt 1"]);
}

async fn cancelling_the_head_of_a_line_admits_the_next_wherever_the_head_waits(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let [ready, snoozed, third, fourth] = line_up(&stage).await;
    assert!(stage.valir.job(ready).cancel().await.unwrap());
    stage.claim().await.unwrap().release(HOUR).await.unwrap();
    assert_eq!(stage.status(third).await, Some(JobStatus::Held));

    assert!(stage.valir.job(snoozed).cancel().await.unwrap());
    assert_eq!(stage.status(third).await, Some(JobStatus::Ready));
    assert_eq!(stage.status(fourth).await, Some(JobStatus::Held));
}

async fn a_cancelled_run_keeps_its_line_until_it_ends(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let [first, second] = line_up(&stage).await;
    let running = stage.claim().await.unwrap();
    assert!(stage.valir.job(first).cancel().await.unwrap());
    assert_eq!(stage.status(second).await, Some(JobStatus::Held));
    running.fail("cancelled").await.unwrap();
    assert_eq!(stage.status(second).await, Some(JobStatus::Ready));
}

async fn a_held_job_cannot_be_hurried(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let [_, held] = line_up(&stage).await;
    let delayed = stage.valir.enqueue(Step { key: 0, n: 2 }).delay(HOUR).await.unwrap().id;
    assert!(!stage.valir.job(held).retry().await.unwrap());
    assert!(stage.valir.job(delayed).retry().await.unwrap());
    assert_eq!(stage.stats().await.held, 2);
}

async fn a_retried_dead_letter_joins_the_back_of_its_line(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let dead = stage.valir.enqueue(Step { key: 0, n: 9 }).max_attempts(1).await.unwrap().id;
    line_up::<2>(&stage).await;
    stage.claim().await.unwrap().fail("failed").await.unwrap();
    assert!(stage.valir.job(dead).retry().await.unwrap());
    stage.start().await;
    let expected = ["0.0 on attempt 1", "0.1 on attempt 1", "0.9 on attempt 1"];
    assert_eq!(stage.finished().await, expected);
}

async fn purge_removes_held_jobs_and_leaves_the_running_one_its_turn(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    line_up::<1000>(&stage).await;
    let running = stage.claim().await.unwrap();
    assert_eq!(stage.queue.purge().await.unwrap(), 999);

    let [next] = line_up(&stage).await;
    assert_eq!(stage.status(next).await, Some(JobStatus::Held));
    running.complete().await.unwrap();
    assert_eq!(stage.status(next).await, Some(JobStatus::Ready));
}

async fn purging_one_queue_admits_the_jobs_of_another(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let ahead = (0..3).map(|n| Step { key: 0, n });
    stage.valir.enqueue_batch(ahead).queue("unserved").await.unwrap();
    stage.valir.enqueue(Step { key: 0, n: 3 }).await.unwrap();
    assert_eq!(stage.valir.queue("unserved").purge().await.unwrap(), 3);
    assert_eq!(stage.finished().await, ["0.3 on attempt 1"]);
}

/// The keys that will not expire, each with the size of its dump.
pub fn lasting_keys(server: &Server) -> BTreeMap<Vec<u8>, usize> {
    const SCRIPT: &str = "local found = {}
        for _, key in ipairs(redis.call('KEYS', '*')) do
          if redis.call('PTTL', key) == -1 then
            table.insert(found, key)
            table.insert(found, #redis.call('DUMP', key))
          end
        end
        return found";
    server.call(&["EVAL", SCRIPT, "0"])
}

async fn churn_through(stage: &Stage, jobs: u32) {
    let request = |n: u32| {
        let padding = "x".repeat(if n.is_multiple_of(50) { 200_000 } else { 0 });
        let request = match n % 3 {
            0 => stage.queue.enqueue_raw("churn", format!(r#"{{"n":{n},"padding":"{padding}"}}"#)),
            1 => stage.valir.enqueue(Churn { n, padding }).delay(Duration::from_millis(5)),
            _ => stage.valir.enqueue(Churn { n, padding }).idempotency_key(n.to_string()),
        };
        request.context(Tenant(n % 11))
    };
    stage.valir.enqueue_batch((0..jobs).map(request)).await.unwrap();
    stage.queue.purge().await.unwrap();

    let worker = stage.start().await;
    let handles = stage.valir.enqueue_batch((0..jobs).map(request)).track().await.unwrap();
    for handle in handles.iter().step_by(13) {
        handle.cancel().await.unwrap();
    }
    stage.finished().await;
    worker.stop().await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn redis_returns_to_its_baseline_after_keyed_work() {
    let store = Store::Redis(Server::start());
    let Store::Redis(server) = &store else { unreachable!() };
    let brief = Duration::from_millis(100);
    let builder = Valir::builder().keep_results(brief).idempotency_window(brief);
    let stage = Stage::with(&store, QUEUE, builder).await;
    soon(churn_through(&stage, 2000)).await;

    let left = lasting_keys(server);
    let names: Vec<_> = left.keys().map(|key| String::from_utf8_lossy(key)).collect();
    assert!(left.len() <= 5 && left.values().all(|bytes| *bytes < 200), "{names:?}");
    // What may outlast the windows is a receipt for each of the client's few lanes.
    eventually("results and keys expire", async || server.call::<u32>(&["DBSIZE"]) < 20).await;
}
