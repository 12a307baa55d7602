//! Filling a queue: a trial of its own, and the first step of others.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use super::{Bench, Sample};
use crate::payload::Payload;

#[derive(Clone, Copy)]
pub enum Feed {
    /// This many tasks share a client, and each waits for one job to be stored before the next.
    Tasks(usize),
    /// One task sends one batch after another.
    Batches,
}

pub async fn measure(bench: &Bench, feed: Feed) -> Result<Sample> {
    let busy = fill(bench, feed).await?;
    let jobs = bench.setup.jobs_made(bench.jobs);
    Ok(Sample { figures: vec![jobs as f64 / busy.as_secs_f64()], busy })
}

/// Enqueues the bench's jobs, checks that all are stored, and returns how long the calls took.
pub async fn fill(bench: &Bench, feed: Feed) -> Result<Duration> {
    let elapsed = match feed {
        Feed::Tasks(tasks) => from_tasks(bench, tasks).await?,
        Feed::Batches => in_batches(bench).await?,
    };
    let stored = bench.contender.stored().await?;
    let expected = bench.setup.jobs_stored(bench.jobs) as u64;
    ensure!(stored == expected, "{stored} jobs were stored, not {expected}");
    Ok(elapsed)
}

async fn from_tasks(bench: &Bench, tasks: usize) -> Result<Duration> {
    let shares = payloads(bench, bench.jobs.div_ceil(tasks));
    let started = Instant::now();
    let mut producers = JoinSet::new();
    for share in shares {
        let contender = bench.contender.clone();
        producers.spawn(async move {
            for payload in share {
                contender.enqueue(payload).await?;
            }
            anyhow::Ok(())
        });
    }
    while let Some(outcome) = producers.join_next().await {
        outcome??;
    }
    Ok(started.elapsed())
}

async fn in_batches(bench: &Bench) -> Result<Duration> {
    let batches = payloads(bench, bench.batch);
    let started = Instant::now();
    for batch in batches {
        bench.contender.enqueue_batch(batch).await?;
    }
    Ok(started.elapsed())
}

/// Every payload, in groups of `size`, built before the clock starts.
fn payloads(bench: &Bench, size: usize) -> Vec<Vec<Payload>> {
    (0..bench.jobs)
        .step_by(size)
        .map(|first| {
            (first..bench.jobs.min(first + size))
                .map(|index| Payload::new(index, bench.setup.payload_bytes))
                .collect()
        })
        .collect()
}
