//! Runs `src/bin/event_service.rs`, which links other handlers than these tests do.

use std::{process::Command, time::Duration};

use tempfile::TempDir;
use valir::Valir;
use valir_tests::{Journal, Process, Server, eventually};

use crate::audience::Audience;

/// A Redis, this program's view of one topic on it, and what the other processes have done.
pub struct Site {
    pub audience: Audience,
    /// Who did something, and to which event.
    pub journal: Journal<(String, u64)>,
    lease: Duration,
    server: Server,
    folder: TempDir,
}

impl Site {
    pub async fn new(topic: &str, lease: Duration) -> Self {
        let (server, folder) = (Server::start(), TempDir::new().unwrap());
        let valir = Valir::builder().lease(lease).connect(server.url()).await.unwrap();
        let journal = Journal::open(folder.path().join("journal"));
        Self { audience: Audience::of(valir, topic), journal, lease, server, folder }
    }

    /// `task` is `serve` and some subscriptions, or `publish` and a range.
    pub fn launch(&self, task: &[&str]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_event_service"));
        command.arg(self.server.url()).arg(self.lease.as_secs().to_string());
        Process::start(command.arg(self.folder.path().join("journal")).args(task))
    }

    pub async fn worker(&self, subscriptions: &[&str]) -> Process {
        let worker = self.launch(&[&["serve"], subscriptions].concat());
        worker.says("started").await;
        worker
    }

    /// The events that `step` has noted, in order.
    pub fn noted(&self, step: &str) -> Vec<u64> {
        self.journal.read().into_iter().filter(|(by, _)| by == step).map(|(_, n)| n).collect()
    }

    pub async fn notes(&self, step: &str, n: u64) {
        eventually(&format!("{step} notes {n}"), async || self.noted(step).contains(&n)).await;
    }
}
