//! The rate of one worker process, and of several that share a queue.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use crate::bench::{Bench, Shape};

const ROUNDS: usize = 3;

pub async fn measure(bench: &Bench, jobs: u64) -> Result<()> {
    println!(
        "\n| {jobs} jobs | 1 process: jobs/s | 4 processes | ratio |\n| --- | --- | --- | --- |"
    );
    for shape in [Shape::Packed, Shape::Alone, Shape::Held] {
        let (mut one, mut four) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            one.push(drain(bench, shape, jobs, 1).await?);
            four.push(drain(bench, shape, jobs, 4).await?);
        }
        let [one, four] = [one, four].map(|mut times| {
            times.sort();
            jobs as f64 / times[ROUNDS / 2].as_secs_f64()
        });
        println!("| {shape:?} | {one:.0} | {four:.0} | {:.2}× |", four / one);
    }
    Ok(())
}

/// From the start of the processes until Redis has every acknowledgement.
async fn drain(bench: &Bench, shape: Shape, jobs: u64, processes: usize) -> Result<Duration> {
    bench.fill(shape, jobs).await?;
    let started = Instant::now();
    let workers = (0..processes).map(|_| bench.start_worker(vec![u64::MAX]));
    let _killed_when_dropped = workers.collect::<Result<Vec<_>>>()?;
    loop {
        let stats = bench.queue.stats().await?;
        if stats.waiting() + stats.running == 0 {
            return Ok(started.elapsed());
        }
        sleep(Duration::from_millis(10)).await;
    }
}
