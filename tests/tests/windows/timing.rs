//! When calls run: exactly in virtual time, and never early on Redis.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};
use valir::{Debounce, Enqueue, JobStatus, Valir};
use valir_tests::{Server, Store, on_both_backends, soon};

use crate::bench::{Bench, Form, HOUR, ms, saying};

const INTERVAL: Duration = ms(100);
const ABC: [(&str, u64); 3] = [("A", 0), ("B", 30), ("C", 60)];

/// Makes each call at its millisecond of virtual time, and returns the runs as "C at 160".
async fn timeline(
    calls: &[(&str, u64)],
    window: impl Fn(Enqueue<String>) -> Enqueue<String>,
) -> Vec<String> {
    let (bench, origin) = (Bench::working(&Store::Memory).await, Instant::now());
    for (text, at) in calls {
        sleep_until(origin + ms(*at)).await;
        window(bench.valir.enqueue(saying(text))).await.unwrap();
    }
    sleep(HOUR).await;
    let runs = bench.runs.all().into_iter();
    runs.map(|run| format!("{} at {}", run.what, (run.start - origin).as_millis())).collect()
}

async fn timeline_of(form: Form, calls: &[(&str, u64)]) -> Vec<String> {
    timeline(calls, |call| form.on(call, INTERVAL, 0)).await
}

#[tokio::test(start_paused = true)]
async fn the_four_forms_run_at_exactly_their_times() {
    assert_eq!(timeline_of(Form::Debounce, &ABC).await, ["C at 160"]);
    assert_eq!(timeline_of(Form::LeadingDebounce, &ABC).await, ["A at 0", "C at 160"]);
    assert_eq!(timeline_of(Form::Throttle, &ABC).await, ["C at 100"]);
    assert_eq!(timeline_of(Form::LeadingThrottle, &ABC).await, ["A at 0", "C at 100"]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_leading_call_runs_once_and_the_next_one_leads_again() {
    for form in Form::LEADING {
        assert_eq!(timeline_of(form, &[("A", 0), ("B", 100)]).await, ["A at 0", "B at 100"]);
    }
}

#[tokio::test(start_paused = true)]
async fn max_wait_bounds_how_long_steady_calls_put_off_a_debounce() {
    let steady = [("A", 0), ("B", 70), ("C", 140), ("D", 210), ("E", 280), ("F", 350)];
    assert_eq!(timeline_of(Form::Debounce, &steady).await, ["F at 450"]);
    let bounded = |call: Enqueue<_>| call.debounce(Debounce::new(INTERVAL, 0).max_wait(ms(150)));
    assert_eq!(timeline(&steady, bounded).await, ["C at 150", "F at 360"]);
}

#[tokio::test(start_paused = true)]
async fn a_delay_holds_even_a_leading_call_back() {
    for form in Form::ALL {
        let delayed = |call: Enqueue<_>| form.on(call.delay(ms(500)), INTERVAL, 0);
        assert_eq!(timeline(&[("A", 0)], delayed).await, ["A at 500"], "{form:?}");
    }
}

/// Long enough that a busy machine makes all of a test's calls within it.
const LONG: Duration = Duration::from_secs(3);

/// Each call comes from a client of its own, and none from the worker's.
async fn check_on_redis(form: Form) {
    let store = Store::Redis(Server::start());
    let bench = Bench::working(&store).await;
    let mut sent = Vec::new();
    for (producer, (text, _)) in join_all(ABC.map(|_| store.connect())).await.iter().zip(ABC) {
        sent.push(Instant::now());
        form.on(producer.enqueue(saying(text)), LONG, 0).await.unwrap();
        sleep(LONG / 10).await;
    }
    let (expected, earliest): (&[&str], _) = match form {
        Form::Debounce => (&["C"], sent[2] + LONG),
        Form::LeadingDebounce => (&["A", "C"], sent[2] + LONG),
        Form::Throttle => (&["C"], sent[0] + LONG),
        Form::LeadingThrottle => (&["A", "C"], sent[0] + LONG),
    };
    bench.runs.reach(expected.len()).await;
    assert_eq!(bench.flushed().await, expected, "{form:?}");
    assert!(bench.runs.all().pop().unwrap().start >= earliest, "{form:?} ran early");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_redis_the_four_forms_run_the_same_calls_and_none_early() {
    soon(join_all(Form::ALL.map(check_on_redis))).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_window_and_its_call_outlast_a_restart_of_redis() {
    for form in Form::LEADING {
        let mut server = Server::with(&["--appendonly", "yes", "--appendfsync", "always"]);
        let before = Bench::around(Valir::connect(server.url()).await.unwrap());
        let worker = before.start().await;
        before.call_as(form, saying("A")).await;
        assert_eq!(before.settled().await, ["A"]);
        worker.stop().await.unwrap();

        server.restart();
        let producer = Bench::around(Valir::connect(server.url()).await.unwrap());
        let second = producer.call_as(form, saying("B")).await;

        server.restart();
        let store = Store::Redis(server);
        let after = Bench::working(&store).await;
        after.until(second.id, JobStatus::Scheduled).await;
        assert_eq!(after.flushed().await, ["B"]);
    }
}

on_both_backends!(
    max_wait_ends_a_debounce_whose_calls_never_stop,
    steady_calls_run_no_more_often_than_a_throttle_allows,
    a_call_during_a_run_of_its_key_runs_afterwards,
);

async fn max_wait_ends_a_debounce_whose_calls_never_stop(store: &Store) {
    let (bench, origin) = (Bench::working(store).await, Instant::now());
    while bench.runs.seen().is_empty() {
        let window = Debounce::new(ms(500), 0).max_wait(ms(700));
        bench.valir.enqueue(saying("A")).debounce(window).await.unwrap();
        sleep(ms(5)).await;
    }
    assert!(bench.runs.all()[0].start >= origin + ms(500));
}

async fn steady_calls_run_no_more_often_than_a_throttle_allows(store: &Store) {
    let (bench, origin) = (Bench::working(store).await, Instant::now());
    bench.start().await;
    while bench.runs.seen().len() < 6 {
        Form::LeadingThrottle.on(bench.valir.enqueue(saying("A")), INTERVAL, 0).await.unwrap();
        sleep(ms(2)).await;
    }
    for (earlier_runs, run) in (0..).zip(bench.runs.all()) {
        assert!(run.start >= origin + INTERVAL * earlier_runs, "run {earlier_runs} was early");
    }
}

async fn a_call_during_a_run_of_its_key_runs_afterwards(store: &Store) {
    for form in Form::ALL {
        let bench = Bench::idle(store).await;
        let worker = bench.start().await;
        let call = async |text| form.on(bench.valir.enqueue(saying(text)), ms(1), 0).await.unwrap();
        bench.runs.hold();
        call("A").await;
        bench.runs.reach(1).await;
        for text in ["B", "C"] {
            bench.until(call(text).await.id, JobStatus::Held).await;
        }
        assert_eq!(bench.runs.seen(), ["A"], "{form:?}");

        bench.runs.release();
        bench.runs.reach(2).await;
        assert_eq!(bench.flushed().await, ["A", "C"], "{form:?}");
        worker.stop().await.unwrap();
    }
}
