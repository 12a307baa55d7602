//! `concurrency` and `rate`, step by step, with the test in the place of a worker.

use std::time::Duration;

use valir::{Claim, Error, JobStatus, Valir, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::stage::{HOUR, RequestId, Stage, Tenant, User, assert_mentions};

const QUEUE: &str = "limits";

#[job(queue = "limits", concurrency(size, key = key))]
struct Export {
    key: u8,
    size: i64,
}

#[job(queue = "limits", concurrency(1, per = Tenant))]
struct PerTenant;

#[job(queue = "limits", concurrency(1, per = User))]
struct PerUser;

#[job(queue = "limits", concurrency(1, name = "printer"))]
struct Print;

#[job(queue = "limits-other", concurrency(1, name = "printer"))]
struct Scan;

#[job(queue = "limits", rate(2, window = "1h"))]
struct Hourly;

#[job(queue = "limits", rate(1, window = "300ms"))]
struct Brisk;

#[job(queue = "limits", rate(1, window = "1h", per = Tenant))]
struct Metered;

#[job(queue = "limits", serial(key = key), concurrency(1))]
struct Ordered {
    key: u8,
    number: u8,
}

on_both_backends! {
    a_concurrency_admits_that_many_of_each_key,
    a_permit_returns_whatever_the_outcome,
    a_limit_is_not_split_by_an_isolating_context_unless_it_asks,
    a_limit_can_be_per_context_of_any_kind,
    types_that_give_one_name_share_a_limit_across_queues,
    a_new_size_applies_to_jobs_that_are_already_held,
    priority_orders_the_jobs_behind_a_limit,
    a_rate_permit_does_not_return_when_the_job_ends,
    a_job_that_never_started_returns_its_rate_permit,
    a_job_whose_lease_expired_needs_another_rate_permit_and_gets_the_next,
    a_tenant_with_a_hundred_thousand_limited_jobs_holds_up_no_other,
    a_serial_retry_keeps_its_line_but_not_its_concurrency,
}

async fn ready_and_held(stage: &Stage) -> (u64, u64) {
    let stats = stage.stats().await;
    (stats.ready, stats.held)
}

async fn next_claim(stage: &Stage) -> Claim {
    let mut claim = None;
    eventually("a job is ready", async || {
        claim = stage.claim().await;
        claim.is_some()
    })
    .await;
    claim.unwrap()
}

async fn a_concurrency_admits_that_many_of_each_key(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue_batch([1, 1, 1, 1, 2].map(|key| Export { key, size: 2 })).await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (3, 2));

    let first = stage.claim().await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (2, 2));
    first.complete().await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (3, 1));
}

async fn a_permit_returns_whatever_the_outcome(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let enqueue = |attempts| stage.valir.enqueue(Print).max_attempts(attempts).backoff(HOUR);
    let mut ids = Vec::new();
    for attempts in [2, 1, 1, 1, 1, 1, 1] {
        ids.push(enqueue(attempts).await.unwrap().id);
    }
    let next = async |number: usize| {
        let claim = stage.claim().await.unwrap();
        assert_eq!(claim.envelope().id, ids[number]);
        assert!(stage.claim().await.is_none());
        claim
    };
    next(0).await.fail("it is retried").await.unwrap();
    next(1).await.fail("it dies").await.unwrap();
    next(2).await.release(HOUR).await.unwrap();
    stage.valir.job(ids[3]).cancel().await.unwrap();
    let running = next(4).await;
    stage.valir.job(ids[4]).cancel().await.unwrap();
    running.release(Duration::ZERO).await.unwrap();
    next(5).await.release(Duration::ZERO).await.unwrap();
    next(5).await.complete().await.unwrap();
    stage.queue.purge().await.unwrap();

    enqueue(1).await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (1, 0));
}

async fn a_limit_is_not_split_by_an_isolating_context_unless_it_asks(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    for tenant in [1, 2] {
        stage
            .valir
            .enqueue(Print)
            .context(Tenant(tenant))
            .context(User("ann".into()))
            .await
            .unwrap();
    }
    assert_eq!(ready_and_held(&stage).await, (1, 1));
}

async fn a_limit_can_be_per_context_of_any_kind(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    for (request, (tenant, user)) in (0..).zip([(1, "ann"), (1, "ann"), (2, "bo")]) {
        let request = RequestId(request);
        stage
            .valir
            .enqueue(PerTenant)
            .context(Tenant(tenant))
            .context(request.clone())
            .await
            .unwrap();
        stage.valir.enqueue(PerUser).context(User(user.into())).context(request).await.unwrap();
    }
    assert_eq!(ready_and_held(&stage).await, (4, 2));
    let without = stage.valir.enqueue(PerTenant).await;
    assert!(matches!(without, Err(Error::MissingContext { .. })), "{without:?}");
}

async fn types_that_give_one_name_share_a_limit_across_queues(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(Print).await.unwrap();
    let scan = stage.valir.enqueue(Scan).await.unwrap().id;
    assert_eq!(stage.status(scan).await, Some(JobStatus::Held));
    stage.claim().await.unwrap().complete().await.unwrap();
    assert_eq!(stage.status(scan).await, Some(JobStatus::Ready));
}

async fn a_new_size_applies_to_jobs_that_are_already_held(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let enqueue =
        |size, jobs| stage.valir.enqueue_batch((0..jobs).map(move |_| Export { key: 0, size }));
    let ready_after_runs = async |runs| {
        for _ in 0..runs {
            stage.claim().await.unwrap().complete().await.unwrap();
        }
        stage.stats().await.ready
    };
    enqueue(3, 40).await.unwrap();
    enqueue(1, 1).await.unwrap();
    assert_eq!(ready_after_runs(5).await, 1);
    enqueue(6, 1).await.unwrap();
    assert_eq!(ready_after_runs(10).await, 6);
}

async fn priority_orders_the_jobs_behind_a_limit(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let mut ids = Vec::new();
    for priority in [0, i8::MIN, 0, i8::MAX, 0] {
        ids.push(stage.valir.enqueue(Print).priority(priority).await.unwrap().id);
    }
    for number in [0, 3, 2, 4, 1] {
        let claim = stage.claim().await.unwrap();
        assert_eq!(claim.envelope().id, ids[number]);
        claim.complete().await.unwrap();
    }
}

async fn a_rate_permit_does_not_return_when_the_job_ends(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let batch = stage.valir.enqueue_batch([Hourly, Hourly, Hourly]);
    batch.backoff(Duration::ZERO).await.unwrap();
    stage.claim().await.unwrap().complete().await.unwrap();
    stage.claim().await.unwrap().fail("its retry is a start too").await.unwrap();
    assert!(stage.claim().await.is_none());
    assert_eq!(ready_and_held(&stage).await, (0, 2));
}

async fn a_job_that_never_started_returns_its_rate_permit(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let jobs = stage.valir.enqueue_batch([Hourly, Hourly, Hourly]).await.unwrap();
    stage.valir.job(jobs[0].id).cancel().await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (2, 0));
}

async fn a_job_whose_lease_expired_needs_another_rate_permit_and_gets_the_next(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let jobs = stage.valir.enqueue_batch([Brisk, Brisk]).await.unwrap();
    let start = std::time::Instant::now();
    drop(stage.queue.claim("crashes", Duration::from_millis(1)).await.unwrap());

    let again = next_claim(&stage).await;
    assert!(start.elapsed() >= Duration::from_millis(300));
    assert_eq!((again.envelope().id, again.envelope().attempts), (jobs[0].id, 0));
    again.complete().await.unwrap();
    assert_eq!(next_claim(&stage).await.envelope().id, jobs[1].id);
}

async fn a_tenant_with_a_hundred_thousand_limited_jobs_holds_up_no_other(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue_batch((0..100_000).map(|_| Metered)).context(Tenant(1)).await.unwrap();
    let other = stage.valir.enqueue(Metered).context(Tenant(2)).await.unwrap().id;

    stage.claim().await.unwrap().complete().await.unwrap();
    let second = stage.claim().await.unwrap();
    assert_eq!((second.envelope().id, second.envelope().attempts), (other, 0));
    assert_eq!(ready_and_held(&stage).await, (0, 99_999));
}

async fn a_serial_retry_keeps_its_line_but_not_its_concurrency(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let jobs = [(1, 0), (1, 1), (2, 2)].map(|(key, number)| Ordered { key, number });
    let jobs = stage.valir.enqueue_batch(jobs).backoff(HOUR).await.unwrap();
    stage.claim().await.unwrap().fail("later").await.unwrap();

    let next = stage.claim().await.unwrap();
    assert_eq!(next.envelope().id, jobs[2].id);
    next.complete().await.unwrap();
    assert_eq!(ready_and_held(&stage).await, (0, 1));
}

#[tokio::test]
async fn a_size_that_is_not_positive_is_refused_by_name() {
    let valir = Valir::in_memory();
    for size in [0, -1, i64::MAX] {
        let error = valir.enqueue(Export { key: 0, size }).await.unwrap_err();
        assert_mentions(&error, &["`concurrency`", "export", "from 1 to"]);
    }
    assert_eq!(valir.queue(QUEUE).len().await.unwrap(), 0);
}
