//! A client, its default queue and a probe: the start of nearly every test.

use std::time::Duration;

use valir::{
    Builder, Claim, Enqueue, Job, JobDetails, JobRef, JobStatus, Queue, QueueStats, Valir, Worker,
    WorkerBuilder,
};
use valir_tests::{Store, eventually};

use crate::probe::Probe;

/// Longer than any test on a real clock.
pub const HOUR: Duration = Duration::from_hours(1);

pub struct Rig {
    pub valir: Valir,
    pub queue: Queue,
    pub probe: Probe,
    storage: Storage,
}

/// Redis keeps the jobs of a batch in packs, which take other paths than a job that came alone.
#[derive(Debug, Clone, Copy)]
enum Storage {
    Alone,
    Packed,
}

impl Rig {
    pub async fn on(store: &Store) -> Self {
        Self::with(store, Valir::builder()).await
    }

    pub async fn with(store: &Store, builder: Builder) -> Self {
        Self::over(store.connect_with(builder).await)
    }

    pub fn over(valir: Valir) -> Self {
        let queue = valir.queue("default");
        Self { valir, queue, probe: Probe::default(), storage: Storage::Packed }
    }

    /// Two separate rigs, whose [`put_all`](Self::put_all) stores jobs alone and in packs.
    pub async fn each_way(store: &Store) -> [Self; 2] {
        let rig = async |storage| {
            let builder = Valir::builder().namespace(format!("{storage:?}"));
            Self { storage, ..Self::with(store, builder).await }
        };
        [rig(Storage::Alone).await, rig(Storage::Packed).await]
    }

    pub fn worker(&self) -> WorkerBuilder {
        self.valir.worker().queues(["default"]).state(self.probe.clone())
    }

    pub async fn start(&self) -> Worker {
        self.worker().start().await.unwrap()
    }

    /// Runs one job at a time until none is ready, and returns the numbers of all that have run.
    pub async fn run_in_order(&self) -> Vec<u32> {
        let worker = self.worker().concurrency(1).start().await.unwrap();
        self.idle().await;
        worker.stop().await.unwrap();
        self.probe.numbers()
    }

    pub async fn put(&self, job: impl Job) -> JobRef {
        self.send(self.valir.enqueue(job)).await
    }

    pub async fn send<T>(&self, request: Enqueue<T>) -> JobRef {
        self.valir.job(request.await.unwrap().id)
    }

    pub async fn put_all(&self, jobs: impl IntoIterator<Item: Job>) -> Vec<JobRef> {
        self.send_all(jobs.into_iter().map(|job| self.valir.enqueue(job))).await
    }

    pub async fn send_all<T>(&self, requests: impl IntoIterator<Item = Enqueue<T>>) -> Vec<JobRef> {
        let mut all = Vec::new();
        match self.storage {
            Storage::Packed => all = self.valir.enqueue_batch(requests).await.unwrap(),
            Storage::Alone => {
                for request in requests {
                    all.push(request.await.unwrap());
                }
            }
        }
        all.into_iter().map(|enqueued| self.valir.job(enqueued.id)).collect()
    }

    pub async fn claim(&self) -> Claim {
        self.queue.claim("test", HOUR).await.unwrap().expect("no job is ready")
    }

    pub async fn stats(&self) -> QueueStats {
        self.queue.stats().await.unwrap()
    }

    /// How many jobs are ready, scheduled, running and dead.
    pub async fn counts(&self) -> [u64; 4] {
        let stats = self.stats().await;
        [stats.ready, stats.scheduled, stats.running, stats.dead]
    }

    /// Waits for these [`counts`](Self::counts).
    pub async fn reach(&self, counts: [u64; 4]) {
        let what = format!("ready, scheduled, running and dead are {counts:?}");
        eventually(&what, async || self.counts().await == counts).await;
    }

    /// Waits until nothing is running, and no worker here could start anything.
    pub async fn idle(&self) {
        let is_idle = |stats: QueueStats| stats.ready == stats.unhandled && stats.running == 0;
        eventually("the queue is idle", async || is_idle(self.stats().await)).await;
    }
}

pub async fn status(job: &JobRef) -> Option<JobStatus> {
    job.status().await.unwrap()
}

pub async fn details(job: &JobRef) -> JobDetails {
    job.details().await.unwrap().expect("the job is gone")
}

pub async fn becomes(job: &JobRef, wanted: Option<JobStatus>) {
    eventually(&format!("the job is {wanted:?}"), async || status(job).await == wanted).await;
}

pub async fn dead_letter(job: &JobRef) -> JobDetails {
    becomes(job, Some(JobStatus::Dead)).await;
    details(job).await
}

#[track_caller]
pub fn assert_says(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
