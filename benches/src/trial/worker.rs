//! Running a contender's worker for the length of a trial.

use std::{sync::Arc, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::{task::yield_now, time::timeout};
use tokio_util::sync::CancellationToken;

use super::Bench;
use crate::{
    contender::Shift,
    tally::{PATIENCE, Tally},
};

/// The concurrency of a worker in trials that give it one job at a time, or none.
pub const IDLE_CONCURRENCY: usize = 10;

/// Runs a worker until `trial` is over, then checks that each job ran exactly as often as it should.
pub async fn during<T>(
    bench: &Bench,
    concurrency: usize,
    tally: &Arc<Tally>,
    trial: impl Future<Output = Result<T>>,
) -> Result<T> {
    let stop = CancellationToken::new();
    let shift = Shift { concurrency, tally: tally.clone(), stop: stop.clone() };
    let contender = bench.contender.clone();
    let mut worker = tokio::spawn(async move { contender.work(shift).await });

    let found = tokio::select! {
        found = trial => found?,
        outcome = &mut worker => {
            outcome?.context("the worker failed")?;
            bail!("the worker stopped before it was told to");
        }
    };

    stop.cancel();
    timeout(PATIENCE, worker).await.context("the worker did not stop")???;
    tally.check_runs()?;
    Ok(found)
}

/// Waits until every job has run and the store has every acknowledgement.
pub async fn all_settled(bench: &Bench, tally: &Tally) -> Result<()> {
    tally.all_ran().await?;
    // Asking the store any earlier would take time from the worker.
    let started = Instant::now();
    while let unsettled @ 1.. = bench.contender.unsettled().await? {
        ensure!(started.elapsed() < PATIENCE, "{unsettled} jobs were never acknowledged");
        yield_now().await;
    }
    Ok(())
}
