//! The jobs that the tests and their `actor` processes share, and the journal of their runs.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use valir::{JobContext, JobResult, Valir, WorkerBuilder, job};
use valir_tests::{Journal, Signal};

const POLL: Duration = Duration::from_millis(5);

/// An `actor`'s one argument.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub url: String,
    pub folder: PathBuf,
    pub lease: Duration,
    pub role: Role,
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Worker {
        shutdown_timeout: Duration,
    },
    /// Enqueues `Note`s from this number up, until it is killed.
    Producer {
        first: u64,
    },
}

/// One thing that happened to the job numbered `n`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub n: u64,
    pub step: Step,
    pub by: String,
    pub token: u64,
    pub attempt: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    #[default]
    Enqueued,
    Started,
    ToldToCancel,
}

/// Writes the journal in the name of one worker or producer.
pub struct Witness {
    pub journal: Journal<Entry>,
    name: String,
    /// Once this file exists, the jobs that the worker holds end.
    pub release: PathBuf,
}

impl Witness {
    pub fn new(folder: &Path, name: &str) -> Self {
        let release = folder.join(format!("release-{name}"));
        Self { journal: Journal::open(folder.join("journal")), name: name.into(), release }
    }

    pub fn worker(self, valir: &Valir) -> WorkerBuilder {
        valir.worker().name(&self.name).queues(["default"]).state(self)
    }

    fn saw(&self, n: u64, step: Step, job: &JobContext) {
        let (by, token, attempt) = (self.name.clone(), job.fencing_token(), job.attempt());
        self.journal.write(&Entry { n, step, by, token, attempt });
    }

    async fn hold(&self, n: u64, job: &JobContext) {
        self.saw(n, Step::Started, job);
        let mut told = false;
        while !self.release.exists() {
            if job.is_cancelled() && !std::mem::replace(&mut told, true) {
                self.saw(n, Step::ToldToCancel, job);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[job]
pub async fn note(n: u64, witness: &Witness, job: &JobContext) {
    witness.saw(n, Step::Started, job);
}

/// For payloads of a chosen size, or with text for a proxy to look for.
#[job]
pub async fn carry(n: u64, _cargo: String, witness: &Witness, job: &JobContext) {
    witness.saw(n, Step::Started, job);
}

/// Runs until it is released, even if it is told to cancel. Its result is its worker's name.
#[job]
pub async fn hold(n: u64, witness: &Witness, job: &JobContext) -> JobResult<String> {
    witness.hold(n, job).await;
    Ok(witness.name.clone())
}

/// Like `Hold`, but its one attempt fails on the worker named `on`.
#[job(max_attempts = 1)]
pub async fn hold_and_fail(n: u64, on: String, witness: &Witness, job: &JobContext) -> JobResult {
    witness.hold(n, job).await;
    if witness.name == on { Err("too late".into()) } else { Ok(()) }
}

/// Keeps a thread of the runtime to itself until it is released.
#[job]
pub async fn block(n: u64, witness: &Witness, job: &JobContext) {
    witness.saw(n, Step::Started, job);
    while !witness.release.exists() {
        std::thread::sleep(POLL);
    }
}

#[job(max_attempts = 3, backoff = "1ms")]
pub async fn fail(n: u64, witness: &Witness, job: &JobContext) -> JobResult {
    witness.saw(n, Step::Started, job);
    Err("it always fails".into())
}

/// With SIGKILL, which leaves no core file as `abort` may.
#[job]
pub async fn kill_worker(n: u64, witness: &Witness, job: &JobContext) -> JobResult {
    witness.saw(n, Step::Started, job);
    Ok(nix::sys::signal::raise(Signal::SIGKILL)?)
}
