//! Calls that have not run yet: cancelling, flushing and clearing them.

use valir::{Error, JobContext, JobResult, JobStatus, Valir, throttle};
use valir_tests::{Store, on_both_backends};

use crate::{
    bench::{Bench, Form, Gather, HOUR, Runs, Save, adding, ms, saying},
    collecting::overfill_a_throttle,
    keys::Tenant,
};

/// Each run makes the next call, until none is left.
#[throttle("1h", key = ())]
pub async fn count_down(left: u32, valir: &Valir, runs: &Runs, job: &JobContext) -> JobResult {
    if let Some(left) = left.checked_sub(1) {
        valir.enqueue(CountDown { left }).await?;
    }
    runs.note(left, job).await
}

fn under(key: u32) -> Save {
    Save { key, text: key.to_string() }
}

on_both_backends!(
    cancel_returns_the_last_call_and_leaves_other_keys,
    cancel_returns_every_collected_call_oldest_first,
    cancel_takes_the_full_collections_that_wait_too,
    cancel_raw_returns_the_encoded_payloads,
    cancel_reaches_only_the_tenant_in_scope,
    cancel_takes_the_call_behind_a_run_and_leaves_the_run,
    after_a_cancel_the_next_call_leads_unless_the_window_is_kept,
    flush_returns_once_every_pending_call_has_run,
    flush_goes_on_with_the_calls_that_its_runs_make,
    flush_gives_up_on_a_handler_that_always_calls_again,
    flush_waits_for_a_run_of_the_same_key,
    clear_cancels_every_pending_call_and_nothing_else,
    purging_a_queue_frees_its_keys,
);

async fn cancel_returns_the_last_call_and_leaves_other_keys(store: &Store) {
    let bench = Bench::working(store).await;
    let handles = bench.valir.enqueue_batch([saying("A"), saying("B"), under(1)]).track().await;
    let cancel = async || bench.valir.pending().cancel::<Save>(0).await.unwrap();
    assert_eq!(cancel().await.into_iter().map(|call| call.text).collect::<Vec<_>>(), ["B"]);
    assert!(cancel().await.is_empty());
    assert!(matches!(handles.unwrap()[0].result().await, Err(Error::Cancelled)));
    assert_eq!(bench.flushed().await, ["1"]);
}

async fn cancel_returns_every_collected_call_oldest_first(store: &Store) {
    let bench = Bench::working(store).await;
    let made = [vec![1, 2], (0..50_000).collect(), vec![], (0..60_000).collect()];
    bench.valir.enqueue_batch(made.clone().map(|ids| Gather { key: 0, ids })).await.unwrap();
    let calls = bench.valir.pending().cancel::<Gather>(0).await.unwrap();
    assert!(calls.into_iter().map(|call| call.ids).eq(made));

    bench.call(adding(9)).await;
    assert_eq!(bench.flushed().await, ["[9]"]);
}

async fn cancel_takes_the_full_collections_that_wait_too(store: &Store) {
    // They wait behind the leading call, and once that has run, for their throttle.
    for has_run in [false, true] {
        let valir = store.connect_with(Valir::builder().namespace(has_run.to_string())).await;
        let bench = Bench::around(valir);
        overfill_a_throttle(&bench, HOUR).await;
        if has_run {
            bench.start().await;
            bench.settled().await;
        }
        let calls = bench.valir.pending().cancel::<Gather>(0).await.unwrap();
        assert!(calls.into_iter().flat_map(|call| call.ids).eq(1..2002));
        bench.start().await;
        assert_eq!(bench.flushed().await, ["[0]"]);
    }
    if let Store::Redis(server) = store {
        assert!(server.call::<Vec<String>>(&["KEYS", "*:full:*"]).is_empty());
    }
}

async fn cancel_raw_returns_the_encoded_payloads(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.valir.enqueue_batch([1, 2].map(adding)).await.unwrap();
    assert!(bench.valir.pending().cancel_raw("save", 0).await.unwrap().is_empty());
    let calls = bench.valir.pending().cancel_raw("gather", 0).await.unwrap();
    assert_eq!(calls, [br#"{"key":0,"ids":[1]}"#, br#"{"key":0,"ids":[2]}"#]);
    assert_eq!(bench.stats().await.waiting(), 0);
}

async fn cancel_reaches_only_the_tenant_in_scope(store: &Store) {
    let bench = Bench::working(store).await;
    for tenant in [1, 2] {
        bench.valir.enqueue(saying(tenant)).context(Tenant(tenant)).await.unwrap();
    }
    let cancel = || bench.valir.pending().cancel::<Save>(0);
    assert!(cancel().await.unwrap().is_empty());
    assert_eq!(Tenant(1).sync_scope(cancel).await.unwrap()[0].text, "1");
    assert_eq!(bench.flushed().await, ["2"]);
}

/// Leaves A running and B held behind it.
async fn queue_behind_a_run(bench: &Bench) {
    bench.runs.hold();
    bench.call_as(Form::LeadingThrottle, saying("A")).await;
    bench.runs.reach(1).await;
    let behind = bench.call_as(Form::LeadingThrottle, saying("B")).await;
    bench.until(behind.id, JobStatus::Held).await;
}

async fn cancel_takes_the_call_behind_a_run_and_leaves_the_run(store: &Store) {
    let bench = Bench::working(store).await;
    queue_behind_a_run(&bench).await;
    assert_eq!(bench.valir.pending().cancel::<Save>(0).await.unwrap()[0].text, "B");
    assert_eq!(bench.stats().await.running, 1);
    bench.runs.release();
    assert_eq!(bench.flushed().await, ["A"]);
}

async fn after_a_cancel_the_next_call_leads_unless_the_window_is_kept(store: &Store) {
    let bench = Bench::working(store).await;
    let cancel = || bench.valir.pending().cancel::<Save>(0);
    for form in Form::LEADING {
        let leads = async || {
            let before = bench.runs.seen().len();
            bench.call_as(form, saying("A")).await;
            bench.settled().await.len() > before
        };
        assert!(leads().await && !leads().await, "{form:?}");
        assert_eq!(cancel().keep_window().await.unwrap().len(), 1);
        assert!(!leads().await, "{form:?}");
        assert_eq!(cancel().await.unwrap().len(), 1);
        assert!(leads().await, "{form:?}");
        assert!(cancel().await.unwrap().is_empty());
    }
}

async fn flush_returns_once_every_pending_call_has_run(store: &Store) {
    let bench = Bench::working(store).await;
    let plain = bench.queue.enqueue_raw("later", "").delay(HOUR).await.unwrap();
    bench.valir.enqueue_batch((0..1500).map(under)).await.unwrap();
    bench.valir.pending().flush().await.unwrap();
    assert_eq!(bench.runs.seen().len(), 1500);
    assert_eq!(bench.stats().await.running, 0);
    assert_eq!(bench.valir.job(plain.id).status().await.unwrap(), Some(JobStatus::Scheduled));
}

async fn flush_goes_on_with_the_calls_that_its_runs_make(store: &Store) {
    let bench = Bench::working(store).await;
    bench.call(CountDown { left: 3 }).await;
    assert_eq!(bench.flushed().await, ["3", "2", "1", "0"]);
}

async fn flush_gives_up_on_a_handler_that_always_calls_again(store: &Store) {
    let bench = Bench::working(store).await;
    bench.call(CountDown { left: u32::MAX }).await;
    bench.valir.pending().flush().await.unwrap();
    assert_eq!(bench.settled().await.len(), 100);
    assert_eq!(bench.stats().await.scheduled, 1);
}

async fn flush_waits_for_a_run_of_the_same_key(store: &Store) {
    let bench = Bench::working(store).await;
    queue_behind_a_run(&bench).await;
    let pending = bench.valir.pending();
    assert!(tokio::time::timeout(ms(100), pending.flush()).await.is_err());
    assert_eq!(bench.runs.seen(), ["A"]);
    bench.runs.release();
    assert_eq!(bench.flushed().await, ["A", "B"]);
}

async fn clear_cancels_every_pending_call_and_nothing_else(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.call_as(Form::LeadingDebounce, saying("due already")).await;
    bench.valir.enqueue_batch((0..1500).map(under)).await.unwrap();
    let handle = bench.valir.enqueue(adding(1)).queue("other").track().await.unwrap();
    assert_eq!(bench.valir.pending().clear().await.unwrap(), 1501);
    assert!(matches!(handle.result().await, Err(Error::Cancelled)));
    bench.start().await;
    assert_eq!(bench.flushed().await, ["due already"]);
}

async fn purging_a_queue_frees_its_keys(store: &Store) {
    let bench = Bench::working(store).await;
    bench.valir.enqueue_batch([1, 2].map(adding)).await.unwrap();
    assert_eq!(bench.queue.purge().await.unwrap(), 1);
    assert!(!bench.call(adding(3)).await.is_duplicate);
    assert_eq!(bench.flushed().await, ["[3]"]);
}
