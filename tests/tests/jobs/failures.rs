//! An error, a panic or a timeout uses one attempt, and harms nothing else.

use std::{future::pending, time::Duration};

use valir::{JobContext, JobResult, JobStatus, Valir, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{
    probe::{Fail, Note, Probe},
    rig::{HOUR, Rig, assert_says, becomes, dead_letter, details, status},
};

on_both_backends!(
    a_job_that_always_fails_runs_exactly_max_attempts_times,
    a_failed_job_waits_for_its_backoff_with_its_error,
    a_dead_letter_keeps_its_payload_and_its_last_five_errors,
    a_failure_in_a_batch_repeats_none_of_its_neighbours,
    a_panic_is_a_failed_attempt_and_the_worker_lives,
    a_timeout_is_a_failed_attempt_and_frees_the_slot,
    a_thread_past_its_timeout_keeps_its_slot_until_it_returns,
    a_stored_error_is_cut_at_8_kib_between_characters,
    saved_progress_reaches_the_next_attempt,
);

#[job(max_attempts = 3, backoff = "1ms")]
async fn fail_thrice(job: &JobContext, probe: &Probe) -> Result<(), String> {
    probe.record(0, job);
    Err("no".into())
}

async fn a_job_that_always_fails_runs_exactly_max_attempts_times(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let dead = dead_letter(&rig.put(FailThrice).await).await;

    assert_eq!(rig.probe.attempts(), [1, 2, 3]);
    assert_eq!((dead.envelope.attempts, dead.envelope.max_attempts, dead.crashes), (3, 3, 0));
    assert_eq!(rig.counts().await, [0, 0, 0, 1]);
}

async fn a_failed_job_waits_for_its_backoff_with_its_error(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let job = rig.send(rig.valir.enqueue(Fail { n: 0 }).backoff(HOUR * 2)).await;
    becomes(&job, Some(JobStatus::Scheduled)).await;

    let waiting = details(&job).await;
    let wait = waiting.scheduled_for.duration_since(waiting.envelope.created_at).unwrap();
    assert!((HOUR * 2..HOUR * 3).contains(&wait), "{wait:?}");
    assert_eq!((waiting.envelope.attempts, waiting.error()), (1, Some("attempt 1 failed")));
}

async fn a_dead_letter_keeps_its_payload_and_its_last_five_errors(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let request = rig.valir.enqueue(Fail { n: 9 }).max_attempts(7).backoff(Duration::ZERO);
    let dead = dead_letter(&rig.send(request).await).await;

    assert_eq!(dead.envelope.payload, br#"{"n":9}"#);
    let kept = dead.errors.into_iter().map(|it| (it.attempt, it.error)).collect::<Vec<_>>();
    assert_eq!(kept, (3..=7).map(|n| (n, format!("attempt {n} failed"))).collect::<Vec<_>>());
}

async fn a_failure_in_a_batch_repeats_none_of_its_neighbours(store: &Store) {
    let rig = Rig::on(store).await;
    let request = |n| match n % 10 {
        3 => rig.valir.enqueue(Fail { n }).max_attempts(1),
        _ => rig.valir.enqueue(Note { n }),
    };
    rig.send_all((0..200).map(request)).await;
    rig.start().await;

    rig.reach([0, 0, 0, 20]).await;
    rig.probe.assert_each_ran_once(200);
}

#[job(max_attempts = 2, backoff = "1ms")]
async fn panic_async(text: Option<String>) {
    tokio::task::yield_now().await;
    panic_with(text);
}

#[job(blocking, max_attempts = 2, backoff = "1ms")]
fn panic_blocking(text: Option<String>) {
    panic_with(text);
}

fn panic_with(text: Option<String>) {
    match text {
        Some(text) => panic!("{text}"),
        None => std::panic::panic_any(7),
    }
}

async fn a_panic_is_a_failed_attempt_and_the_worker_lives(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().concurrency(1).blocking_concurrency(1).start().await.unwrap();
    for (text, error) in [(Some("boom"), "panicked: boom"), (None, "panicked: no message")] {
        let text = || text.map(String::from);
        let on_task = rig.put(PanicAsync { text: text() }).await;
        for job in [on_task, rig.put(PanicBlocking { text: text() }).await] {
            let dead = dead_letter(&job).await;
            assert_eq!((dead.envelope.attempts, dead.crashes, dead.error()), (2, 0, Some(error)));
        }
    }
    becomes(&rig.put(Note { n: 0 }).await, None).await;
}

#[job(timeout = "20ms", max_attempts = 2, backoff = "1ms")]
async fn hang() {
    pending::<()>().await;
}

async fn a_timeout_is_a_failed_attempt_and_frees_the_slot(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().concurrency(1).start().await.unwrap();
    let dead = dead_letter(&rig.put(Hang).await).await;

    assert_eq!(dead.errors.len(), 2);
    assert_says(dead.error().unwrap(), &["timed out", "20ms"]);
}

#[job(blocking, timeout = "10ms", max_attempts = 1)]
fn overstay(job: &JobContext, probe: &Probe) -> Result<(), valir::Error> {
    while !job.is_cancelled() {
        std::thread::sleep(Duration::from_millis(1));
    }
    probe.record(0, job);
    probe.block_until_opened();
    job.check_cancelled()
}

async fn a_thread_past_its_timeout_keeps_its_slot_until_it_returns(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().concurrency(1).start().await.unwrap();
    let job = rig.put(Overstay).await;
    rig.probe.reach(1).await;
    rig.put(Note { n: 1 }).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!((status(&job).await, rig.probe.numbers()), (Some(JobStatus::Running), vec![0]));

    rig.probe.open();
    assert_says(dead_letter(&job).await.error().unwrap(), &["timed out"]);
    rig.probe.reach(2).await;
}

#[job(max_attempts = 1)]
async fn ramble() -> Result<(), String> {
    Err("€".repeat(10_000))
}

async fn a_stored_error_is_cut_at_8_kib_between_characters(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let dead = dead_letter(&rig.put(Ramble).await).await;
    assert_eq!(dead.error(), Some(&*"€".repeat(8192 / 3)));
}

#[job(backoff = "1ms")]
async fn count_to_three(job: &JobContext, probe: &Probe) -> JobResult {
    let reached = job.progress::<u32>()?.unwrap_or(0) + 1;
    probe.record(reached, job);
    job.save_progress(&reached).await?;
    if reached < 3 { Err("not yet".into()) } else { Ok(()) }
}

async fn saved_progress_reaches_the_next_attempt(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all([CountToThree, CountToThree]).await;
    rig.start().await;
    eventually("both have ended", async || rig.counts().await == [0; 4]).await;

    let mut reached = rig.probe.numbers();
    reached.sort_unstable();
    assert_eq!(reached, [1, 1, 2, 2, 3, 3]);
}

/// Checks the waits between runs against `min(cap, base × 2ⁿ) + random(0, base / 4)`.
#[track_caller]
fn assert_backs_off(gaps: &[Duration], base: Duration, cap: Duration) {
    // tokio's timers round up to a millisecond.
    let jitter = base / 4 + Duration::from_millis(2);
    for (n, gap) in (0..).zip(gaps) {
        let least = cap.min(base * 2_u32.pow(n));
        assert!((least..=least + jitter).contains(gap), "retry {n} waited {gap:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_20_attempts_back_off_from_10_seconds_to_an_hour() {
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    let job = rig.put(Fail { n: 0 }).await;
    rig.probe.reach(20).await;

    assert_eq!(dead_letter(&job).await.envelope.attempts, 20);
    let gaps = rig.probe.gaps();
    assert_backs_off(&gaps, Duration::from_secs(10), HOUR);
    assert!(gaps[10..].iter().any(|gap| *gap != gaps[10]), "there is no jitter");
}

#[job(max_attempts = 6, backoff = "2s", max_backoff = "11s")]
async fn back_off(job: &JobContext, probe: &Probe) -> JobResult {
    probe.record(0, job);
    Err("no".into())
}

#[tokio::test(start_paused = true)]
async fn backoff_and_max_backoff_shape_the_waits() {
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    rig.put(BackOff).await;
    rig.probe.reach(6).await;
    assert_backs_off(&rig.probe.gaps(), Duration::from_secs(2), Duration::from_secs(11));
}
