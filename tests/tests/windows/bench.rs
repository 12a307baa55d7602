//! What these tests share: two jobs, the four forms, and a record of the runs.

use std::{
    fmt::Display,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{sync::watch, time::Instant};
use valir::{
    Debounce, Enqueue, Enqueued, Job, JobContext, JobId, JobResult, JobStatus, Queue, QueueStats,
    Throttle, Valir, Worker, WorkerBuilder, debounce, job,
};
use valir_tests::{Store, eventually};

/// A window that no test outlasts, so that only a flush ends it.
pub const HOUR: Duration = Duration::from_hours(1);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[job(backoff = "1h")]
#[debounce("1h", key = key)]
pub async fn save(key: u32, text: String, runs: &Runs, job: &JobContext) -> JobResult<String> {
    runs.note(&text, job).await.map(|()| format!("{key}:{text}"))
}

#[debounce("1h", key = key, collect = ids)]
#[job(backoff = "1h")]
pub async fn gather(key: u32, ids: Vec<u32>, runs: &Runs, job: &JobContext) -> JobResult<u32> {
    runs.note(format!("{ids:?}"), job).await.map(|()| key)
}

/// A call under key 0.
pub fn saying(text: impl Display) -> Save {
    Save { key: 0, text: text.to_string() }
}

/// A call under key 0.
pub fn adding(id: u32) -> Gather {
    Gather { key: 0, ids: vec![id] }
}

/// How a run of [`Gather`] is noted.
pub fn listed(ids: impl IntoIterator<Item = u32>) -> String {
    format!("{:?}", Vec::from_iter(ids))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Debounce,
    LeadingDebounce,
    Throttle,
    LeadingThrottle,
}

impl Form {
    pub const ALL: [Self; 4] =
        [Self::Debounce, Self::LeadingDebounce, Self::Throttle, Self::LeadingThrottle];
    pub const LEADING: [Self; 2] = [Self::LeadingDebounce, Self::LeadingThrottle];

    pub fn on<T>(self, request: Enqueue<T>, interval: Duration, key: u32) -> Enqueue<T> {
        match self {
            Self::Debounce => request.debounce(Debounce::new(interval, key)),
            Self::LeadingDebounce => request.debounce(Debounce::new(interval, key).leading()),
            Self::Throttle => request.throttle(Throttle::new(interval, key)),
            Self::LeadingThrottle => request.throttle(Throttle::new(interval, key).leading()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Run {
    pub what: String,
    pub attempt: u32,
    pub start: Instant,
}

/// Every run that has started. Through it, a test also holds runs up or makes them fail.
#[derive(Clone, Default)]
pub struct Runs {
    started: watch::Sender<Vec<Run>>,
    held: watch::Sender<bool>,
    doomed: Arc<AtomicBool>,
}

impl Runs {
    pub async fn note(&self, what: impl Display, job: &JobContext) -> JobResult {
        let run = Run { what: what.to_string(), attempt: job.attempt(), start: Instant::now() };
        let fails = self.doomed.swap(false, Ordering::SeqCst);
        self.started.send_modify(|runs| runs.push(run));
        self.held.subscribe().wait_for(|held| !held).await?;
        if fails { Err("as the test asked".into()) } else { Ok(()) }
    }

    /// No run ends until [`release`](Self::release).
    pub fn hold(&self) {
        self.held.send_replace(true);
    }

    pub fn release(&self) {
        self.held.send_replace(false);
    }

    pub fn fail_next(&self) {
        self.doomed.store(true, Ordering::SeqCst);
    }

    pub fn all(&self) -> Vec<Run> {
        self.started.borrow().clone()
    }

    pub fn seen(&self) -> Vec<String> {
        self.all().into_iter().map(|run| run.what).collect()
    }

    pub async fn reach(&self, count: usize) {
        self.started.subscribe().wait_for(|runs| runs.len() >= count).await.unwrap();
    }
}

pub struct Bench {
    pub valir: Valir,
    pub queue: Queue,
    pub runs: Runs,
}

impl Bench {
    /// With no worker yet.
    pub async fn idle(store: &Store) -> Self {
        Self::around(store.connect().await)
    }

    pub fn around(valir: Valir) -> Self {
        Self { queue: valir.queue("default"), valir, runs: Runs::default() }
    }

    pub async fn working(store: &Store) -> Self {
        let bench = Self::idle(store).await;
        bench.start().await;
        bench
    }

    pub fn worker(&self) -> WorkerBuilder {
        self.valir.worker().queues([self.queue.name()]).state(self.runs.clone())
    }

    pub async fn start(&self) -> Worker {
        self.worker().start().await.unwrap()
    }

    pub async fn call(&self, job: impl Job) -> Enqueued {
        self.valir.enqueue(job).await.unwrap()
    }

    /// Under key 0, with an interval of an hour.
    pub async fn call_as(&self, form: Form, job: impl Job) -> Enqueued {
        form.on(self.valir.enqueue(job), HOUR, 0).await.unwrap()
    }

    pub async fn stats(&self) -> QueueStats {
        self.queue.stats().await.unwrap()
    }

    pub async fn until(&self, id: JobId, status: JobStatus) {
        let job = self.valir.job(id);
        let is_there = async || job.status().await.unwrap() == Some(status);
        eventually(&format!("the call is {status:?}"), is_there).await;
    }

    /// The runs so far, once all that is left waits for its time.
    pub async fn settled(&self) -> Vec<String> {
        let is_quiet = |stats: QueueStats| stats.ready + stats.held + stats.running == 0;
        eventually("nothing is due", async || is_quiet(self.stats().await)).await;
        self.runs.seen()
    }

    /// The runs so far, after a flush, which must leave nothing behind.
    pub async fn flushed(&self) -> Vec<String> {
        self.valir.pending().flush().await.unwrap();
        let seen = self.settled().await;
        assert_eq!(self.stats().await, QueueStats::default());
        seen
    }

    /// Like [`flushed`](Self::flushed), for several keys, whose runs come in no set order.
    pub async fn flushed_sorted(&self) -> Vec<String> {
        let mut seen = self.flushed().await;
        seen.sort();
        seen
    }
}
