//! What most of these tests start from: a Redis, a proxy in front of it, and a journal.

use std::{fs::File, ops::Range, process::Command, time::Duration};

use tempfile::TempDir;
use valir::{Builder, Queue, QueueStats, Valir, Worker};
use valir_tests::{Journal, PATIENCE, Process, Proxy, Server, eventually};

use crate::jobs::{Entry, Hold, Note, Part, Role, Step, Witness};

/// Long enough that a busy machine does not pass for a dead worker.
pub const LEASE: Duration = Duration::from_millis(1500);
pub const ACTOR: &str = env!("CARGO_BIN_EXE_actor");

pub struct Scene {
    pub server: Server,
    pub proxy: Proxy,
    /// Goes straight to Redis.
    pub valir: Valir,
    pub queue: Queue,
    pub journal: Journal<Entry>,
    lease: Duration,
    folder: TempDir,
}

impl Scene {
    pub async fn new() -> Self {
        Self::on(Server::start(), LEASE).await
    }

    pub async fn on(server: Server, lease: Duration) -> Self {
        let valir = Valir::builder().lease(lease).connect(server.url()).await.unwrap();
        let (proxy, folder) = (Proxy::to(&server), TempDir::new().unwrap());
        let (queue, journal) = (valir.queue("default"), Witness::new(folder.path(), "").journal);
        Self { server, proxy, valir, queue, journal, lease, folder }
    }

    /// A client that goes through the proxy, and outwaits any fault that a test heals.
    pub async fn proxied(&self) -> Valir {
        self.proxied_with(Valir::builder().retry_for(PATIENCE)).await
    }

    pub async fn proxied_with(&self, builder: Builder) -> Valir {
        builder.lease(self.lease).connect(self.proxy.url()).await.unwrap()
    }

    pub fn witness(&self, name: &str) -> Witness {
        Witness::new(self.folder.path(), name)
    }

    /// In this process, and out of the proxy's reach.
    pub async fn worker(&self, name: &str) -> Worker {
        self.witness(name).worker(&self.valir).start().await.unwrap()
    }

    /// A worker that should get nothing, and ends at once whatever it does get.
    pub async fn rival(&self) {
        self.release("rival");
        self.worker("rival").await;
    }

    pub async fn proxied_worker(&self, name: &str) -> Worker {
        self.witness(name).worker(&self.proxied().await).start().await.unwrap()
    }

    pub fn worker_process(&self, name: &str) -> Process {
        self.process(name, Role::Worker { shutdown_timeout: PATIENCE })
    }

    pub fn process(&self, name: &str, role: Role) -> Process {
        let (url, folder) = (self.proxy.url(), self.folder.path().into());
        let part = Part { name: name.into(), url, folder, lease: self.lease, role };
        Process::start(Command::new(ACTOR).arg(serde_json::to_string(&part).unwrap()))
    }

    pub async fn enqueue_notes(&self, numbers: Range<u64>) {
        self.valir.enqueue_batch(numbers.map(|n| Note { n })).await.unwrap();
    }

    /// Enqueues `Hold`s, and waits for the worker `name` to start them all.
    pub async fn occupy(&self, name: &str, numbers: Range<u64>) {
        self.valir.enqueue_batch(numbers.clone().map(|n| Hold { n })).await.unwrap();
        self.sees(Step::Started, name, numbers).await;
    }

    /// Lets the jobs that the worker `name` holds end, now and from now on.
    pub fn release(&self, name: &str) {
        File::create(self.witness(name).release).unwrap();
    }

    pub fn entries(&self, step: Step) -> Vec<Entry> {
        self.journal.read().into_iter().filter(|entry| entry.step == step).collect()
    }

    /// The number of each run that has started, in ascending order.
    pub fn runs(&self) -> Vec<u64> {
        let mut numbers: Vec<_> = self.entries(Step::Started).iter().map(|run| run.n).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Waits until the worker `name` has reported `step` of each of these jobs.
    pub async fn sees(&self, step: Step, name: &str, numbers: Range<u64>) {
        eventually(&format!("{name} reports {step:?} for {numbers:?}"), async || {
            let entries = self.entries(step);
            numbers.clone().all(|n| entries.iter().any(|entry| entry.n == n && entry.by == name))
        })
        .await;
    }

    /// Waits until something more is written to the journal.
    pub async fn progresses(&self) {
        let before = self.journal.bytes();
        eventually("the journal grows", async || self.journal.bytes() > before).await;
    }

    pub async fn stats(&self) -> QueueStats {
        self.queue.stats().await.unwrap()
    }

    /// Waits until no job waits or runs, and returns the number of dead letters.
    pub async fn drained(&self) -> u64 {
        let busy = |stats: QueueStats| stats.waiting() + stats.running;
        eventually("the queue is drained", async || busy(self.stats().await) == 0).await;
        self.stats().await.dead
    }

    /// Waits for the queue to drain, and checks that there was one run for each of these numbers.
    pub async fn ends_with_runs(&self, numbers: impl IntoIterator<Item = u64>) {
        assert_eq!(self.drained().await, 0, "there are dead letters");
        assert_eq!(self.runs(), Vec::from_iter(numbers));
    }

    /// Like [`Self::ends_with_runs`], where a crash may have repeated runs.
    pub async fn ends_without_losing(&self, numbers: impl IntoIterator<Item = u64>) {
        assert_eq!(self.drained().await, 0, "there are dead letters");
        let runs = self.runs();
        let lost: Vec<_> = numbers.into_iter().filter(|n| runs.binary_search(n).is_err()).collect();
        assert!(lost.is_empty(), "these jobs never ran: {lost:?}");
    }
}

/// A key of the default namespace.
pub fn key(name: &str) -> String {
    format!("valir:{{default:0}}:{name}")
}

/// The server's `used_memory`.
pub fn used_memory(server: &Server) -> u64 {
    server.call::<redis::InfoDict>(&["INFO", "memory"]).get("used_memory").unwrap()
}

#[track_caller]
pub fn assert_says(error: &impl ToString, text: &str) {
    let message = error.to_string();
    assert!(message.contains(text), "{message:?} does not say {text:?}");
}
