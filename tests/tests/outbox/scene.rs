//! A database, a Redis, and a job that notes its runs.

use std::{
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use valir::{Builder, JobContext, JobId, Valir, Worker, WorkerBuilder, job, outbox::Outbox};
use valir_tests::{Process, Server, eventually};

use crate::database::{Database, Kind};

#[derive(Default)]
pub struct Runs(Mutex<Vec<(u64, JobId)>>);

#[job(queue = "notes")]
pub async fn note(number: u64, runs: &Runs, job: &JobContext) {
    runs.add(number, job);
}

pub fn notes(numbers: impl IntoIterator<Item = u64>) -> impl Iterator<Item = Note> {
    numbers.into_iter().map(|number| Note { number })
}

impl Runs {
    pub fn add(&self, number: u64, job: &JobContext) {
        self.0.lock().unwrap().push((number, job.id()));
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.0.lock().unwrap().iter().map(|run| run.0).collect()
    }

    pub fn ids(&self) -> Vec<JobId> {
        self.0.lock().unwrap().iter().map(|run| run.1).collect()
    }

    pub async fn reach(&self, count: usize) {
        eventually("the jobs have run", async || self.0.lock().unwrap().len() >= count).await;
    }
}

pub struct Scene {
    pub database: Database,
    pub redis: Server,
    pub valir: Valir,
    pub runs: Arc<Runs>,
}

/// A turn that is left behind lapses soon.
pub fn hasty() -> Builder {
    Valir::builder().lease(Duration::from_millis(200))
}

impl Scene {
    pub async fn new(kind: Kind) -> Self {
        let (database, redis) = (Database::migrated(kind).await, Server::start());
        let valir = Valir::connect(redis.url()).await.unwrap();
        Self { database, redis, valir, runs: Arc::default() }
    }

    pub async fn in_memory(kind: Kind) -> Self {
        Self { valir: Valir::in_memory(), ..Self::new(kind).await }
    }

    pub fn outbox(&self) -> Outbox {
        self.outbox_of(&self.valir)
    }

    pub fn outbox_of(&self, valir: &Valir) -> Outbox {
        with!(&self.database.pool, |pool| valir.outbox(pool))
    }

    /// It runs one job at a time, so that runs are noted in the queue's order.
    pub fn consumer(&self) -> WorkerBuilder {
        self.valir.worker().shared_state(self.runs.clone()).concurrency(1)
    }

    pub fn relaying(&self, worker: WorkerBuilder) -> WorkerBuilder {
        with!(&self.database.pool, |pool| worker.outbox(pool))
    }

    /// One that both relays and runs.
    pub async fn worker(&self) -> Worker {
        self.relaying(self.consumer()).start().await.unwrap()
    }

    pub fn relay_process(&self) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_relay"));
        Process::start(command.arg(self.redis.url()).arg(&self.database.url))
    }

    pub async fn is_relayed(&self) {
        eventually("the outbox is empty", async || self.database.rows().await == 0).await;
    }

    /// Every run of [`note`], once nothing is left in the table or the queue.
    pub async fn outcome(&self) -> Vec<u64> {
        self.is_relayed().await;
        eventually("the queue is empty", async || {
            let stats = self.valir.queue("notes").stats().await.unwrap();
            stats.ready + stats.scheduled + stats.held + stats.running == 0
        })
        .await;
        self.runs.numbers()
    }
}
