//! Status, cancel, retry and delete, for jobs that are stored alone and in packs.

use valir::{JobId, JobStatus};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::{Fail, Hold, Note, Obey, notes},
    rig::{HOUR, Rig, assert_says, becomes, dead_letter, details, status},
};

on_both_backends!(
    status_follows_a_job_through_its_life,
    details_show_the_job_that_was_asked_for,
    an_unknown_id_has_no_status_and_takes_no_change,
    cancel_and_delete_remove_a_waiting_job_and_no_other,
    cancel_removes_a_scheduled_job,
    cancel_signals_a_running_job_which_is_not_retried,
    retry_gives_a_dead_letter_all_its_attempts_again,
    retry_makes_a_scheduled_job_due_and_leaves_others_alone,
    only_delete_removes_a_dead_letter,
);

async fn status_follows_a_job_through_its_life(store: &Store) {
    for rig in Rig::each_way(store).await {
        let jobs = rig.put_all((0..3).map(|n| Hold { n })).await;
        assert_eq!(status(&jobs[0]).await, Some(JobStatus::Ready));

        rig.worker().concurrency(1).start().await.unwrap();
        assert_eq!(rig.probe.started(1).await[0].id, jobs[0].id());
        assert_eq!(status(&jobs[0]).await, Some(JobStatus::Running));
        assert_eq!(status(&jobs[1]).await, Some(JobStatus::Ready));

        rig.probe.open();
        for job in &jobs {
            becomes(job, None).await;
            assert!(job.details().await.unwrap().is_none());
        }
    }
}

async fn details_show_the_job_that_was_asked_for(store: &Store) {
    for rig in Rig::each_way(store).await {
        for (n, job) in rig.put_all(notes(0..40)).await.iter().enumerate() {
            let envelope = details(job).await.envelope;
            assert_eq!((envelope.id, &*envelope.name), (job.id(), "note"));
            assert_eq!(envelope.queue, "default");
            assert_eq!(envelope.payload, format!(r#"{{"n":{n}}}"#).as_bytes());
        }
        assert_eq!(rig.run_in_order().await, (0..40).collect::<Vec<_>>());
    }
}

async fn an_unknown_id_has_no_status_and_takes_no_change(store: &Store) {
    let rig = Rig::on(store).await;
    let known = rig.put_all(notes(0..3)).await[0].id().to_string();
    // The last two are what a slip in copying the id of a packed job gives.
    let block = &known[..30];
    for id in ["0".repeat(32), "f".repeat(32), format!("{block}07"), format!("{block}ff")] {
        let job = rig.valir.job(id.parse().unwrap());
        assert_eq!(status(&job).await, None, "{id}");
        let changes = [job.cancel().await, job.retry().await, job.delete().await];
        assert_eq!(changes.map(Result::unwrap), [false; 3], "{id}");
    }
    assert_eq!(rig.run_in_order().await, [0, 1, 2]);
}

#[test]
fn text_that_is_no_id_is_refused() {
    for text in ["", "abc", &"g".repeat(32), &"0".repeat(33)] {
        assert_says(&text.parse::<JobId>().unwrap_err(), &["not a job id"]);
    }
}

async fn cancel_and_delete_remove_a_waiting_job_and_no_other(store: &Store) {
    for rig in Rig::each_way(store).await {
        let jobs = rig.put_all(notes(0..70)).await;
        let gone = [0, 5, 6, 31, 32, 69];
        for n in gone {
            let job = &jobs[n as usize];
            let removed = if n % 2 == 0 { job.cancel().await } else { job.delete().await };
            assert!(removed.unwrap());
            assert_eq!(status(job).await, None);
            assert!(!job.cancel().await.unwrap());
        }
        assert_eq!(rig.counts().await, [64, 0, 0, 0]);
        let kept = (0..70).filter(|n| !gone.contains(n)).collect::<Vec<_>>();
        assert_eq!(rig.run_in_order().await, kept);
        assert_eq!(rig.counts().await, [0; 4]);
    }
}

async fn cancel_removes_a_scheduled_job(store: &Store) {
    let rig = Rig::on(store).await;
    let jobs = rig.send_all(notes(0..3).map(|job| rig.valir.enqueue(job).delay(HOUR))).await;
    assert!(jobs[1].cancel().await.unwrap());

    assert_eq!(status(&jobs[1]).await, None);
    assert_eq!(status(&jobs[2]).await, Some(JobStatus::Scheduled));
    assert_eq!(rig.counts().await, [0, 2, 0, 0]);
}

async fn cancel_signals_a_running_job_which_is_not_retried(store: &Store) {
    for rig in Rig::each_way(store).await {
        let jobs = rig.put_all((0..3).map(|n| Obey { n })).await;
        rig.start().await;
        rig.probe.reach(3).await;

        assert!(jobs[1].cancel().await.unwrap());
        becomes(&jobs[1], None).await;
        assert_eq!(rig.counts().await, [0, 0, 2, 0]);
        rig.probe.assert_each_ran_once(3);
    }
}

async fn retry_gives_a_dead_letter_all_its_attempts_again(store: &Store) {
    for rig in Rig::each_way(store).await {
        let request = |n| rig.valir.enqueue(Fail { n }).max_attempts(1);
        let jobs = rig.send_all((0..3).map(request)).await;
        rig.worker().concurrency(1).start().await.unwrap();
        rig.reach([0, 0, 0, 3]).await;

        rig.probe.open();
        assert!(jobs[1].retry().await.unwrap());
        rig.reach([0, 0, 0, 2]).await;
        assert_eq!((rig.probe.numbers(), rig.probe.attempts()), (vec![0, 1, 2, 1], vec![1; 4]));
    }
}

async fn retry_makes_a_scheduled_job_due_and_leaves_others_alone(store: &Store) {
    let rig = Rig::on(store).await;
    let scheduled = rig.send(rig.valir.enqueue(Note { n: 0 }).delay(HOUR)).await;
    let others = rig.put_all(notes(1..3)).await;
    let running = rig.claim().await;
    for job in others {
        assert!(!job.retry().await.unwrap());
    }
    running.complete().await.unwrap();

    assert!(scheduled.retry().await.unwrap());
    assert_eq!(rig.run_in_order().await, [2, 0]);
}

async fn only_delete_removes_a_dead_letter(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    let job = rig.send(rig.valir.enqueue(Fail { n: 0 }).max_attempts(1)).await;
    dead_letter(&job).await;

    assert!(!job.cancel().await.unwrap());
    assert_eq!(rig.queue.purge().await.unwrap(), 0);
    assert!(job.delete().await.unwrap());
    assert_eq!((status(&job).await, rig.counts().await), (None, [0; 4]));
}
