//! The jobs of these tests, and a steady load to put faults under.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::task::JoinHandle;
use valir::{Builder, Error, JobResult, RedisOptions, Valir, Worker, job};
use valir_tests::{PATIENCE, eventually, soon};

/// A key of the default namespace's first partition.
pub const HOME: &str = "valir:{default:0}:";

/// The number of each run, in the order in which they started.
#[derive(Clone, Default)]
pub struct Runs(Arc<Mutex<Vec<u64>>>);

impl Runs {
    pub fn add(&self, n: u64) {
        self.0.lock().unwrap().push(n);
    }

    pub fn all(&self) -> Vec<u64> {
        self.0.lock().unwrap().clone()
    }

    pub fn count(&self) -> u64 {
        self.0.lock().unwrap().len() as u64
    }

    pub fn sorted(&self) -> Vec<u64> {
        let mut all = self.all();
        all.sort_unstable();
        all
    }

    pub async fn reach(&self, count: u64) {
        eventually(&format!("{count} jobs have run"), async || self.count() >= count).await;
    }

    pub async fn worker(&self, valir: &Valir) -> Worker {
        valir.worker().queues(["default"]).state(self.clone()).start().await.unwrap()
    }
}

#[job]
pub async fn note(n: u64, runs: &Runs) -> JobResult<u64> {
    runs.add(n);
    Ok(n)
}

#[job]
pub async fn carry(n: u64, cargo: String, runs: &Runs) {
    assert_eq!(cargo.len(), CARGO);
    runs.add(n);
}

/// Enough for a body to have a key of its own.
const CARGO: usize = 20_000;

impl Carry {
    pub fn large(n: u64) -> Self {
        Self { n, cargo: "x".repeat(CARGO) }
    }
}

/// It outwaits any fault that a test heals.
pub fn patient() -> Builder {
    Valir::builder().retry_for(PATIENCE)
}

pub fn impatient() -> Builder {
    Valir::builder().retry_for(Duration::from_millis(300))
}

pub async fn refusal(url: &str, options: RedisOptions) -> Error {
    soon(impatient().redis(options).connect(url)).await.unwrap_err()
}

#[track_caller]
pub fn assert_says(error: &impl ToString, text: &str) {
    let message = error.to_string();
    assert!(message.contains(text), "{message:?} does not say {text:?}");
}

pub async fn drained(valir: &Valir) {
    let is_drained = async || {
        let stats = valir.queue("default").stats().await.unwrap();
        assert_eq!(stats.dead, 0, "there are dead letters");
        stats.waiting() + stats.running == 0
    };
    eventually("the queue is drained", is_drained).await;
}

/// Enqueues jobs numbered from 0, alone, in packs and with large bodies. Every call must succeed.
pub struct Load {
    stored: Arc<AtomicU64>,
    stop: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Load {
    pub fn on(valir: &Valir) -> Self {
        let (stored, stop) = (Arc::<AtomicU64>::default(), Arc::<AtomicBool>::default());
        let (valir, count, stopped) = (valir.clone(), stored.clone(), stop.clone());
        let task = tokio::spawn(async move {
            while !stopped.load(Relaxed) {
                let n = count.load(Relaxed);
                valir.enqueue(Note { n }).await.unwrap();
                valir.enqueue(Carry::large(n + 1)).await.unwrap();
                valir.enqueue_batch((n + 2..n + 100).map(|n| Note { n })).await.unwrap();
                count.store(n + 100, Relaxed);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
        Self { stored, stop, task }
    }

    /// Returns once jobs that were enqueued after this call have been stored, and one has run.
    pub async fn flows(&self, runs: &Runs) {
        let later = self.stored.load(Relaxed) + 200;
        eventually("jobs flow", async || runs.all().iter().any(|n| *n >= later)).await;
    }

    /// Returns how many jobs it stored.
    pub async fn stop(self) -> u64 {
        self.stop.store(true, Relaxed);
        soon(self.task).await.unwrap();
        self.stored.load(Relaxed)
    }

    /// For faults that drop the newest writes: those of workers are not waited for.
    pub async fn ends_without_loss(self, valir: &Valir, runs: &Runs) {
        let stored = self.stop().await;
        drained(valir).await;
        let ran = runs.all().into_iter().collect::<BTreeSet<_>>();
        let lost: Vec<_> = (0..stored).filter(|n| !ran.contains(n)).collect();
        assert!(lost.is_empty(), "these jobs never ran: {lost:?}");
    }

    pub async fn ends_with_one_run_each(self, valir: &Valir, runs: &Runs) {
        let stored = self.stop().await;
        drained(valir).await;
        assert!(runs.sorted().into_iter().eq(0..stored), "{} runs of {stored} jobs", runs.count());
    }
}
