//! Random calls in virtual time, against a model of one key that knows nothing of queues or gates.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use tokio::time::{Instant, sleep, sleep_until};
use valir::{Debounce, Enqueue, Valir, job, throttle};

use crate::bench::{Form, HOUR, ms};

/// Every length is a multiple of this, and call `n` comes `n` ms past a multiple. So a call never
/// ties with the start or end of a run, where either order would be right.
const STEP: u64 = 100;
const CALLS: u32 = 60;
const KEYS: u32 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
struct Span {
    key: u32,
    calls: Vec<u32>,
    start: Instant,
    end: Instant,
}

type Spans = Mutex<Vec<Span>>;

#[job(queue = "model")]
async fn latest(key: u32, calls: Vec<u32>, takes: Duration, spans: &Spans) {
    let start = Instant::now();
    sleep(takes).await;
    spans.lock().unwrap().push(Span { key, calls, start, end: Instant::now() });
}

#[job(queue = "model")]
#[throttle("1h", key = key, collect = calls)]
async fn every(key: u32, calls: Vec<u32>, takes: Duration, spans: &Spans) {
    latest(key, calls, takes, spans).await;
}

#[derive(Debug)]
struct Rule {
    form: Form,
    interval: Duration,
    max_wait: Option<Duration>,
    collects: bool,
}

#[derive(Clone, Copy)]
struct Call {
    number: u32,
    key: u32,
    at: Instant,
    takes: Duration,
}

impl Rule {
    fn random(rng: &mut Rng) -> Self {
        let (form, interval) = (Form::ALL[rng.usize(..4)], ms(STEP * rng.u64(1..8)));
        let max_wait = Some(interval + ms(STEP * rng.u64(..8)))
            .filter(|_| form == Form::Debounce && rng.bool());
        Self { form, interval, max_wait, collects: rng.bool() }
    }

    fn throttles(&self) -> bool {
        matches!(self.form, Form::Throttle | Form::LeadingThrottle)
    }

    fn request(&self, valir: &Valir, Call { number, key, takes, .. }: Call) -> Enqueue {
        let request = if self.collects {
            valir.enqueue(Every { key, calls: vec![number], takes })
        } else {
            valir.enqueue(Latest { key, calls: vec![number], takes })
        };
        match self.max_wait {
            Some(most) => request.debounce(Debounce::new(self.interval, key).max_wait(most)),
            None => self.form.on(request, self.interval, key),
        }
    }

    /// The runs that the calls of one key should make.
    fn predict(&self, calls: &[Call]) -> Vec<Span> {
        let (mut spans, mut first) = (Vec::<Span>::new(), 0);
        for (last, call) in calls.iter().enumerate() {
            let follows_quiet = last == 0 || calls[last - 1].at + self.interval <= call.at;
            let due = match self.form {
                Form::LeadingThrottle => calls[first].at,
                Form::Throttle => calls[first].at + self.interval,
                Form::LeadingDebounce if first == last && follows_quiet => call.at,
                _ => (call.at + self.interval).min(calls[first].at + self.max_wait.unwrap_or(HOUR)),
            };
            let distance = if self.throttles() { self.interval } else { Duration::ZERO };
            let start = spans.last().map_or(due, |run| due.max(run.end).max(run.start + distance));
            if calls.get(last + 1).is_none_or(|next| next.at > start) {
                let merged = &calls[if self.collects { first } else { last }..=last];
                let calls = merged.iter().map(|call| call.number).collect();
                spans.push(Span { key: call.key, calls, start, end: start + call.takes });
                first = last + 1;
            }
        }
        spans
    }

    /// The promises themselves, in case the model shares a mistake with the code.
    fn check(&self, calls: &[Call], spans: &[Span]) {
        let made: Vec<_> = calls.iter().map(|call| call.number).collect();
        let ran: Vec<_> = spans.iter().flat_map(|span| span.calls.clone()).collect();
        assert_eq!(ran.last(), made.last(), "the last call did not run last");
        assert!(!self.collects || ran == made, "`collect` lost or moved an element");
        for (before, after) in spans.iter().zip(spans.iter().skip(1)) {
            assert!(before.end <= after.start, "runs overlap");
            assert!(!self.throttles() || before.start + self.interval <= after.start, "too close");
        }
    }
}

fn random_calls(rng: &mut Rng) -> Vec<Call> {
    let (mut step, longest_gap, longest_run) = (Instant::now(), rng.u64(1..6), rng.u64(..10));
    let call = |number| {
        step += ms(STEP * rng.u64(..=longest_gap));
        let (key, takes) = (rng.u32(..KEYS), ms(STEP * rng.u64(..=longest_run)));
        Call { number, key, at: step + ms(number.into()), takes }
    };
    (0..CALLS).map(call).collect()
}

#[tokio::test(start_paused = true)]
async fn random_calls_run_exactly_as_the_model_says() {
    for seed in 0..200 {
        let (mut rng, valir) = (Rng::with_seed(seed), Valir::in_memory());
        let spans = Arc::new(Spans::default());
        let start = || valir.worker().queues(["model"]).shared_state(spans.clone()).start();
        let workers = [start().await.unwrap(), start().await.unwrap()];
        let (rule, calls) = (Rule::random(&mut rng), random_calls(&mut rng));
        for call in &calls {
            sleep_until(call.at).await;
            rule.request(&valir, *call).await.unwrap();
        }
        sleep(Duration::from_mins(1)).await;

        for key in 0..KEYS {
            let calls: Vec<_> = calls.iter().copied().filter(|call| call.key == key).collect();
            let ran: Vec<_> = spans.lock().unwrap().extract_if(.., |it| it.key == key).collect();
            assert_eq!(ran, rule.predict(&calls), "seed {seed}, {rule:?}");
            rule.check(&calls, &ran);
        }
        for worker in workers {
            assert_eq!(worker.stop().await.unwrap().left_in_memory, 0);
        }
    }
}
