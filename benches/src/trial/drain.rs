//! Emptying a backlog. The clock runs from the worker's start until the last acknowledgement is stored.

use std::{sync::Arc, time::Instant};

use anyhow::Result;

use super::{Bench, Feed, Sample, enqueue, worker};
use crate::tally::Tally;

pub async fn measure(bench: &Bench, feed: Feed, concurrency: usize) -> Result<Sample> {
    let filling = enqueue::fill(bench, feed).await?;
    // Waiting for jobs to fall due is no part of draining them.
    tokio::time::sleep(bench.setup.delay()).await;

    let jobs = bench.setup.jobs_stored(bench.jobs);
    let tally = Arc::new(Tally::new(jobs, &bench.setup));
    let started = Instant::now();
    let draining = worker::during(bench, concurrency, &tally, async {
        worker::all_settled(bench, &tally).await?;
        Ok(started.elapsed())
    })
    .await?;

    Ok(Sample { figures: vec![jobs as f64 / draining.as_secs_f64()], busy: filling + draining })
}
