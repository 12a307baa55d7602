//! `collect`: a run gets the elements of every call.

use std::time::Duration;

use tokio::time::Instant;
use valir::{JobContext, JobResult, debounce};
use valir_tests::{Store, on_both_backends};

use crate::bench::{Bench, Form, HOUR, Runs, adding, listed, ms};

#[debounce("1h", key = (), collect = pages)]
async fn print(title: char, pages: Vec<String>, runs: &Runs, job: &JobContext) -> JobResult {
    let sizes: Vec<_> = pages.iter().map(String::len).collect();
    runs.note(format!("{title} {sizes:?}"), job).await
}

on_both_backends!(
    a_run_gets_every_element_in_call_order_and_the_rest_from_the_last_call,
    a_leading_call_is_not_collected_again,
    the_thousandth_call_makes_it_run_early,
    full_collections_wait_for_a_run_of_their_key_and_keep_their_order,
    a_full_collection_still_waits_for_its_throttle,
    a_flush_runs_a_full_collection_that_waits_for_its_throttle,
    a_few_megabytes_make_it_run_early,
);

async fn a_run_gets_every_element_in_call_order_and_the_rest_from_the_last_call(store: &Store) {
    let bench = Bench::working(store).await;
    for (title, sizes) in [('a', &[3, 1][..]), ('b', &[]), ('c', &[200_000]), ('d', &[1])] {
        let pages = sizes.iter().map(|size| "x".repeat(*size)).collect();
        bench.call(Print { title, pages }).await;
    }
    assert_eq!(bench.flushed().await, ["d [3, 1, 200000, 1]"]);
}

async fn a_leading_call_is_not_collected_again(store: &Store) {
    let bench = Bench::working(store).await;
    for id in 1..=3 {
        bench.call_as(Form::LeadingDebounce, adding(id)).await;
    }
    assert_eq!(bench.flushed().await, ["[1]", "[2, 3]"]);
}

async fn the_thousandth_call_makes_it_run_early(store: &Store) {
    let bench = Bench::working(store).await;
    bench.valir.enqueue_batch((1..1000).map(adding)).await.unwrap();
    assert_eq!(bench.stats().await.scheduled, 1);
    bench.valir.enqueue_batch([1000, 1001].map(adding)).await.unwrap();
    assert_eq!(bench.settled().await, [listed(1..=1000)]);
    assert_eq!(bench.flushed().await[1..], ["[1001]"]);
}

async fn full_collections_wait_for_a_run_of_their_key_and_keep_their_order(store: &Store) {
    let bench = Bench::working(store).await;
    bench.runs.hold();
    bench.valir.enqueue_batch((0..3500).map(adding)).await.unwrap();
    bench.runs.reach(1).await;
    assert_eq!(bench.stats().await.held, 2);
    bench.runs.release();
    assert_eq!(bench.flushed().await, [0..1000, 1000..2000, 2000..3000, 3000..3500].map(listed));
}

/// One call that leads, two full collections, and one more call.
pub async fn overfill_a_throttle(bench: &Bench, interval: Duration) -> [String; 4] {
    let call = |id| Form::LeadingThrottle.on(bench.valir.enqueue(adding(id)), interval, 0);
    bench.runs.hold();
    bench.valir.enqueue_batch((0..2002).map(call)).await.unwrap();
    bench.runs.release();
    [0..1, 1..1001, 1001..2001, 2001..2002].map(listed)
}

async fn a_full_collection_still_waits_for_its_throttle(store: &Store) {
    let (bench, origin) = (Bench::working(store).await, Instant::now());
    let expected = overfill_a_throttle(&bench, ms(300)).await;
    bench.runs.reach(4).await;
    assert!(bench.runs.seen() == expected, "the runs are out of order");
    assert!(bench.runs.all()[3].start >= origin + ms(900));
}

async fn a_flush_runs_a_full_collection_that_waits_for_its_throttle(store: &Store) {
    let bench = Bench::working(store).await;
    let expected = overfill_a_throttle(&bench, HOUR).await;
    bench.settled().await;
    assert!(bench.flushed().await == expected, "the runs are out of order");
}

async fn a_few_megabytes_make_it_run_early(store: &Store) {
    let bench = Bench::working(store).await;
    for title in ['a', 'b', 'c'] {
        bench.call(Print { title, pages: vec!["x".repeat(2_100_000)] }).await;
    }
    assert_eq!(bench.settled().await, ["c [2100000, 2100000, 2100000]"]);
}
