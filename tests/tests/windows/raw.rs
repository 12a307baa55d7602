//! Calls from a producer that does not link the job's type.

use valir::{Enqueue, JobStatus};
use valir_tests::{Store, on_both_backends};

use crate::bench::{Bench, Form, HOUR, adding, saying};

fn raw(bench: &Bench, name: &str, job: &impl serde::Serialize) -> Enqueue {
    bench.queue.enqueue_raw(name, serde_json::to_vec(job).unwrap())
}

on_both_backends!(
    raw_calls_get_the_window_of_their_type_and_use_no_attempt,
    an_earlier_raw_call_does_not_replace_a_later_typed_one,
    raw_calls_are_collected_in_call_order,
    a_raw_call_can_bring_a_window_of_its_own,
    a_raw_call_with_its_own_window_drops_no_collected_element,
);

async fn raw_calls_get_the_window_of_their_type_and_use_no_attempt(store: &Store) {
    let bench = Bench::idle(store).await;
    raw(&bench, "save", &saying("A")).await.unwrap();
    let merged = raw(&bench, "save", &saying("B")).track().await.unwrap();
    raw(&bench, "save", &saying("C".repeat(200_000))).await.unwrap();
    bench.start().await;
    assert!(bench.settled().await.is_empty());
    assert_eq!(merged.status().await.unwrap(), Some(JobStatus::Scheduled));

    assert!(bench.flushed().await == ["C".repeat(200_000)]);
    assert_eq!(bench.runs.all()[0].attempt, 1);
    assert_eq!(merged.status().await.unwrap(), Some(JobStatus::Succeeded));
}

async fn an_earlier_raw_call_does_not_replace_a_later_typed_one(store: &Store) {
    let bench = Bench::idle(store).await;
    raw(&bench, "save", &saying("A")).await.unwrap();
    bench.call(saying("B")).await;
    bench.start().await;
    bench.settled().await;
    assert_eq!(bench.flushed().await, ["B"]);
}

async fn raw_calls_are_collected_in_call_order(store: &Store) {
    let bench = Bench::idle(store).await;
    bench.valir.enqueue_batch((1..=3).map(|id| raw(&bench, "gather", &adding(id)))).await.unwrap();
    raw(&bench, "gather", &adding(4)).await.unwrap();
    bench.start().await;
    bench.settled().await;
    assert_eq!(bench.flushed().await, ["[1, 2, 3, 4]"]);
}

async fn a_raw_call_can_bring_a_window_of_its_own(store: &Store) {
    let bench = Bench::idle(store).await;
    for payload in ["A", "B", "C"] {
        Form::LeadingThrottle.on(bench.queue.enqueue_raw("other", payload), HOUR, 0).await.unwrap();
    }
    let leading = bench.queue.claim("test", HOUR).await.unwrap().unwrap();
    assert_eq!(leading.envelope().payload, b"A");
    assert_eq!(bench.valir.pending().cancel_raw("other", 0).await.unwrap(), [b"C"]);
}

async fn a_raw_call_with_its_own_window_drops_no_collected_element(store: &Store) {
    let bench = Bench::working(store).await;
    bench.valir.enqueue_batch([1, 2].map(adding)).await.unwrap();
    Form::Debounce.on(raw(&bench, "gather", &adding(3)), HOUR, 0).await.unwrap();
    assert_eq!(bench.flushed().await, ["[1, 2, 3]"]);
}
