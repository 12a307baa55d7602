//! Jobs of different ages share a queue. Redis files a record by the second of its id.

use std::time::{Duration, SystemTime};

use valir::JobRef;
use valir_tests::{Store, next_second, on_both_backends};

use crate::{
    probe::{Note, notes},
    rig::{Rig, details},
};

on_both_backends!(
    jobs_from_several_seconds_run_in_order_and_are_gone,
    jobs_whose_ages_alternate_run_once_and_are_gone,
);

async fn assert_gone(jobs: &[JobRef]) {
    for job in jobs {
        assert_eq!(job.status().await.unwrap(), None, "{} is left", job.id());
    }
}

async fn jobs_from_several_seconds_run_in_order_and_are_gone(store: &Store) {
    let rigs = Rig::each_way(store).await;
    let mut jobs = [Vec::new(), Vec::new()];
    for first in [0, 40, 80] {
        next_second().await;
        for (rig, jobs) in rigs.iter().zip(&mut jobs) {
            jobs.extend(rig.put_all(notes(first..first + 40)).await);
        }
    }
    for (rig, jobs) in rigs.iter().zip(jobs) {
        assert_eq!(details(&jobs[119]).await.envelope.id, jobs[119].id());
        assert!(jobs[41].cancel().await.unwrap());
        assert_eq!(rig.run_in_order().await, (0..41).chain(42..120).collect::<Vec<_>>());
        assert_gone(&jobs).await;
    }
}

/// One claim takes them all, and its first and last are of one age.
async fn jobs_whose_ages_alternate_run_once_and_are_gone(store: &Store) {
    let rig = Rig::on(store).await;
    let (start, mut jobs) = (SystemTime::now() + Duration::from_secs(2), Vec::new());
    let request = |n| rig.valir.enqueue(Note { n }).run_at(start + Duration::from_micros(n.into()));
    for age in [vec![0, 2, 3, 6], vec![1, 4, 5]] {
        next_second().await;
        jobs.extend(rig.send_all(age.into_iter().map(request)).await);
    }
    rig.reach([7, 0, 0, 0]).await;

    rig.start().await;
    rig.reach([0; 4]).await;
    rig.probe.assert_each_ran_once(7);
    assert_gone(&jobs).await;
}
