//! `serial`: one job of a key at a time, in enqueue order.

use std::time::Duration;

use tokio::task::yield_now;
use valir::{JobContext, JobError, JobStatus, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::stage::{HOUR, Log, Stage, Tenant, assert_mentions};

const QUEUE: &str = "serial";

/// Fails its first `failures` attempts.
#[job(queue = "serial", serial(key = account), max_attempts = 3, backoff = "20ms")]
async fn post(
    account: u32,
    n: u32,
    #[serde(default)] failures: u32,
    job: &JobContext,
    log: &Log,
) -> Result<(), String> {
    log.note(format!("{account}: {n} starts"));
    yield_now().await;
    log.note(format!("{account}: {n} ends"));
    if job.attempt() > failures { Ok(()) } else { Err("failed".into()) }
}

#[job(queue = "serial", serial(key = account, name = "ledger"))]
async fn credit(account: u32, log: &Log) -> Result<(), JobError> {
    if log.lines().is_empty() {
        log.note(format!("credit {account} snoozes"));
        return Err(JobError::snooze(Duration::from_millis(20)));
    }
    log.note(format!("credit {account}"));
    Ok(())
}

#[job(queue = "serial-debits", serial(key = account, name = "ledger"))]
async fn debit(account: u32, log: &Log) {
    log.note(format!("debit {account}"));
}

fn entry(account: u32, n: u32) -> Post {
    Post { account, n, failures: 0 }
}

/// The log of an account whose entries ran in this order, none overlapping.
fn runs(account: u32, entries: impl IntoIterator<Item = u32>) -> Vec<String> {
    let run = |n| ["starts", "ends"].map(|edge| format!("{account}: {n} {edge}"));
    entries.into_iter().flat_map(run).collect()
}

fn of_account(account: u32, log: &[String]) -> Vec<String> {
    log.iter().filter(|line| line.starts_with(&format!("{account}:"))).cloned().collect()
}

async fn enqueue_raw(stage: &Stage, entries: u32) {
    let raw = |n| stage.queue.enqueue_raw("post", format!(r#"{{"account":1,"n":{n}}}"#));
    stage.valir.enqueue_batch((0..entries).map(raw)).await.unwrap();
}

on_both_backends!(
    each_key_runs_in_order_without_overlap_on_several_workers,
    a_failed_job_is_not_overtaken_while_it_waits_for_its_retry,
    a_dead_letter_frees_its_line,
    priority_does_not_reorder_a_line,
    a_delayed_job_joins_its_line_when_it_is_due,
    job_types_that_give_one_name_share_a_line_across_queues,
    each_tenant_has_a_line_of_its_own,
    a_job_whose_lease_expires_keeps_its_place_in_line,
    raw_jobs_pass_their_types_gate_in_order_and_use_no_attempt,
    raw_jobs_do_not_overlap_on_several_workers,
    a_raw_job_whose_key_cannot_be_read_fails_alone,
);

async fn each_key_runs_in_order_without_overlap_on_several_workers(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.start().await;
    for n in 0..50 {
        stage.valir.enqueue_batch((0..8).map(|account| entry(account, n))).await.unwrap();
    }
    let log = stage.finished().await;
    for account in 0..8 {
        assert_eq!(of_account(account, &log), runs(account, 0..50));
    }
}

async fn a_failed_job_is_not_overtaken_while_it_waits_for_its_retry(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue_batch([Post { failures: 2, ..entry(1, 0) }, entry(1, 1)]).await.unwrap();
    assert_eq!(stage.finished().await, runs(1, [0, 0, 0, 1]));
}

async fn a_dead_letter_frees_its_line(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue_batch([Post { failures: 9, ..entry(1, 0) }, entry(1, 1)]).await.unwrap();
    assert_eq!(stage.finished().await, runs(1, [0, 0, 0, 1]));
    assert_eq!(stage.stats().await.dead, 1);
}

async fn priority_does_not_reorder_a_line(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    for (n, priority) in [(0, -5), (1, 0), (2, 5)] {
        stage.valir.enqueue(entry(1, n)).priority(priority).await.unwrap();
    }
    stage.start().await;
    assert_eq!(stage.finished().await, runs(1, 0..3));
}

async fn a_delayed_job_joins_its_line_when_it_is_due(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(entry(1, 0)).delay(HOUR).await.unwrap();
    let prompt = stage.valir.enqueue(entry(1, 1)).await.unwrap().id;
    let claim = stage.claim().await.unwrap();
    assert_eq!(claim.envelope().id, prompt);

    stage.start().await;
    let soon = stage.valir.enqueue(entry(1, 2)).delay(Duration::from_millis(20)).await.unwrap().id;
    stage.reaches(soon, JobStatus::Held).await;
    claim.complete().await.unwrap();
    stage.log.seen("1: 2 ends").await;
    assert_eq!(stage.log.lines(), runs(1, [2]));
}

async fn job_types_that_give_one_name_share_a_line_across_queues(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(Credit { account: 1 }).await.unwrap();
    stage.valir.enqueue(Debit { account: 1 }).await.unwrap();
    stage.valir.enqueue(Credit { account: 1 }).await.unwrap();
    stage.worker().queues(["serial-debits"]).start().await.unwrap();
    stage.start().await;
    assert_eq!(stage.finished().await, ["credit 1 snoozes", "credit 1", "debit 1", "credit 1"]);
}

async fn each_tenant_has_a_line_of_its_own(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    for tenant in [1, 2, 1] {
        stage.valir.enqueue(entry(1, 0)).context(Tenant(tenant)).await.unwrap();
    }
    let stats = stage.stats().await;
    assert_eq!((stats.ready, stats.held), (2, 1));
}

async fn a_job_whose_lease_expires_keeps_its_place_in_line(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue_batch([entry(1, 0), entry(1, 1)]).await.unwrap();
    let abandoned = stage.queue.claim("test", Duration::from_millis(20)).await.unwrap();
    assert!(abandoned.is_some());
    stage.start().await;
    assert_eq!(stage.finished().await, runs(1, 0..2));
}

async fn raw_jobs_pass_their_types_gate_in_order_and_use_no_attempt(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(entry(1, 999)).await.unwrap();
    let ahead = stage.claim().await.unwrap();
    enqueue_raw(&stage, 400).await;
    stage.start().await;
    eventually("all are held", async || stage.stats().await.held == 400).await;

    let last = stage.queue.enqueue_raw("post", r#"{"account":1,"n":400}"#).await.unwrap().id;
    stage.reaches(last, JobStatus::Held).await;
    assert_eq!(stage.valir.job(last).details().await.unwrap().unwrap().envelope.attempts, 0);
    ahead.complete().await.unwrap();
    assert_eq!(stage.finished().await, runs(1, 0..=400));
}

async fn raw_jobs_do_not_overlap_on_several_workers(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.start().await;
    enqueue_raw(&stage, 300).await;
    let log = stage.finished().await;
    assert_eq!(log.len(), 600);
    for run in log.chunks(2) {
        assert_eq!(run[0].replace("starts", "ends"), run[1]);
    }
}

async fn a_raw_job_whose_key_cannot_be_read_fails_alone(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.queue.enqueue_raw("post", r#"{"n":0}"#).await.unwrap();
    enqueue_raw(&stage, 2).await;
    assert_eq!(stage.finished().await, runs(1, 0..2));
    let dead = stage.queue.dead().await.unwrap();
    assert_eq!(dead[0].errors.len(), 3, "it gets its type's attempts");
    assert_mentions(&dead[0].error().unwrap(), &["account"]);
}
