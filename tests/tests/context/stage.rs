//! What these tests share: three contexts, a log that handlers write, and a queue of one's own.

use std::{fmt::Display, time::Duration};

use tokio::sync::watch;
use valir::{
    Builder, Claim, JobId, JobStatus, Queue, QueueStats, Valir, Worker, WorkerBuilder, context,
};
use valir_tests::{Store, eventually};

/// Longer than any test.
pub const HOUR: Duration = Duration::from_hours(1);

#[context(isolate)]
#[derive(Debug, PartialEq)]
pub struct Tenant(pub u32);

#[context(shared)]
#[derive(Debug, PartialEq)]
pub struct RequestId(pub u32);

/// Says neither `isolate` nor `shared`.
#[context]
pub struct User(pub String);

/// What happened, in order. A handler that must stand still waits for a line from the test.
#[derive(Clone, Default)]
pub struct Log(watch::Sender<Vec<String>>);

impl Log {
    pub fn note(&self, line: impl Display) {
        self.0.send_modify(|lines| lines.push(line.to_string()));
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut lines = self.lines();
        lines.sort();
        lines
    }

    pub async fn seen(&self, line: &str) {
        self.0.subscribe().wait_for(|lines| lines.iter().any(|it| it == line)).await.unwrap();
    }

    /// Notes `line`, and returns once the test has noted "go".
    pub async fn pause_at(&self, line: impl Display) {
        self.note(line);
        self.seen("go").await;
    }
}

pub struct Stage {
    pub valir: Valir,
    pub queue: Queue,
    pub log: Log,
}

impl Stage {
    pub async fn new(store: &Store, queue: &str) -> Self {
        Self::with(store, queue, Valir::builder()).await
    }

    pub async fn with(store: &Store, queue: &str, builder: Builder) -> Self {
        let valir = store.connect_with(builder).await;
        Self { queue: valir.queue(queue), valir, log: Log::default() }
    }

    /// With a worker already serving the queue.
    pub async fn running(store: &Store, queue: &str) -> Self {
        let stage = Self::new(store, queue).await;
        stage.start().await;
        stage
    }

    pub fn worker(&self) -> WorkerBuilder {
        self.valir.worker().queues([self.queue.name()]).state(self.log.clone())
    }

    pub async fn start(&self) -> Worker {
        self.worker().start().await.unwrap()
    }

    pub async fn stats(&self) -> QueueStats {
        self.queue.stats().await.unwrap()
    }

    pub async fn status(&self, id: JobId) -> Option<JobStatus> {
        self.valir.job(id).status().await.unwrap()
    }

    /// The next ready job, taken as a worker would take it.
    pub async fn claim(&self) -> Option<Claim> {
        self.queue.claim("test", HOUR).await.unwrap()
    }

    pub async fn reaches(&self, id: JobId, status: JobStatus) {
        let what = format!("the job is {status:?}");
        eventually(&what, async || self.status(id).await == Some(status)).await;
    }

    /// The log, once no job waits or runs.
    pub async fn finished(&self) -> Vec<String> {
        eventually("the queue is empty", async || {
            let stats = self.stats().await;
            stats.waiting() + stats.running == 0
        })
        .await;
        self.log.lines()
    }
}

#[track_caller]
pub fn assert_mentions(text: &impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
