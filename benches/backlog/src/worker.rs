//! A worker on its defaults, in a process of its own so that its memory can be weighed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::{sync::mpsc, time::timeout};
use valir::{JobError, Valir, job};

/// Short, so that the jobs of a killed worker are soon recovered.
pub const LEASE: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct Shift {
    pub url: String,
    /// Numbers of runs to note the time of. The worker stops at the last.
    pub marks: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    /// From the worker's start to each mark.
    pub times: Vec<Duration>,
    pub peak_kib: u64,
}

pub struct Counter {
    runs: AtomicU64,
    marks: Vec<u64>,
    reached: mpsc::UnboundedSender<Instant>,
}

impl Counter {
    fn count(&self) {
        if self.marks.contains(&(self.runs.fetch_add(1, Ordering::Relaxed) + 1)) {
            let _the_shift_may_be_over = self.reached.send(Instant::now());
        }
    }
}

#[job]
pub async fn plain(n: u64, pad: String, counter: &Counter) {
    drop((n, pad));
    counter.count();
}

#[job(serial(key = n % 1_000))]
pub async fn in_line(n: u64, pad: String, counter: &Counter) {
    drop((n, pad));
    counter.count();
}

#[job]
pub async fn doomed(n: u64, pad: String, counter: &Counter) -> Result<(), JobError> {
    drop((n, pad));
    counter.count();
    Err(JobError::permanent("the other service is down"))
}

pub async fn work(Shift { url, marks }: Shift) -> Result<()> {
    valir_tests::exit_with_parent();
    let (reached, mut arrivals) = mpsc::unbounded_channel();
    let counter = Arc::new(Counter { runs: 0.into(), marks, reached });
    let valir = Valir::builder().lease(LEASE).connect(url).await?;

    let started = Instant::now();
    let worker = valir.worker().shared_state(counter.clone()).start().await?;
    let (mut times, mut runs) = (Vec::new(), 0);
    while times.len() < counter.marks.len() {
        if let Ok(time) = timeout(PATIENCE, arrivals.recv()).await {
            times.extend(time.map(|time| time - started));
        } else {
            let before = std::mem::replace(&mut runs, counter.runs.load(Ordering::Relaxed));
            ensure!(runs > before, "no job came after {runs}");
        }
    }
    worker.stop().await?;
    println!("{}", serde_json::to_string(&Report { times, peak_kib: peak_kib()? })?);
    Ok(())
}

fn peak_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the system does not tell a process's peak memory")?.trim().parse()?)
}
