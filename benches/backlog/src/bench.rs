//! The private Redis, and ways to fill and empty its one queue.

use std::{
    process::Command,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use valir::{Queue, Valir};
use valir_tests::{Process, Server};

use crate::worker::{Doomed, InLine, Plain, Report, Shift};

const BATCH: usize = 10_000;
pub const DELAY: Duration = Duration::from_secs(1);

/// How jobs are stored.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// In packs, as a batch is.
    Packed,
    /// A record each, as jobs are that were enqueued one at a time.
    Alone,
    /// Scheduled. Until a worker starts none is made ready, so they fall due together.
    Delayed,
    /// Scheduled, and with 1,000 `serial` keys among them.
    DelayedInLines,
    /// Behind 1,000 `serial` keys.
    Held,
    /// In packs, and they fail for good.
    Doomed,
}

pub struct Bench {
    pub server: Server,
    pub valir: Valir,
    pub queue: Queue,
}

impl Bench {
    pub async fn start() -> Result<Self> {
        let server = Server::with(&["--slowlog-max-len", "1000000"]);
        let valir = Valir::connect(server.url()).await?;
        Ok(Self { server, queue: valir.queue("default"), valir })
    }

    pub fn version(&self) -> String {
        self.server.nodes[0].info("redis_version").unwrap_or_default()
    }

    pub async fn fill(&self, shape: Shape, jobs: u64) -> Result<()> {
        // With it, a payload is about 100 bytes.
        let (valir, pad) = (&self.valir, || "x".repeat(80));
        for first in (0..jobs).step_by(BATCH) {
            let numbers = || (first..jobs).take(BATCH);
            let plain = || valir.enqueue_batch(numbers().map(|n| Plain { n, pad: pad() }));
            let in_line = || valir.enqueue_batch(numbers().map(|n| InLine { n, pad: pad() }));
            match shape {
                Shape::Packed => plain().await,
                Shape::Alone => plain().run_at(SystemTime::UNIX_EPOCH).await,
                Shape::Delayed => plain().delay(DELAY).await,
                Shape::DelayedInLines => in_line().delay(DELAY).await,
                Shape::Held => in_line().await,
                Shape::Doomed => {
                    valir.enqueue_batch(numbers().map(|n| Doomed { n, pad: pad() })).await
                }
            }?;
        }
        Ok(())
    }

    pub fn start_worker(&self, marks: Vec<u64>) -> Result<Process> {
        let shift = serde_json::to_string(&Shift { url: self.server.url(), marks })?;
        Ok(Process::start(Command::new(std::env::current_exe()?).args(["--work", &shift])))
    }

    /// Has a new process run jobs until the last of `marks`, which must leave none waiting.
    pub async fn drain(&self, marks: Vec<u64>) -> Result<Report> {
        let mut worker = self.start_worker(marks)?;
        while worker.status().is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let output = worker.output();
        let report = serde_json::from_str(&output).with_context(|| format!("the worker: {output}"));
        let stats = self.queue.stats().await?;
        ensure!(stats.waiting() + stats.running == 0, "jobs are left: {stats:?}; {output}");
        report
    }
}
