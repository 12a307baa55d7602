//! The one handler that every contender runs, and its record of which jobs ran.

use std::{
    io,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::{
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};

use crate::setup::Setup;

/// A contender that gets nothing done for this long has lost a job.
pub const PATIENCE: Duration = Duration::from_secs(10);

pub struct Tally {
    runs: Box<[AtomicU32]>,
    runs_per_job: u32,
    /// Jobs that have not had all their runs. An extra run of one does not make up for another.
    missing: AtomicUsize,
    complete: Notify,
    handler_time: Duration,
    starts: Option<mpsc::UnboundedSender<Instant>>,
}

impl Tally {
    pub fn new(jobs: usize, setup: &Setup) -> Self {
        Self {
            runs: (0..jobs).map(|_| AtomicU32::new(0)).collect(),
            runs_per_job: setup.runs_per_job(),
            missing: AtomicUsize::new(jobs),
            complete: Notify::new(),
            handler_time: setup.handler_time,
            starts: None,
        }
    }

    /// Reports when each run starts, which costs too much to do while measuring throughput.
    pub fn watch_starts(&mut self) -> mpsc::UnboundedReceiver<Instant> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.starts = Some(sender);
        receiver
    }

    /// Returns how often this job has now run.
    pub async fn run(&self, index: u64) -> u32 {
        if let Some(starts) = &self.starts {
            // The receiver is gone only if the trial has already failed.
            let _ = starts.send(Instant::now());
        }
        if !self.handler_time.is_zero() {
            // Boxed, or the timer would make every handler's future larger, in every row.
            Box::pin(sleep(self.handler_time)).await;
        }
        let runs = self.runs[index as usize].fetch_add(1, Relaxed) + 1;
        if runs == self.runs_per_job && self.missing.fetch_sub(1, Relaxed) == 1 {
            self.complete.notify_one();
        }
        runs
    }

    /// A run that fails unless it is the job's last.
    pub async fn attempt(&self, index: u64) -> io::Result<()> {
        let is_last = self.run(index).await >= self.runs_per_job;
        if is_last { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }

    /// Waits until every job has run, and fails if they stop coming.
    pub async fn all_ran(&self) -> Result<()> {
        let mut missing = self.missing.load(Relaxed);
        while missing > 0 && timeout(PATIENCE, self.complete.notified()).await.is_err() {
            let before = std::mem::replace(&mut missing, self.missing.load(Relaxed));
            ensure!(missing < before, "{missing} of {} jobs never ran", self.runs.len());
        }
        Ok(())
    }

    pub fn check_runs(&self) -> Result<()> {
        for (index, runs) in self.runs.iter().enumerate() {
            let runs = runs.load(Relaxed);
            ensure!(runs == self.runs_per_job, "job {index} ran {runs} times");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::Feature;

    async fn tally_of_two(runs: &[u64]) -> Tally {
        let tally = Tally::new(2, &Setup::plain(0));
        for &index in runs {
            tally.run(index).await;
        }
        tally
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeat_does_not_hide_a_lost_job() {
        let error = tally_of_two(&[0, 0]).await.all_ran().await.unwrap_err();
        assert_eq!(error.to_string(), "1 of 2 jobs never ran");
    }

    #[tokio::test]
    async fn a_job_that_ran_twice_fails_the_check() {
        let error = tally_of_two(&[0, 1, 1]).await.check_runs().unwrap_err();
        assert_eq!(error.to_string(), "job 1 ran 2 times");
    }

    #[tokio::test(start_paused = true)]
    async fn a_retried_job_is_missing_until_its_second_attempt() {
        let tally = Tally::new(1, &Setup { feature: Feature::Retried, ..Setup::plain(0) });
        tally.attempt(0).await.unwrap_err();
        tally.all_ran().await.unwrap_err();
        tally.attempt(0).await.unwrap();
        tally.all_ran().await.unwrap();
    }
}
