//! A backlog of rows, from a worker's start until it has run the last job.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use sqlx::{Database, Pool, Transaction};
use tokio::{sync::Notify, time::timeout};
use valir::{Valir, job, outbox};

pub const ROUNDS: usize = 3;
const BATCH: usize = 1000;

struct Tally {
    runs: Vec<AtomicU64>,
    left: AtomicUsize,
    done: Notify,
}

#[job(queue = "throughput")]
async fn count(number: usize, _padding: String, tally: &Tally) {
    tally.runs[number].fetch_add(1, Ordering::Relaxed);
    if tally.left.fetch_sub(1, Ordering::Relaxed) == 1 {
        tally.done.notify_one();
    }
}

/// Jobs a second: written, and then relayed and run.
pub async fn measure<DB: Database>(
    valir: &Valir,
    pool: &Pool<DB>,
    jobs: usize,
    bytes: usize,
) -> Result<[f64; 2]>
where
    Pool<DB>: outbox::Pool,
    Transaction<'static, DB>: outbox::Connection,
{
    // Random, so that no database compresses it away.
    let padding: String = std::iter::repeat_with(fastrand::alphanumeric).take(bytes).collect();
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let began = Instant::now();
        for first in (0..jobs).step_by(BATCH) {
            let batch =
                (first..first + BATCH).map(|number| Count { number, padding: padding.clone() });
            let mut tx = pool.begin().await?;
            valir.enqueue_batch(batch).in_tx(&mut tx).await?;
            tx.commit().await?;
        }
        rates[0].push(jobs as f64 / began.elapsed().as_secs_f64());

        let runs = (0..jobs).map(|_| AtomicU64::new(0)).collect();
        let tally = Arc::new(Tally { runs, left: jobs.into(), done: Notify::new() });
        let began = Instant::now();
        let worker = valir.worker().queues(["throughput"]).shared_state(tally.clone());
        let worker = worker.outbox(pool).start().await?;
        timeout(Duration::from_mins(1), tally.done.notified()).await.context("a job was lost")?;
        rates[1].push(jobs as f64 / began.elapsed().as_secs_f64());

        worker.stop().await?;
        let left = valir.outbox(pool).relay().await? + valir.queue("throughput").len().await?;
        let ran_once = tally.runs.iter().all(|runs| runs.load(Ordering::Relaxed) == 1);
        ensure!(ran_once && left == 0, "a job was repeated");
    }
    Ok(rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    }))
}
