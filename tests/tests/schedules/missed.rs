//! What becomes of the ticks that could not run at their time.

use std::time::{Duration, SystemTime};

use valir::{JobContext, Missed, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::clock::{Clock, HOUR, OFTEN, Runs, ago};

on_both_backends!(
    after_downtime_one_run_stands_for_all_missed_ticks,
    with_all_each_missed_tick_runs_in_order,
    with_skip_no_missed_tick_runs,
    with_skip_a_stored_tick_is_dropped_once_it_is_late,
    one_run_stands_for_the_ticks_that_pass_during_a_long_one,
    a_tick_that_expires_leaves_the_missed_ones_that_have_not,
);

/// How many hours after its start each tick is that runs, when four have been missed.
async fn after_downtime(store: &Store, missed: Option<Missed>) -> Vec<u64> {
    let (clock, start) = (Clock::new(store).await, ago(HOUR * 7 / 2));
    let bell = clock.bell().every(HOUR).starting_at(start);
    missed.into_iter().fold(bell, valir::Schedule::missed).await.unwrap();
    clock.start().await;
    let info = clock.caught_up().await;
    assert_eq!(info.next_tick, Some(start + 4 * HOUR));
    assert_eq!(info.last_tick, clock.runs.ticks().pop());
    clock.runs.ticks().iter().map(|it| it.duration_since(start).unwrap().as_secs() / 3600).collect()
}

async fn after_downtime_one_run_stands_for_all_missed_ticks(store: &Store) {
    assert_eq!(after_downtime(store, None).await, [0]);
}

async fn with_all_each_missed_tick_runs_in_order(store: &Store) {
    assert_eq!(after_downtime(store, Some(Missed::All)).await, [0, 1, 2, 3]);
}

async fn with_skip_no_missed_tick_runs(store: &Store) {
    assert!(after_downtime(store, Some(Missed::Skip)).await.is_empty());
}

async fn with_skip_a_stored_tick_is_dropped_once_it_is_late(store: &Store) {
    let (clock, interval) = (Clock::new(store).await, Duration::from_millis(300));
    let queue = clock.valir.queue("ticks");
    queue.pause().await.unwrap();
    clock.start().await;
    clock.bell().every(interval).missed(Missed::Skip).await.unwrap();
    eventually("a tick is stored", async || clock.info().await.tick.is_some()).await;
    let late = clock.info().await.next_tick.unwrap();
    eventually("the next is due", async || SystemTime::now() > late + interval * 11 / 10).await;

    queue.resume().await.unwrap();
    assert!(clock.runs.reach(1).await[0].tick > late + interval);
    assert!(queue.stats().await.unwrap().expired >= 1);
}

async fn one_run_stands_for_the_ticks_that_pass_during_a_long_one(store: &Store) {
    let clock = Clock::new(store).await;
    clock.runs.hold(true);
    clock.start().await;
    clock.bell().every(OFTEN).await.unwrap();
    let first = clock.runs.reach(1).await.remove(0);
    eventually("many ticks pass", async || first.started.elapsed().unwrap() > 25 * OFTEN).await;
    let released = SystemTime::now();
    clock.runs.hold(false);

    let runs = clock.runs.reach(3).await;
    assert!(runs[1].tick < released && runs[2].tick > released, "{runs:?}");
}

#[job(queue = "ticks", expires = "45m")]
async fn perishable(runs: &Runs, job: &JobContext) {
    runs.note("", job).await;
}

async fn a_tick_that_expires_leaves_the_missed_ones_that_have_not(store: &Store) {
    let (clock, start) = (Clock::new(store).await, ago(HOUR * 7 / 2));
    let schedule = clock.valir.schedule("perishable").every(HOUR).starting_at(start);
    schedule.job(Perishable).await.unwrap();
    clock.start().await;
    assert_eq!(clock.runs.reach(1).await[0].tick, start + 3 * HOUR);
}
