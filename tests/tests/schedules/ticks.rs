//! A tick is a job that fires once, and that nothing done to it keeps the next from coming.

use std::{collections::HashSet, time::Duration};

use valir::{JobContext, JobStatus, Missed, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::clock::{Clock, HOUR, OFTEN, Runs, ago, ringing};

on_both_backends!(
    a_tick_fires_once_and_never_early_however_many_workers_run,
    ticks_of_one_schedule_never_overlap,
    a_tick_that_waits_for_its_retry_holds_up_no_other,
    a_tick_that_dies_holds_up_no_other,
    a_tick_that_is_removed_before_its_time_is_stored_again,
    a_tick_that_is_run_early_still_fires_at_its_time,
    a_call_of_a_unique_job_does_not_merge_into_a_tick,
    raw_claims_keep_a_schedule_going,
    ticks_of_like_schedules_are_held_only_by_their_own_keys,
);

async fn a_tick_fires_once_and_never_early_however_many_workers_run(store: &Store) {
    let clock = Clock::new(store).await;
    for _ in 0..5 {
        clock.start().await;
    }
    clock.bell().every(OFTEN).missed(Missed::All).await.unwrap();
    let runs = clock.runs.reach(30).await;
    for pair in runs.windows(2) {
        assert_eq!(pair[1].tick, pair[0].tick + OFTEN);
    }
    assert!(runs.iter().all(|run| run.started >= run.tick));
    assert_eq!(runs.iter().map(|run| run.id).collect::<HashSet<_>>().len(), runs.len());
}

async fn ticks_of_one_schedule_never_overlap(store: &Store) {
    let clock = Clock::new(store).await;
    let (queue, _workers) =
        (clock.valir.queue("ticks"), [clock.start().await, clock.start().await]);
    clock.bell().every(OFTEN).job(ringing("fail")).max_attempts(1).await.unwrap();
    let first = clock.runs.reach(2).await[0].id;

    // Not even a revived dead letter, or the tick of a new timing, runs beside one that is held up.
    clock.runs.hold(true);
    eventually("a run is held up", async || clock.runs.is_holding_one()).await;
    assert!(clock.valir.job(first).retry().await.unwrap());
    clock.bell().every(OFTEN / 2).await.unwrap();
    eventually("both wait for it", async || queue.stats().await.unwrap().held == 2).await;
    assert_eq!(queue.stats().await.unwrap().running, 1);

    let count = clock.runs.all().len();
    clock.runs.hold(false);
    assert!(clock.runs.reach(count + 2).await[count..].iter().any(|run| run.id == first));
}

async fn a_failed_tick_holds_up_no_other(store: &Store, attempts: u32, status: JobStatus) {
    let clock = Clock::new(store).await;
    clock.bell().every(OFTEN).job(ringing("fail")).max_attempts(attempts).await.unwrap();
    clock.start().await;
    let runs = clock.runs.reach(3).await;
    assert_eq!(clock.valir.job(runs[0].id).status().await.unwrap(), Some(status));
}

async fn a_tick_that_waits_for_its_retry_holds_up_no_other(store: &Store) {
    a_failed_tick_holds_up_no_other(store, 2, JobStatus::Scheduled).await;
}

async fn a_tick_that_dies_holds_up_no_other(store: &Store) {
    a_failed_tick_holds_up_no_other(store, 1, JobStatus::Dead).await;
}

async fn a_tick_that_is_removed_before_its_time_is_stored_again(store: &Store) {
    let clock = Clock::new(store).await;
    clock.start().await;
    clock.bell().every(HOUR).await.unwrap();
    let first = clock.caught_up().await;
    assert!(clock.valir.job(first.tick.unwrap()).cancel().await.unwrap());
    let second = clock.caught_up().await;
    assert!(clock.valir.queue("ticks").purge().await.unwrap() >= 1);
    let third = clock.caught_up().await;

    assert_eq!([second.next_tick, third.next_tick], [first.next_tick; 2]);
    assert!(first.tick != second.tick && second.tick != third.tick);
    assert_eq!((clock.waiting().await, clock.runs.all().len()), (1, 0));
}

async fn a_tick_that_is_run_early_still_fires_at_its_time(store: &Store) {
    let clock = Clock::new(store).await;
    clock.start().await;
    clock.bell().every(HOUR).await.unwrap();
    let first = clock.caught_up().await;
    assert!(clock.valir.job(first.tick.unwrap()).retry().await.unwrap());
    eventually("it has run", async || clock.info().await.tick != first.tick).await;
    assert_eq!(clock.caught_up().await.next_tick, first.next_tick);
    assert_eq!(clock.runs.all().len(), 1);
}

#[job(queue = "ticks", unique)]
async fn refresh(runs: &Runs, job: &JobContext) {
    runs.note("refresh", job).await;
}

async fn a_call_of_a_unique_job_does_not_merge_into_a_tick(store: &Store) {
    let clock = Clock::new(store).await;
    clock.start().await;
    clock.valir.schedule("refresh").every(HOUR).job(Refresh).await.unwrap();
    let tick = clock.caught_up().await.tick;
    let call = clock.valir.enqueue(Refresh).await.unwrap();
    assert_eq!(clock.runs.reach(1).await[0].id, call.id);
    assert_eq!((call.is_duplicate, clock.info().await.tick), (false, tick));
}

async fn raw_claims_keep_a_schedule_going(store: &Store) {
    let clock = Clock::new(store).await;
    let start = ago(HOUR * 5 / 2);
    clock.bell().every(HOUR).starting_at(start).missed(Missed::All).await.unwrap();
    let (queue, mut ticks) = (clock.valir.queue("ticks"), Vec::new());
    while let Some(claim) = queue.claim("raw", Duration::from_secs(30)).await.unwrap() {
        ticks.push(claim.envelope().created_at);
        claim.complete().await.unwrap();
    }
    assert_eq!(ticks, [start, start + HOUR, start + 2 * HOUR]);
}

#[job(queue = "ticks", serial(key = line))]
async fn march(line: u8, runs: &Runs, job: &JobContext) {
    runs.note(&line.to_string(), job).await;
}

async fn ticks_of_like_schedules_are_held_only_by_their_own_keys(store: &Store) {
    let (clock, start) = (Clock::new(store).await, ago(HOUR / 2));
    for name in 0..12 {
        let schedule = clock.valir.schedule(name.to_string()).every(HOUR).starting_at(start);
        schedule.job(March { line: name % 4 }).await.unwrap();
    }
    clock.runs.hold(true);
    clock.start().await;
    let lines: HashSet<_> = clock.runs.reach(4).await.into_iter().map(|run| run.text).collect();
    let queue = clock.valir.queue("ticks");
    assert_eq!((lines.len(), queue.stats().await.unwrap().held), (4, 8));

    clock.runs.hold(false);
    eventually("each has its next tick", async || queue.stats().await.unwrap().scheduled == 12)
        .await;
    assert_eq!(clock.runs.all().len(), 12);
}
