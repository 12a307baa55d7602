//! `unique`: calls merge into the job that waits, and never into one that has started.

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use valir::{Error, JobResult, JobStatus, job};
use valir_tests::{Store, on_both_backends};

use crate::stage::{HOUR, Log, RequestId, Stage, Tenant, User, assert_mentions};

const QUEUE: &str = "unique";

#[job(queue = "unique", unique(key = doc))]
async fn index(
    doc: String,
    text: String,
    tenant: Option<&Tenant>,
    request: Option<&RequestId>,
    log: &Log,
) -> JobResult<(String, Option<u32>, Option<u32>)> {
    log.note(format!("{doc} {text:.8}"));
    Ok((text, tenant.map(|it| it.0), request.map(|it| it.0)))
}

#[job(queue = "unique", unique)]
struct Tag {
    labels: HashMap<String, u32>,
}

#[job(queue = "unique", unique(key = doc), serial(key = folder))]
struct File {
    folder: u32,
    doc: u32,
}

fn edit(text: &str) -> Index {
    Index { doc: "a".into(), text: text.into() }
}

on_both_backends!(
    the_later_call_wins_and_every_handle_gets_its_result,
    racing_calls_and_a_batch_make_one_job,
    a_call_during_a_run_waits_for_it_and_runs_afterwards,
    a_job_that_ends_late_leaves_the_newer_jobs_key_alone,
    a_call_does_not_merge_into_a_retry,
    a_merged_job_keeps_the_first_calls_time_and_priority,
    cancelling_or_purging_the_waiting_job_frees_its_key,
    tenants_do_not_merge_with_each_other,
    a_key_under_an_undecided_context_is_refused,
    without_a_key_equal_payloads_merge_whatever_their_maps_order,
    long_keys_merge_only_when_they_are_equal,
    large_and_small_payloads_replace_each_other,
    with_serial_too_a_job_merges_only_within_its_line,
    raw_calls_merge_under_their_tenant_and_share_the_result,
    an_earlier_raw_call_does_not_replace_a_later_typed_one,
);

async fn the_later_call_wins_and_every_handle_gets_its_result(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let call = |text, request| stage.valir.enqueue(edit(text)).context(RequestId(request));
    let untracked = call("one", 1).await.unwrap();
    let handles = [call("two", 2).track().await.unwrap(), call("three", 3).track().await.unwrap()];
    stage.start().await;
    for handle in handles {
        assert_eq!((handle.id(), handle.is_duplicate()), (untracked.id, true));
        assert_eq!(handle.result().await.unwrap(), ("three".into(), None, Some(3)));
    }
    assert_eq!(stage.finished().await, ["a three"]);
}

async fn racing_calls_and_a_batch_make_one_job(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let racers = (0..100).map(|_| tokio::spawn(valir.enqueue(edit("race")).into_future()));
    let racers = try_join_all(racers);
    let mut all = valir.enqueue_batch((0..100).map(|_| edit("batch"))).await.unwrap();
    all.extend(racers.await.unwrap().into_iter().map(Result::unwrap));

    assert_eq!(all.iter().map(|it| it.id).collect::<HashSet<_>>().len(), 1);
    assert_eq!(all.iter().filter(|it| !it.is_duplicate).count(), 1);
    assert_eq!(queue.len().await.unwrap(), 1);
}

async fn a_call_during_a_run_waits_for_it_and_runs_afterwards(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(edit("old")).await.unwrap();
    let running = stage.claim().await.unwrap();
    stage.start().await;

    let during = stage.valir.enqueue_batch([edit("new"), edit("newer")]).await.unwrap();
    assert_eq!((during[0].is_duplicate, during[1].is_duplicate), (false, true));
    assert_eq!(stage.status(during[0].id).await, Some(JobStatus::Held));
    running.complete().await.unwrap();
    assert_eq!(stage.finished().await, ["a newer"]);
}

async fn a_job_that_ends_late_leaves_the_newer_jobs_key_alone(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    stage.valir.enqueue(edit("old")).await.unwrap();
    let late = stage.claim().await.unwrap();
    let newer = stage.valir.enqueue(edit("new")).await.unwrap().id;
    late.complete().await.unwrap();
    assert_eq!(stage.valir.enqueue(edit("newest")).await.unwrap().id, newer);
}

async fn a_call_does_not_merge_into_a_retry(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let failed = stage.valir.enqueue(edit("old")).backoff(HOUR).await.unwrap().id;
    stage.claim().await.unwrap().fail("failed").await.unwrap();
    let newer = stage.valir.enqueue(edit("new")).await.unwrap().id;
    assert_eq!(stage.status(newer).await, Some(JobStatus::Held));

    assert!(stage.valir.job(failed).retry().await.unwrap());
    stage.start().await;
    assert_eq!(stage.finished().await, ["a old", "a new"]);
}

async fn a_merged_job_keeps_the_first_calls_time_and_priority(store: &Store) {
    let Stage { valir, .. } = Stage::new(store, QUEUE).await;
    valir.enqueue(edit("old")).delay(HOUR).priority(1).await.unwrap();
    let id = valir.enqueue(edit("new")).priority(2).await.unwrap().id;
    let job = valir.job(id).details().await.unwrap().unwrap();
    assert_eq!((job.status, job.envelope.priority), (JobStatus::Scheduled, 1));
}

async fn cancelling_or_purging_the_waiting_job_frees_its_key(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let first = stage.valir.enqueue(edit("one")).await.unwrap();
    assert!(stage.valir.job(first.id).cancel().await.unwrap());
    assert!(!stage.valir.enqueue(edit("two")).await.unwrap().is_duplicate);
    assert_eq!(stage.queue.purge().await.unwrap(), 1);
    assert!(!stage.valir.enqueue(edit("three")).await.unwrap().is_duplicate);
    stage.start().await;
    assert_eq!(stage.finished().await, ["a three"]);
}

async fn tenants_do_not_merge_with_each_other(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let call = |tenant, text| stage.valir.enqueue(edit(text)).context(Tenant(tenant));
    let calls = [call(1, "old"), call(2, "other"), call(1, "new")];
    let handles = stage.valir.enqueue_batch(calls).track().await.unwrap();
    stage.start().await;
    assert_eq!(handles[0].result().await.unwrap(), ("new".into(), Some(1), None));
    assert_eq!(handles[1].result().await.unwrap(), ("other".into(), Some(2), None));
}

async fn a_key_under_an_undecided_context_is_refused(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let user = || User("ada".into());
    let once = queue.enqueue_raw("any", "").idempotency_key("k").context(user());
    for refused in [valir.enqueue(edit("x")).context(user()).await, once.await] {
        let error = refused.unwrap_err();
        assert!(matches!(error, Error::UndecidedContext { .. }), "{error}");
        assert_mentions(&error, &["User", "isolate", "shared"]);
    }
    assert!(queue.is_empty().await.unwrap());
}

async fn without_a_key_equal_payloads_merge_whatever_their_maps_order(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let tag = |labels| Tag { labels: (0..labels).map(|n: u32| (n.to_string(), n)).collect() };
    valir.enqueue_batch([tag(20), tag(20), tag(21), tag(20)]).await.unwrap();
    assert_eq!(queue.len().await.unwrap(), 2);
}

async fn long_keys_merge_only_when_they_are_equal(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let ending_in = |last| Index { doc: "x".repeat(5000) + last, text: String::new() };
    valir.enqueue_batch(["a", "b", "a"].map(ending_in)).await.unwrap();
    assert_eq!(queue.len().await.unwrap(), 2);
}

async fn large_and_small_payloads_replace_each_other(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let (small, large, larger) = ("s".to_owned(), "l".repeat(300_000), "L".repeat(400_000));
    for (first, second) in [(&small, &large), (&large, &small), (&large, &larger)] {
        stage.queue.pause().await.unwrap();
        let handle = stage.valir.enqueue(edit(first)).track().await.unwrap();
        stage.valir.enqueue(edit(second)).await.unwrap();
        stage.queue.resume().await.unwrap();
        assert!(handle.result().await.unwrap().0 == *second);
    }
}

async fn with_serial_too_a_job_merges_only_within_its_line(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let files = [(1, 1), (1, 2), (1, 1), (2, 1)].map(|(folder, doc)| File { folder, doc });
    let all = stage.valir.enqueue_batch(files).await.unwrap();
    let merged: Vec<_> = all.iter().map(|it| it.is_duplicate).collect();
    assert_eq!(merged, [false, false, true, false]);

    let first = stage.claim().await.unwrap();
    assert!(stage.claim().await.is_none(), "one waits for its folder, and one for its document");
    first.complete().await.unwrap();
    assert_eq!(stage.stats().await.ready, 2);
}

fn raw(stage: &Stage, text: &str) -> valir::Enqueue {
    stage.queue.enqueue_raw("index", format!(r#"{{"doc":"a","text":"{text}"}}"#))
}

async fn raw_calls_merge_under_their_tenant_and_share_the_result(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let calls = [(1, "old"), (2, "other"), (1, "new")];
    let calls = calls.map(|(tenant, text)| raw(&stage, text).context(Tenant(tenant)));
    let handles = stage.valir.enqueue_batch(calls).track().await.unwrap();
    stage.start().await;
    for (handle, (text, tenant)) in handles.iter().zip([("new", 1), ("other", 2), ("new", 1)]) {
        let result: (String, u32, ()) = stage.valir.job(handle.id()).result().await.unwrap();
        assert_eq!(result, (text.into(), tenant, ()));
    }
    assert_eq!(stage.log.sorted(), ["a new", "a other"]);
}

async fn an_earlier_raw_call_does_not_replace_a_later_typed_one(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let earlier = raw(&stage, "old").track().await.unwrap();
    let later = stage.valir.enqueue(edit("new")).delay(HOUR).await.unwrap().id;
    stage.start().await;
    stage.reaches(earlier.id(), JobStatus::Scheduled).await;
    assert!(stage.valir.job(later).retry().await.unwrap());
    assert_eq!(stage.finished().await, ["a new"]);
}
