//! Counting, pausing and purging a queue, and reading its dead letters.

use valir::{JobStatus, QueueStats};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{
    probe::{Fail, Hold, Note, notes},
    rig::{HOUR, Rig, becomes, status},
};

on_both_backends!(
    a_queue_that_was_never_used_is_empty,
    stats_count_each_state,
    a_paused_queue_is_not_claimed_from_until_it_resumes,
    a_pause_lets_running_jobs_finish,
    purge_removes_what_waits_in_that_queue_alone,
    dead_letters_come_in_pages_newest_first,
    a_page_follows_on_although_the_one_before_was_deleted,
);

async fn a_queue_that_was_never_used_is_empty(store: &Store) {
    let rig = Rig::on(store).await;
    assert_eq!(rig.stats().await, QueueStats::default());
    assert!(rig.queue.is_empty().await.unwrap());
    assert!(rig.queue.dead().await.unwrap().is_empty());
    assert!(rig.queue.claim("test", HOUR).await.unwrap().is_none());
    assert_eq!(rig.queue.purge().await.unwrap(), 0);
}

/// Leaves 600 jobs ready, 300 scheduled, two running and one dead.
async fn fill(rig: &Rig) {
    rig.send_all(notes(0..603).map(|job| rig.valir.enqueue(job).max_attempts(1))).await;
    rig.send_all(notes(0..300).map(|job| rig.valir.enqueue(job).delay(HOUR))).await;
    rig.claim().await.fail("no").await.unwrap();
    drop([rig.claim().await, rig.claim().await]);
}

async fn stats_count_each_state(store: &Store) {
    for rig in Rig::each_way(store).await {
        fill(&rig).await;
        assert_eq!(rig.counts().await, [600, 300, 2, 1]);
        assert_eq!(rig.queue.len().await.unwrap(), 900);
    }
}

async fn a_paused_queue_is_not_claimed_from_until_it_resumes(store: &Store) {
    let rig = Rig::on(store).await;
    rig.queue.pause().await.unwrap();
    rig.worker().queues(["default", "open"]).concurrency(1).start().await.unwrap();
    rig.put_all(notes(1..3)).await;
    becomes(&rig.send(rig.valir.enqueue(Note { n: 0 }).queue("open")).await, None).await;

    assert!(rig.stats().await.paused);
    assert!(rig.queue.claim("test", HOUR).await.unwrap().is_none());
    assert_eq!(rig.counts().await, [2, 0, 0, 0]);

    rig.queue.resume().await.unwrap();
    rig.idle().await;
    assert!(!rig.stats().await.paused);
    assert_eq!(rig.probe.numbers(), [0, 1, 2]);
}

async fn a_pause_lets_running_jobs_finish(store: &Store) {
    let rig = Rig::on(store).await;
    rig.put_all((0..5).map(|n| Hold { n })).await;
    rig.worker().concurrency(2).start().await.unwrap();
    rig.probe.reach(2).await;

    rig.queue.pause().await.unwrap();
    rig.probe.open();
    rig.reach([3, 0, 0, 0]).await;
    rig.probe.assert_each_ran_once(2);
}

async fn purge_removes_what_waits_in_that_queue_alone(store: &Store) {
    for rig in Rig::each_way(store).await {
        fill(&rig).await;
        let purged = rig.send(rig.valir.enqueue(Note { n: 0 }).priority(-3)).await;
        let elsewhere = rig.send(rig.valir.enqueue(Note { n: 0 }).queue("other")).await;

        assert_eq!(rig.queue.purge().await.unwrap(), 901);
        assert_eq!(rig.counts().await, [0, 0, 2, 1]);
        assert_eq!(status(&purged).await, None);
        assert_eq!(status(&elsewhere).await, Some(JobStatus::Ready));
    }
}

/// Returns their ids, oldest first.
async fn bury(rig: &Rig, jobs: u32) -> Vec<valir::JobId> {
    let all = rig.send_all((0..jobs).map(|n| rig.valir.enqueue(Fail { n }).max_attempts(1))).await;
    rig.worker().concurrency(1).start().await.unwrap();
    eventually("all are dead", async || rig.stats().await.dead == u64::from(jobs)).await;
    all.iter().map(valir::JobRef::id).collect()
}

async fn dead_letters_come_in_pages_newest_first(store: &Store) {
    let rig = Rig::on(store).await;
    let buried = bury(&rig, 200).await;

    let first = rig.queue.dead().await.unwrap();
    let second = first.next_page().await.unwrap().unwrap();
    assert_eq!((first.len(), second.len()), (100, 100));
    assert!(second.next_page().await.unwrap().is_none());
    let read = first.iter().chain(&second).map(|dead| dead.envelope.id);
    assert_eq!(read.rev().collect::<Vec<_>>(), buried);
    assert_eq!((first[0].status, first[0].error()), (JobStatus::Dead, Some("attempt 1 failed")));
}

async fn a_page_follows_on_although_the_one_before_was_deleted(store: &Store) {
    let rig = Rig::on(store).await;
    bury(&rig, 230).await;

    let mut next = Some(rig.queue.dead().await.unwrap());
    while let Some(page) = next {
        for dead in &page {
            assert!(rig.valir.job(dead.envelope.id).delete().await.unwrap());
        }
        next = page.next_page().await.unwrap();
    }
    assert_eq!(rig.counts().await, [0; 4]);
}
