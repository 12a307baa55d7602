//! The longest script, in everything that can happen to a great many jobs at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;
use valir::inspect::{Action, Filter, State};

use crate::{
    bench::{Bench, DELAY, Shape},
    slow_log::SlowLog,
    worker::LEASE,
};

pub async fn measure(bench: &Bench, jobs: u64) -> Result<()> {
    println!("\n| {jobs} jobs | seconds | longest script |\n| --- | --- | --- |");
    let fill =
        async |shape| row(bench, &format!("enqueue, {shape:?}"), bench.fill(shape, jobs)).await;
    let drain = async || bench.drain(vec![jobs]).await.map(drop);
    let purge = async || all(jobs, bench.queue.purge().await?);
    let bulk = async |action| {
        let dead = Filter::new().state(State::Dead);
        all(jobs, bench.valir.inspect().bulk(action, dead).await?.finish().await?)
    };

    for shape in [Shape::Packed, Shape::Delayed, Shape::Held] {
        fill(shape).await?;
        row(bench, &format!("purge, {shape:?}"), purge()).await?;
    }
    for shape in [Shape::Delayed, Shape::DelayedInLines] {
        bench.fill(shape, jobs).await?;
        sleep(DELAY).await;
        row(bench, &format!("fall due together and run, {shape:?}"), drain()).await?;
    }

    bench.fill(Shape::Doomed, jobs).await?;
    row(bench, "fail for good", drain()).await?;
    row(bench, "retry all", bulk(Action::Retry)).await?;
    drain().await?;
    row(bench, "delete all", bulk(Action::Delete)).await?;

    bench.fill(Shape::Packed, jobs).await?;
    row(bench, "kill workers, and recover their leases", crash(bench, jobs)).await?;
    row(bench, "for comparison, one fixed loop", async { repeat_a_loop(bench) }).await
}

/// Every call does the same work, so what the longest takes beyond the others is the machine's doing.
fn repeat_a_loop(bench: &Bench) -> Result<()> {
    let library = "#!lua name=control
        redis.register_function('a_fixed_loop', function() for _ = 1, 200000 do end end)";
    bench.server.call::<()>(&["FUNCTION", "LOAD", library]);
    let mut connection = redis::Client::open(bench.server.url())?.get_connection()?;
    for _ in 0..30_000 {
        redis::cmd("FCALL").arg("a_fixed_loop").arg(0).exec(&mut connection)?;
    }
    Ok(())
}

async fn row(bench: &Bench, name: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
    let (log, started) = (SlowLog::start(&bench.server), Instant::now());
    work.await?;
    println!("| {name} | {:.1} | {} |", started.elapsed().as_secs_f64(), log.finish()?);
    Ok(())
}

fn all(jobs: u64, changed: u64) -> Result<()> {
    ensure!(changed == jobs, "{changed} of {jobs} jobs were changed");
    Ok(())
}

/// Each worker dies at full speed, when it holds the most.
async fn crash(bench: &Bench, jobs: u64) -> Result<()> {
    for left in [jobs * 4 / 5, jobs * 3 / 5, jobs * 2 / 5] {
        let _killed_when_dropped = bench.start_worker(vec![u64::MAX])?;
        while bench.queue.len().await? > left {
            sleep(Duration::from_millis(5)).await;
        }
    }
    sleep(LEASE).await;
    let stats = bench.queue.stats().await?;
    ensure!(stats.running > 0, "no worker died with a lease");
    bench.drain(vec![stats.waiting() + stats.running]).await.map(drop)
}
