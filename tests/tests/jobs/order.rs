//! Each job runs once, by priority and then in the order it came, and never before its time.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use tokio::time::Instant;
use valir::{JobStatus, Valir};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::{Nap, Note, notes},
    rig::{HOUR, Rig, details, status},
};

on_both_backends!(
    many_producers_and_workers_run_each_job_once,
    jobs_of_one_priority_run_first_in_first_out,
    jobs_that_were_claimed_ahead_and_handed_back_keep_their_order,
    workers_that_stop_at_full_speed_leave_the_rest_in_order,
    a_higher_priority_runs_first,
    batches_and_single_jobs_keep_their_order,
    a_delayed_job_never_starts_early,
    a_time_in_the_past_means_now,
    an_earlier_delay_wakes_a_worker_that_waits_for_a_later_one,
    delayed_jobs_run_by_their_time_and_then_their_priority,
    delayed_jobs_with_one_time_run_in_the_order_they_came,
    the_longest_delay_is_not_mistaken_for_none,
);

async fn many_producers_and_workers_run_each_job_once(store: &Store) {
    let rig = Rig::on(store).await;
    for concurrency in [1, 7, 100] {
        rig.worker().concurrency(concurrency).start().await.unwrap();
    }
    let produce = async |first: u32| {
        rig.put_all(notes(first..first + 80)).await;
        for job in notes(first + 80..first + 100) {
            rig.put(job).await;
        }
    };
    join_all((0..30).map(|producer| produce(producer * 100))).await;

    rig.reach([0; 4]).await;
    rig.probe.assert_each_ran_once(3000);
}

async fn jobs_of_one_priority_run_first_in_first_out(store: &Store) {
    for rig in Rig::each_way(store).await {
        rig.put_all(notes(0..500)).await;
        assert_eq!(rig.run_in_order().await, (0..500).collect::<Vec<_>>());
    }
}

async fn jobs_that_were_claimed_ahead_and_handed_back_keep_their_order(store: &Store) {
    let rig = Rig::on(store).await;
    // A slow job among quick ones makes the worker give back what it has claimed ahead.
    let request = |n| match n % 150 {
        149 => rig.valir.enqueue(Nap { n, millis: 15 + u64::from(n) / 150 }),
        _ => rig.valir.enqueue(Note { n }),
    };
    rig.send_all((0..3000).map(request)).await;

    let ran = rig.run_in_order().await;
    let overtaken = ran.windows(2).find(|pair| pair[0] > pair[1]);
    assert_eq!((overtaken, ran.len()), (None, 3000));
}

async fn workers_that_stop_at_full_speed_leave_the_rest_in_order(store: &Store) {
    const JOBS: u32 = 20_000;
    let rig = Rig::on(store).await;
    rig.put_all(notes(0..JOBS)).await;
    for stint in 1..10 {
        let worker = rig.worker().concurrency(1).start().await.unwrap();
        rig.probe.reach(stint * 2_000).await;
        worker.stop().await.unwrap();
    }
    let ran = rig.run_in_order().await;
    assert_eq!((0..JOBS).zip(&ran).find(|(expected, ran)| expected != *ran), None);
    assert_eq!(ran.len(), JOBS as usize);
}

async fn a_higher_priority_runs_first(store: &Store) {
    for rig in Rig::each_way(store).await {
        let priorities = [0, i8::MIN, 9, i8::MAX, -1, 10, 9, 0];
        let request = |(job, priority)| rig.valir.enqueue(job).priority(priority);
        rig.send_all(notes(0..).zip(priorities).map(request)).await;
        assert_eq!(rig.run_in_order().await, [3, 5, 2, 6, 0, 7, 4, 1]);
    }
}

async fn batches_and_single_jobs_keep_their_order(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put(Note { n: 0 }).await;
    rig.put_all(notes(1..40)).await;
    rig.send(rig.valir.enqueue(Note { n: 40 }).idempotency_key("keyed")).await;
    rig.put_all(notes(41..50)).await;
    assert_eq!(rig.run_in_order().await, (0..50).collect::<Vec<_>>());
}

async fn a_delayed_job_never_starts_early(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let delay = |n: u32| Duration::from_micros(7_300) * (n + 1);
    let (start, now) = (Instant::now(), SystemTime::now());
    for n in 0..20 {
        let request = rig.valir.enqueue(Note { n });
        let request =
            if n % 2 == 0 { request.delay(delay(n)) } else { request.run_at(now + delay(n)) };
        rig.send(request).await;
    }
    for run in rig.probe.started(20).await {
        assert!(run.at - start >= delay(run.n), "{run:?} started early");
        assert!(run.scheduled_for >= now + delay(run.n) - Duration::from_millis(1));
    }
}

async fn a_time_in_the_past_means_now(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put(Note { n: 0 }).await;
    for (n, time) in [(1, SystemTime::now() - HOUR), (2, SystemTime::UNIX_EPOCH - HOUR)] {
        let job = rig.send(rig.valir.enqueue(Note { n }).run_at(time)).await;
        assert_eq!(status(&job).await, Some(JobStatus::Ready));
    }
    rig.send(rig.valir.enqueue(Note { n: 3 }).delay(Duration::ZERO)).await;
    assert_eq!(rig.run_in_order().await, [0, 1, 2, 3]);
}

async fn an_earlier_delay_wakes_a_worker_that_waits_for_a_later_one(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.valir.enqueue(Note { n: 0 }).delay(HOUR)).await;
    rig.put(Note { n: 1 }).await;
    rig.start().await;
    rig.reach([0, 1, 0, 0]).await;

    rig.send(rig.valir.enqueue(Note { n: 2 }).delay(Duration::from_millis(20))).await;
    rig.reach([0, 1, 0, 0]).await;
    assert_eq!(rig.probe.numbers(), [1, 2]);
}

async fn delayed_jobs_run_by_their_time_and_then_their_priority(store: &Store) {
    let rig = Rig::on(store).await;
    let request = |(job, (millis, priority))| {
        rig.valir.enqueue(job).delay(Duration::from_millis(millis)).priority(priority)
    };
    rig.send_all(notes(0..).zip([(200, 0), (100, 0), (300, 1)]).map(request)).await;
    rig.reach([3, 0, 0, 0]).await;
    assert_eq!(rig.run_in_order().await, [2, 1, 0]);
}

async fn delayed_jobs_with_one_time_run_in_the_order_they_came(store: &Store) {
    let rig = Rig::on(store).await;
    rig.valir.enqueue_batch(notes(0..300)).delay(Duration::from_millis(20)).await.unwrap();
    rig.reach([300, 0, 0, 0]).await;
    assert_eq!(rig.run_in_order().await, (0..300).collect::<Vec<_>>());
}

async fn the_longest_delay_is_not_mistaken_for_none(store: &Store) {
    let rig = Rig::on(store).await;
    let never = rig.send(rig.valir.enqueue(Note { n: 0 }).delay(Duration::MAX)).await;
    rig.put(Note { n: 1 }).await;

    assert_eq!(rig.run_in_order().await, [1]);
    assert!(details(&never).await.scheduled_for > SystemTime::now() + HOUR * 24 * 365 * 50);
    assert!(never.cancel().await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn in_memory_a_delay_passes_on_tokios_clock() {
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    let start = Instant::now();
    rig.send(rig.valir.enqueue(Note { n: 0 }).delay(HOUR * 48)).await;
    assert_eq!((rig.probe.started(1).await[0].at - start).as_secs(), 48 * 3600);
}
