//! `concurrency` and `rate` on real workers, alone and with every other key.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use valir::{
    Debounce, JobContext, JobResult, Valir, debounce, event, event_handler, job, throttle,
};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{
    held::lasting_keys,
    stage::{Log, Stage},
};

const WINDOW: Duration = Duration::from_millis(100);
/// That of the rate "api".
const LONG_WINDOW: Duration = Duration::from_secs(2);

/// When runs started, and the most that ran at once.
#[derive(Default)]
struct Meter(Mutex<Readings>);

#[derive(Default, Clone)]
struct Readings {
    starts: Vec<Instant>,
    running: usize,
    most: usize,
    last: BTreeMap<(&'static str, u8), u32>,
}

impl Meter {
    async fn run(&self, length: Duration) {
        {
            let readings = &mut *self.0.lock().unwrap();
            readings.starts.push(Instant::now());
            readings.running += 1;
            readings.most = readings.most.max(readings.running);
        }
        sleep(length).await;
        self.0.lock().unwrap().running -= 1;
    }

    /// Every fifth call fails once.
    async fn call(&self, job: &JobContext, key: (&'static str, u8), call: u32) -> JobResult {
        self.run(Duration::from_millis(2)).await;
        if call.is_multiple_of(5) && job.attempt() == 1 {
            return Err("once".into());
        }
        self.0.lock().unwrap().last.insert(key, call);
        Ok(())
    }

    fn read(&self) -> Readings {
        self.0.lock().unwrap().clone()
    }
}

#[job(queue = "limited", rate(3, window = "100ms"))]
async fn paced(millis: u64, meter: &Meter) {
    meter.run(Duration::from_millis(millis)).await;
}

#[job(queue = "limited", rate(1, window = "100ms"))]
async fn endless(number: u8, log: &Log) {
    log.pause_at(number).await;
}

#[job(queue = "limited", concurrency(2))]
async fn narrow(meter: &Meter) {
    meter.run(Duration::from_millis(10)).await;
}

/// Kinds of job under the same two limits, each with another key.
macro_rules! sharing {
    ($key:ident; $($(#[$window:meta])? $name:ident($($gate:tt)*))*) => {$(
        $(#[$window])?
        #[job(
            queue = "limited", backoff = "1ms",
            concurrency(3, name = "api"), rate(25, window = "2s", name = "api"), $($gate)*
        )]
        async fn $name($key: u8, call: u32, job: &JobContext, meter: &Meter) -> JobResult {
            meter.call(job, (stringify!($name), $key), call).await
        }
    )*};
}

sharing! { key;
    in_line(serial(key = key))
    merged(unique(key = key))
    #[debounce("5ms", key = key)] debounced()
    #[throttle("5ms", key = key, leading)] throttled()
}

#[event(key = account)]
struct Booked {
    account: u8,
}

#[event_handler(subscription = "whole", concurrency(1))]
async fn whole(_event: Booked, log: &Log) {
    log.pause_at("whole").await;
}

#[event_handler(subscription = "each", concurrency(1, key), rate(10, window = "1h"))]
async fn each(_event: Booked, log: &Log) {
    log.pause_at("each").await;
}

on_both_backends! {
    a_paused_queue_saves_up_no_burst,
    a_run_that_outlasts_the_window_returns_its_permit_meanwhile,
    a_raw_job_is_under_its_types_limit_even_with_a_window_of_its_own,
    limits_combine_with_every_other_key_and_leave_nothing_behind,
    an_event_handler_is_limited_as_a_whole_or_by_its_events_key,
}

async fn start(stage: &Stage) -> Arc<Meter> {
    let meter = Arc::new(Meter::default());
    for _ in 0..2 {
        stage.worker().shared_state(meter.clone()).start().await.unwrap();
    }
    meter
}

#[tokio::test(start_paused = true)]
async fn a_rate_is_reached_exactly_however_long_its_jobs_take() {
    for millis in [0, 70, 1000] {
        let stage = Stage::new(&Store::Memory, "limited").await;
        stage.valir.enqueue_batch((0..9).map(|_| Paced { millis })).await.unwrap();
        let meter = start(&stage).await;
        stage.finished().await;
        let starts = meter.read().starts;
        let offsets: Vec<_> = starts.iter().map(|start| (*start - starts[0]).as_millis()).collect();
        assert_eq!(offsets, [0, 0, 0, 100, 100, 100, 200, 200, 200], "runs of {millis} ms");
    }
}

async fn a_paused_queue_saves_up_no_burst(store: &Store) {
    let stage = Stage::new(store, "limited").await;
    stage.queue.pause().await.unwrap();
    let meter = start(&stage).await;
    stage.valir.enqueue_batch((0..12).map(|_| Paced { millis: 0 })).await.unwrap();
    sleep(10 * WINDOW).await;
    assert_eq!(stage.stats().await.ready, 3);

    // Counted from here, no stall of the machine can make a start seem early.
    let resumed = Instant::now();
    stage.queue.resume().await.unwrap();
    stage.finished().await;
    let offsets: Vec<_> = meter.read().starts.iter().map(|start| *start - resumed).collect();
    assert_eq!(offsets.len(), 12);
    assert!((0..).zip(&offsets).all(|(run, offset)| *offset >= run / 3 * WINDOW), "{offsets:?}");
}

async fn a_run_that_outlasts_the_window_returns_its_permit_meanwhile(store: &Store) {
    let stage = Stage::new(store, "limited").await;
    start(&stage).await;
    stage.valir.enqueue_batch((0..3).map(|number| Endless { number })).await.unwrap();
    stage.log.seen("2").await;
    stage.log.note("go");
    stage.finished().await;

    // Their ends must not return the same permits again.
    stage.queue.pause().await.unwrap();
    stage.valir.enqueue_batch((0..3).map(|number| Endless { number })).await.unwrap();
    eventually("the last permit is back", async || stage.stats().await.ready > 0).await;
    sleep(2 * WINDOW).await;
    assert_eq!(stage.stats().await.held, 2);
}

async fn a_raw_job_is_under_its_types_limit_even_with_a_window_of_its_own(store: &Store) {
    let stage = Stage::new(store, "limited").await;
    for key in 0..6 {
        stage.queue.enqueue_raw("narrow", "{}").await.unwrap();
        let window = Debounce::new(Duration::from_millis(1), key);
        stage.queue.enqueue_raw("narrow", "{}").debounce(window).await.unwrap();
    }
    let meter = start(&stage).await;
    stage.finished().await;
    let Readings { starts, most, .. } = meter.read();
    assert!(starts.len() == 12 && most <= 2, "{} runs, {most} at once", starts.len());
}

async fn limits_combine_with_every_other_key_and_leave_nothing_behind(store: &Store) {
    let stage = Stage::new(store, "limited").await;
    let meter = start(&stage).await;
    let (valir, mut rng): (&Valir, _) = (&stage.valir, fastrand::Rng::with_seed(8));
    let mut last = BTreeMap::new();
    for call in 0..200 {
        let key = rng.u8(..4);
        let (kind, request) = match rng.u8(..4) {
            0 => ("in_line", valir.enqueue(InLine { key, call })),
            1 => ("merged", valir.enqueue(Merged { key, call })),
            2 => ("debounced", valir.enqueue(Debounced { key, call })),
            _ => ("throttled", valir.enqueue(Throttled { key, call })),
        };
        request.await.unwrap();
        last.insert((kind, key), call);
        sleep(Duration::from_millis(rng.u64(..3))).await;
    }
    stage.finished().await;

    let readings = meter.read();
    assert_eq!(readings.last, last);
    assert!(readings.most <= 3, "{} ran at once", readings.most);
    // A run notes its start a moment after the worker does, and a loaded machine stretches that.
    let shortest = readings.starts.windows(26).map(|starts| starts[25] - starts[0]).min().unwrap();
    assert!(shortest >= LONG_WINDOW * 9 / 10, "26 starts within {shortest:?}");
    if let Store::Redis(server) = store {
        let is_of_a_gate = |key: &Vec<u8>| {
            let key = String::from_utf8_lossy(key);
            ["permits", "spent", "line:", "held:", "due"].iter().any(|part| key.contains(part))
        };
        let is_clean = async || !lasting_keys(server).keys().any(is_of_a_gate);
        eventually("every permit is back", is_clean).await;
    }
}

async fn an_event_handler_is_limited_as_a_whole_or_by_its_events_key(store: &Store) {
    let valir = store.connect().await;
    for account in [1, 1, 2] {
        valir.publish(Booked { account }).await.unwrap();
    }
    for (subscription, held) in [("whole", 2), ("each", 1)] {
        assert_eq!(valir.subscription("Booked", subscription).stats().await.unwrap().held, held);
    }

    let log = Log::default();
    log.note("go");
    valir.worker().queues(["whole", "each"]).state(log.clone()).start().await.unwrap();
    eventually("every event is handled", async || log.lines().len() == 7).await;
}
