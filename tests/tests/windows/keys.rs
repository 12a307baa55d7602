//! Which calls merge, and what the run has of each: payload, context, handle and idempotency key.

use valir::{Error, JobContext, JobResult, JobStatus, Valir, WhenFull, context, throttle};
use valir_tests::{Network, Proxy, Reply, Server, Store, on_both_backends, soon};

use crate::bench::{Bench, Gather, Runs, Save, adding, saying};

#[context(isolate)]
pub struct Tenant(pub u32);

#[context(shared)]
struct Request(u32);

#[context]
struct Undecided;

#[throttle("1h", key = ())]
async fn audit(
    tenant: Option<&Tenant>,
    request: Option<&Request>,
    runs: &Runs,
    job: &JobContext,
) -> JobResult {
    runs.note(format!("{:?} {:?}", tenant.map(|it| it.0), request.map(|it| it.0)), job).await
}

on_both_backends!(
    each_key_and_each_job_type_has_its_own_window,
    the_last_call_brings_its_own_context,
    tenants_never_share_a_window,
    a_context_that_is_neither_isolate_nor_shared_is_refused,
    every_callers_handle_gets_the_result_of_the_one_run,
    a_repeated_request_does_not_replace_a_later_call,
    cancelling_frees_the_idempotency_key_of_every_merged_call,
    large_and_small_payloads_replace_each_other,
    racing_calls_make_one_job,
    a_full_queue_still_takes_a_call_that_merges,
);

async fn each_key_and_each_job_type_has_its_own_window(store: &Store) {
    let bench = Bench::working(store).await;
    let calls = [(0, "A"), (1, "B"), (0, "C")].map(|(key, text)| Save { key, text: text.into() });
    let stored = bench.valir.enqueue_batch(calls).await.unwrap();
    assert_eq!(stored.iter().map(|it| it.is_duplicate).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(stored[0].id, stored[2].id);
    bench.call(adding(1)).await;
    assert_eq!(bench.flushed_sorted().await, ["B", "C", "[1]"]);
}

async fn the_last_call_brings_its_own_context(store: &Store) {
    let bench = Bench::working(store).await;
    for request in [1, 2] {
        bench.valir.enqueue(Audit).context(Request(request)).await.unwrap();
    }
    assert_eq!(bench.flushed().await, ["None Some(2)"]);

    bench.valir.enqueue(Audit).context(Request(3)).await.unwrap();
    bench.call(Audit).await;
    assert_eq!(bench.flushed().await[1], "None None");
}

async fn tenants_never_share_a_window(store: &Store) {
    let bench = Bench::working(store).await;
    for (tenant, request) in [(1, 10), (2, 20), (1, 30)] {
        bench.valir.enqueue(Audit).context(Tenant(tenant)).context(Request(request)).await.unwrap();
    }
    bench.call(Audit).await;
    assert_eq!(bench.flushed_sorted().await, ["None None", "Some(1) Some(30)", "Some(2) Some(20)"]);
}

async fn a_context_that_is_neither_isolate_nor_shared_is_refused(store: &Store) {
    let bench = Bench::idle(store).await;
    let call = bench.valir.enqueue(Audit).context(Undecided).await.map(drop);
    let cancel = Undecided.sync_scope(|| bench.valir.pending().cancel::<Audit>(())).await.map(drop);
    for error in [call, cancel].map(|refused| refused.unwrap_err().to_string()) {
        assert!(["Undecided", "isolate", "shared"].iter().all(|it| error.contains(it)), "{error}");
    }
    assert_eq!(bench.stats().await.waiting(), 0);
}

async fn every_callers_handle_gets_the_result_of_the_one_run(store: &Store) {
    let bench = Bench::working(store).await;
    bench.call(saying("A")).await;
    let handles = bench.valir.enqueue_batch(["B", "C"].map(saying)).track().await.unwrap();
    bench.call(saying("D")).await;
    assert_eq!(bench.flushed().await, ["D"]);
    for handle in handles {
        assert_eq!(handle.result().await.unwrap(), "0:D");
    }
}

async fn a_repeated_request_does_not_replace_a_later_call(store: &Store) {
    let bench = Bench::working(store).await;
    let call = async |text| bench.valir.enqueue(saying(text)).idempotency_key(text).await.unwrap();
    let first = call("A").await;
    for text in ["B", "C", "A", "B"] {
        assert_eq!(call(text).await.id, first.id);
    }
    assert_eq!(bench.flushed().await, ["C"]);
    assert_eq!(call("B").await.id, first.id);
    assert_eq!(bench.flushed().await, ["C"]);
}

async fn cancelling_frees_the_idempotency_key_of_every_merged_call(store: &Store) {
    let bench = Bench::working(store).await;
    let calls = || [1, 2].map(|id| bench.valir.enqueue(adding(id)).idempotency_key(id.to_string()));
    bench.valir.enqueue_batch(calls()).await.unwrap();
    bench.valir.pending().cancel::<Gather>(0).await.unwrap();
    bench.valir.enqueue_batch(calls().into_iter().chain(calls())).await.unwrap();
    assert_eq!(bench.flushed().await, ["[1, 2]"]);
}

async fn large_and_small_payloads_replace_each_other(store: &Store) {
    let bench = Bench::working(store).await;
    let texts = ["a".repeat(200_000), "b".into(), "c".repeat(300_000)];
    for order in [[0, 1, 2], [2, 0, 1], [1, 2, 0]] {
        for place in order {
            bench.call(saying(&texts[place])).await;
        }
        assert!(bench.flushed().await.last() == Some(&texts[order[2]]), "{order:?}");
    }
}

async fn racing_calls_make_one_job(store: &Store) {
    let bench = Bench::working(store).await;
    let racers = (0..100).map(|id| bench.valir.enqueue(adding(id)).into_future());
    let stored = racers.collect::<tokio::task::JoinSet<_>>().join_all().await;
    assert_eq!(stored.iter().filter(|it| !it.as_ref().unwrap().is_duplicate).count(), 1);

    let [run] = &bench.flushed().await[..] else { panic!("there was not just one run") };
    let mut ids: Vec<u32> = serde_json::from_str(run).unwrap();
    ids.sort_unstable();
    assert_eq!(ids, (0..100).collect::<Vec<_>>());
}

async fn a_full_queue_still_takes_a_call_that_merges(store: &Store) {
    let builder = Valir::builder().max_len("default", 1, WhenFull::Fail);
    let bench = Bench::around(store.connect_with(builder).await);
    bench.call(saying("A")).await;
    bench.call(saying("B")).await;
    assert!(matches!(bench.valir.enqueue(adding(1)).await, Err(Error::QueueFull { .. })));
    bench.start().await;
    assert_eq!(bench.flushed().await, ["B"]);
}

#[tokio::test]
async fn a_lost_reply_neither_repeats_a_call_nor_loses_what_was_cancelled() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let bench = Bench::around(Valir::connect(proxy.url()).await.unwrap());
    let first = bench.call(adding(1)).await;

    proxy.lose(Reply::To("[2]"), Network::Healthy);
    assert_eq!(soon(bench.call(adding(2))).await.id, first.id);
    proxy.has_lost().await;
    bench.until(first.id, JobStatus::Scheduled).await;

    proxy.lose(Reply::Holding("[2]"), Network::Healthy);
    let calls = soon(bench.valir.pending().cancel::<Gather>(0)).await.unwrap();
    proxy.has_lost().await;
    assert_eq!(calls.into_iter().flat_map(|call| call.ids).collect::<Vec<_>>(), [1, 2]);
}
