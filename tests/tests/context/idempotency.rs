//! Idempotency keys, where they meet contexts, results and other keys.

use valir::{Error, JobResult, Valir, job};
use valir_tests::{Server, Store, on_both_backends};

use crate::stage::{Log, RequestId, Stage, Tenant};

const QUEUE: &str = "idempotency";

#[job(queue = "idempotency")]
async fn bill(cents: u32, tenant: &Tenant) -> JobResult<(u32, u32)> {
    Ok((tenant.0, cents))
}

#[job(queue = "idempotency")]
async fn refund(log: &Log) -> JobResult<u32> {
    log.pause_at("refunding").await;
    Ok(7)
}

#[job(queue = "idempotency", unique)]
struct Refresh;

on_both_backends!(
    two_tenants_with_one_key_get_a_job_each,
    the_first_call_wins_across_requests_even_once_it_has_finished,
    a_duplicate_can_track_a_first_call_that_is_waiting,
    a_duplicate_that_tracks_an_untracked_run_is_not_left_waiting,
    the_keys_of_merged_calls_follow_their_job_and_are_freed_with_it,
);

async fn two_tenants_with_one_key_get_a_job_each(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let call = |(tenant, cents)| {
        valir.enqueue(Bill { cents }).idempotency_key("order-7").context(Tenant(tenant))
    };
    let handles = valir.enqueue_batch([(1, 10), (2, 20), (1, 30)].map(call)).track().await.unwrap();
    for (handle, expected) in handles.iter().zip([(1, 10), (2, 20), (1, 10)]) {
        assert_eq!(handle.result().await.unwrap(), expected);
    }
}

async fn the_first_call_wins_across_requests_even_once_it_has_finished(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    for n in 1..=2 {
        let request = valir.enqueue(Bill { cents: n }).context(Tenant(1)).context(RequestId(n));
        let handle = request.idempotency_key("order-7").track().await.unwrap();
        assert_eq!((handle.is_duplicate(), handle.result().await.unwrap()), (n == 2, (1, 1)));
    }
}

async fn a_duplicate_can_track_a_first_call_that_is_waiting(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let call = || stage.valir.enqueue(Refund).idempotency_key("order-7");
    call().await.unwrap();
    let handle = call().track().await.unwrap();
    stage.log.note("go");
    stage.start().await;
    assert_eq!(handle.result().await.unwrap(), 7);
}

async fn a_duplicate_that_tracks_an_untracked_run_is_not_left_waiting(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let call = || valir.enqueue(Refund).idempotency_key("order-7");
    call().await.unwrap();
    log.seen("refunding").await;
    let handle = call().track().await.unwrap();
    let (result, ()) = tokio::join!(biased; handle.result(), async { log.note("go") });
    assert!(matches!(result, Err(Error::NoResult(_))), "{result:?}");
}

async fn the_keys_of_merged_calls_follow_their_job_and_are_freed_with_it(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let call = async |key| stage.valir.enqueue(Refresh).idempotency_key(key).await.unwrap();
    let id = call("a").await.id;
    assert_eq!(call("b").await.id, id);
    let running = stage.claim().await.unwrap();
    assert_eq!((call("a").await.id, call("b").await.id), (id, id));

    assert!(stage.valir.job(id).cancel().await.unwrap());
    running.fail("cancelled").await.unwrap();
    let fresh = call("b").await;
    assert!(!fresh.is_duplicate);
    assert_eq!(call("a").await.id, fresh.id);
}

#[tokio::test]
async fn a_job_does_not_grow_with_the_keys_of_the_calls_that_merge_into_it() {
    let server = Server::start();
    let valir = Valir::connect(server.url()).await.unwrap();
    let call = |key: u32| valir.enqueue(Refresh).idempotency_key(key.to_string());
    valir.enqueue_batch((0..2000).map(call)).await.unwrap();
    let buckets: Vec<Vec<u8>> = server.call(&["KEYS", "*:records:*"]);
    let records_in = |bucket| server.query::<Vec<Vec<u8>>>(redis::cmd("HVALS").arg(bucket));
    let records: Vec<_> = buckets.iter().flat_map(records_in).collect();
    assert!(matches!(&records[..], [only] if only.len() < 500));
}
