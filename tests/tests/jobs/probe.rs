//! The state through which handlers tell a test what ran, and the jobs that most tests need.

use std::time::{Duration, SystemTime};

use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use valir::{JobContext, JobId, job};

/// Ends a test whose clock is paused, and which waits for what never comes.
const VIRTUAL_PATIENCE: Duration = Duration::from_hours(24 * 30);

/// What a handler saw when it started.
#[derive(Debug, Clone)]
pub struct Run {
    pub n: u32,
    pub id: JobId,
    pub attempt: u32,
    pub at: Instant,
    pub scheduled_for: SystemTime,
}

#[derive(Clone, Default)]
pub struct Probe {
    runs: watch::Sender<Vec<Run>>,
    open: watch::Sender<bool>,
}

impl Probe {
    pub fn record(&self, n: u32, job: &JobContext) {
        let (id, attempt, scheduled_for) = (job.id(), job.attempt(), job.scheduled_for());
        let run = Run { n, id, attempt, at: Instant::now(), scheduled_for };
        self.runs.send_modify(|runs| runs.push(run));
    }

    /// Every run so far, once there are at least `count`.
    pub async fn started(&self, count: usize) -> Vec<Run> {
        self.reach(count).await;
        self.runs.borrow().clone()
    }

    pub async fn reach(&self, count: usize) {
        let mut runs = self.runs.subscribe();
        let enough = timeout(VIRTUAL_PATIENCE, runs.wait_for(|runs| runs.len() >= count));
        enough.await.expect("too few runs").unwrap();
    }

    /// The jobs' numbers, in the order in which they started.
    pub fn numbers(&self) -> Vec<u32> {
        self.runs.borrow().iter().map(|run| run.n).collect()
    }

    pub fn attempts(&self) -> Vec<u32> {
        self.runs.borrow().iter().map(|run| run.attempt).collect()
    }

    /// The time from each start to the next.
    pub fn gaps(&self) -> Vec<Duration> {
        self.runs.borrow().windows(2).map(|pair| pair[1].at - pair[0].at).collect()
    }

    #[track_caller]
    pub fn assert_each_ran_once(&self, jobs: u32) {
        let mut numbers = self.numbers();
        numbers.sort_unstable();
        assert_eq!(numbers.len(), jobs as usize);
        assert!(numbers.into_iter().eq(0..jobs), "a job ran in place of another");
    }

    /// Lets every held job end, now and from now on.
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    pub async fn opened(&self) {
        self.open.subscribe().wait_for(|open| *open).await.unwrap();
    }

    /// For a handler that is not async. It also returns if the test has failed.
    pub fn block_until_opened(&self) {
        let start = std::time::Instant::now();
        while !*self.open.borrow() && start.elapsed() < valir_tests::PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[job]
pub async fn note(n: u32, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
}

#[job]
pub async fn nap(n: u32, millis: u64, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Runs until the probe is opened, and ignores cancellation.
#[job]
pub async fn hold(n: u32, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
    probe.opened().await;
}

/// Keeps a thread until the probe is opened.
#[job(blocking)]
pub fn hold_thread(n: u32, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
    probe.block_until_opened();
}

/// Runs until it is told to stop, and then fails.
#[job]
pub async fn obey(n: u32, job: &JobContext, probe: &Probe) -> Result<(), valir::Error> {
    probe.record(n, job);
    job.cancelled().await;
    job.check_cancelled()
}

/// Fails until the probe is opened.
#[job]
pub async fn fail(n: u32, job: &JobContext, probe: &Probe) -> Result<(), String> {
    probe.record(n, job);
    if *probe.open.borrow() { Ok(()) } else { Err(format!("attempt {} failed", job.attempt())) }
}

pub fn notes(numbers: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Note> {
    numbers.into_iter().map(|n| Note { n })
}
