//! The wait from when a job is due until its handler starts, one job at a time on an idle worker.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::{task::spawn_blocking, time::timeout};

use super::{Bench, Sample, percentile, worker};
use crate::{
    payload::Payload,
    tally::{PATIENCE, Tally},
};

/// Jobs that go uncounted while the worker connects and loads its scripts.
const WARM_UP: usize = 20;

pub async fn measure(bench: &Bench, percents: [usize; 2]) -> Result<Sample> {
    let jobs = WARM_UP + bench.jobs;
    let mut tally = Tally::new(jobs, &bench.setup);
    let mut starts = tally.watch_starts();
    let tally = Arc::new(tally);

    let began = Instant::now();
    let mut waits = worker::during(bench, worker::IDLE_CONCURRENCY, &tally, async {
        let mut waits = Vec::with_capacity(jobs);
        for index in 0..jobs {
            let payload = Payload::new(index, bench.setup.payload_bytes);
            let_worker_go_idle(index).await?;

            let called = Instant::now();
            bench.contender.enqueue(payload).await?;
            let start = timeout(PATIENCE, starts.recv()).await.ok().flatten();
            let start = start.with_context(|| format!("job {index} never ran"))?;
            // Negative if a delayed job ran early.
            waits.push(millis(start - called) - millis(bench.setup.delay()));
        }
        worker::all_settled(bench, &tally).await?;
        Ok(waits)
    })
    .await?;

    let figures = percents.map(|percent| percentile(&mut waits[WARM_UP..], percent));
    Ok(Sample { figures: figures.to_vec(), busy: began.elapsed() })
}

/// Pauses for an uneven time, off tokio's timer, so as not to fall in step with a worker that polls.
async fn let_worker_go_idle(index: usize) -> Result<()> {
    let pause = Duration::from_micros(400 + index as u64 * 619 % 1_000);
    Ok(spawn_blocking(move || thread::sleep(pause)).await?)
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
