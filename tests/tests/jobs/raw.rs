//! The layer under the macros: names and bytes, claims and envelopes.

use std::time::{Duration, SystemTime};

use tokio::{sync::mpsc, time::sleep};
use valir::{Claim, Error, JobError, JobStatus};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{
    probe::notes,
    rig::{HOUR, Rig, assert_says, dead_letter, details, status},
};

on_both_backends!(
    an_envelope_holds_what_was_enqueued,
    a_claim_is_exclusive_until_it_is_completed,
    fail_uses_an_attempt_and_dead_letters_after_the_last,
    release_keeps_the_jobs_place_and_its_attempts,
    release_with_a_delay_schedules_the_job,
    an_expired_claim_is_delivered_again_and_can_change_nothing,
    extend_keeps_a_claim_past_its_first_lease,
    a_zero_lease_is_refused,
    a_raw_handler_gets_the_envelope_and_may_give_a_verdict,
    a_raw_job_runs_in_its_typed_handler,
);

const BRIEF: Duration = Duration::from_millis(30);

async fn an_envelope_holds_what_was_enqueued(store: &Store) {
    let (rig, bytes) = (Rig::on(store).await, (0..=u8::MAX).collect::<Vec<_>>());
    let before = SystemTime::now() - Duration::from_secs(1);
    let request = rig.queue.enqueue_raw("resize", bytes.clone());
    let job = rig.send(request.priority(-7).max_attempts(4).idempotency_key("image-7")).await;
    rig.send(rig.queue.enqueue_raw("empty", "").priority(-8)).await;

    let it = rig.claim().await.envelope().clone();
    assert_eq!((it.id, &*it.name, &*it.queue, it.payload), (job.id(), "resize", "default", bytes));
    assert_eq!((it.attempts, it.max_attempts, it.priority, it.lease), (0, 4, -7, HOUR));
    assert_eq!(it.idempotency_key.as_deref(), Some("image-7"));
    assert!((before..SystemTime::now() + Duration::from_secs(1)).contains(&it.created_at));

    let it = rig.claim().await.envelope().clone();
    assert_eq!((it.payload.len(), it.max_attempts, it.idempotency_key), (0, 20, None));
}

async fn a_claim_is_exclusive_until_it_is_completed(store: &Store) {
    for rig in Rig::each_way(store).await {
        let jobs = rig.put_all(notes(0..2)).await;
        let claims = [rig.claim().await, rig.claim().await];
        assert!(rig.queue.claim("test", HOUR).await.unwrap().is_none());

        for (job, claim) in jobs.iter().zip(claims) {
            assert_eq!(claim.envelope().id, job.id());
            assert_eq!(status(job).await, Some(JobStatus::Running));
            claim.complete().await.unwrap();
            assert_eq!(status(job).await, None);
        }
    }
}

async fn fail_uses_an_attempt_and_dead_letters_after_the_last(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.send(rig.queue.enqueue_raw("resize", "").max_attempts(2).backoff(HOUR)).await;
    rig.claim().await.fail("first").await.unwrap();
    assert_eq!(status(&job).await, Some(JobStatus::Scheduled));

    job.retry().await.unwrap();
    let again = rig.claim().await;
    assert_eq!(again.envelope().attempts, 1);
    again.fail("second").await.unwrap();
    let errors = dead_letter(&job).await.errors;
    assert_eq!(errors.into_iter().map(|it| it.error).collect::<Vec<_>>(), ["first", "second"]);
}

async fn release_keeps_the_jobs_place_and_its_attempts(store: &Store) {
    for rig in Rig::each_way(store).await {
        rig.put_all(notes(0..3)).await;
        rig.claim().await.release(Duration::ZERO).await.unwrap();
        assert_eq!(rig.run_in_order().await, [0, 1, 2]);
        assert_eq!(rig.probe.attempts(), [1; 3]);
    }
}

async fn release_with_a_delay_schedules_the_job(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.send(rig.queue.enqueue_raw("resize", "")).await;
    rig.claim().await.release(HOUR).await.unwrap();

    let released = details(&job).await;
    assert_eq!((released.status, released.envelope.attempts), (JobStatus::Scheduled, 0));
    assert!(released.scheduled_for >= released.envelope.created_at + HOUR);
}

async fn next_claim(rig: &Rig, lease: Duration) -> Claim {
    let mut claim = None;
    eventually("a job is delivered", async || {
        claim = rig.queue.claim("test", lease).await.unwrap();
        claim.is_some()
    })
    .await;
    claim.unwrap()
}

async fn an_expired_claim_is_delivered_again_and_can_change_nothing(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.send(rig.queue.enqueue_raw("resize", "")).await;
    let mut claims = Vec::new();
    for lease in [BRIEF, BRIEF, BRIEF, HOUR] {
        claims.push(next_claim(&rig, lease).await);
    }
    assert!(claims.is_sorted_by(|a, b| a.fencing_token() < b.fencing_token()));

    let [first, second, third, live] = claims.try_into().unwrap();
    let late = [
        first.extend(HOUR).await,
        first.complete().await,
        second.fail("late").await,
        third.release(Duration::ZERO).await,
    ];
    for result in late {
        assert!(matches!(result, Err(Error::LeaseLost(id)) if id == job.id()), "{result:?}");
    }
    let now = details(&job).await;
    assert_eq!((now.status, now.envelope.attempts, now.crashes), (JobStatus::Running, 0, 3));
    live.complete().await.unwrap();
}

async fn extend_keeps_a_claim_past_its_first_lease(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.queue.enqueue_raw("resize", "")).await;
    let claim = next_claim(&rig, BRIEF).await;
    claim.extend(Duration::MAX).await.unwrap();

    sleep(BRIEF * 3).await;
    assert!(rig.queue.claim("test", HOUR).await.unwrap().is_none());
    claim.complete().await.unwrap();
}

async fn a_zero_lease_is_refused(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.queue.enqueue_raw("resize", "")).await;
    assert_says(&rig.queue.claim("test", Duration::ZERO).await.unwrap_err(), &["lease", "zero"]);
    assert_says(&rig.claim().await.extend(Duration::ZERO).await.unwrap_err(), &["lease", "zero"]);
}

async fn a_raw_handler_gets_the_envelope_and_may_give_a_verdict(store: &Store) {
    let (rig, (seen, mut runs)) = (Rig::on(store).await, mpsc::unbounded_channel());
    let worker = rig.worker().handle_raw("resize", move |envelope, job| {
        seen.send((envelope.payload, envelope.attempts, envelope.lease.as_secs())).unwrap();
        async move {
            Err(match job.attempt() {
                1 => JobError::retry_in(Duration::ZERO, "again"),
                _ => JobError::permanent("never"),
            })
        }
    });
    worker.start().await.unwrap();
    let job = rig.send(rig.queue.enqueue_raw("resize", "cat.png")).await;

    assert_eq!(dead_letter(&job).await.error(), Some("never"));
    let default_lease = 15;
    for attempts in 0..2 {
        assert_eq!(runs.recv().await.unwrap(), (b"cat.png".to_vec(), attempts, default_lease));
    }
}

async fn a_raw_job_runs_in_its_typed_handler(store: &Store) {
    let rig = Rig::on(store).await;
    rig.start().await;
    rig.send(rig.queue.enqueue_raw("note", r#"{"n":7}"#)).await;
    assert_eq!(rig.probe.started(1).await[0].n, 7);

    let with_its_types_options = rig.send(rig.queue.enqueue_raw("fail_thrice", "{}")).await;
    assert_eq!(dead_letter(&with_its_types_options).await.envelope.attempts, 3);
}
