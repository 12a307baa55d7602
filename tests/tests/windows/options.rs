//! Windows that are chosen at run time, and what is refused.

use std::time::Duration;

use valir::{Debounce, Enqueue, JobStatus, Throttle, job};
use valir_tests::{Store, on_both_backends};

use crate::bench::{Bench, Form, HOUR, Save, adding, ms, saying};

#[job(serial)]
async fn in_line() {}

#[job(unique)]
async fn only_one() {}

on_both_backends!(
    a_bad_window_is_refused_with_its_reason_and_stores_nothing,
    a_chosen_key_replaces_the_types_own,
    a_chosen_window_keeps_the_types_collect,
    a_long_key_names_one_window,
    the_shortest_interval_runs_its_call,
    the_longest_interval_keeps_its_call_pending,
);

async fn a_bad_window_is_refused_with_its_reason_and_stores_nothing(store: &Store) {
    async fn refused<T>(request: Enqueue<T>, reason: &str) {
        let error = request.await.unwrap_err().to_string();
        assert!(error.contains(reason), "{error:?} does not say {reason:?}");
    }
    let bench = Bench::idle(store).await;
    let call = || bench.valir.enqueue(saying("A"));
    for form in Form::ALL {
        refused(form.on(call(), Duration::ZERO, 0), "zero").await;
        refused(form.on(bench.valir.enqueue(InLine), HOUR, 0), "serial").await;
        refused(form.on(bench.valir.enqueue(OnlyOne), HOUR, 0), "unique").await;
    }
    refused(call().debounce(Debounce::new(HOUR, 0).max_wait(HOUR / 2)), "max_wait").await;
    refused(call().throttle(Throttle::new(HOUR, f64::NAN)), "key").await;
    assert_eq!(bench.stats().await.waiting(), 0);
}

async fn a_chosen_key_replaces_the_types_own(store: &Store) {
    let bench = Bench::working(store).await;
    for (key, text) in [(1, "A"), (2, "B")] {
        bench.call_as(Form::Throttle, Save { key, text: text.into() }).await;
    }
    assert_eq!(bench.flushed().await, ["B"]);
}

async fn a_chosen_window_keeps_the_types_collect(store: &Store) {
    let bench = Bench::working(store).await;
    bench.call(adding(1)).await;
    bench.call_as(Form::Throttle, adding(2)).await;
    Form::Debounce.on(bench.valir.enqueue(adding(3)), ms(1), 0).await.unwrap();
    bench.runs.reach(1).await;
    assert_eq!(bench.flushed().await, ["[1, 2, 3]"]);
}

async fn a_long_key_names_one_window(store: &Store) {
    let bench = Bench::working(store).await;
    let key = |end| format!("{}{end}", "{é}:".repeat(1000));
    for (end, text) in [(1, "A"), (2, "B"), (1, "C")] {
        bench.valir.enqueue(saying(text)).debounce(Debounce::new(HOUR, key(end))).await.unwrap();
    }
    assert_eq!(bench.valir.pending().cancel::<Save>(key(1)).await.unwrap()[0].text, "C");
    assert_eq!(bench.flushed().await, ["B"]);
}

async fn the_shortest_interval_runs_its_call(store: &Store) {
    let bench = Bench::working(store).await;
    for form in Form::ALL {
        let request = form.on(bench.valir.enqueue(saying("A")), Duration::from_nanos(1), 0);
        assert_eq!(request.track().await.unwrap().result().await.unwrap(), "0:A");
    }
}

async fn the_longest_interval_keeps_its_call_pending(store: &Store) {
    let bench = Bench::working(store).await;
    for (key, form) in (0..).zip(Form::ALL) {
        let call = |text| form.on(bench.valir.enqueue(saying(text)), Duration::MAX, key);
        call("first").await.unwrap();
        bench.settled().await;
        bench.until(call("last").await.unwrap().id, JobStatus::Scheduled).await;
    }
    assert_eq!(bench.flushed().await[2..], ["last"; 4]);
}
