//! One job at a time, from the call of `commit` to the start of its handler.

use std::{
    process::Stdio,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use sqlx::{Database, Pool, Transaction};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::Command,
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::{sleep, timeout},
};
use valir::{JobResult, Valir, Worker, job, outbox};

const WARM_UP: usize = 3;
const SAMPLES: usize = 100;

/// Gets the time since the epoch, which two processes share.
struct Starts(UnboundedSender<Duration>);

#[job(queue = "latency")]
async fn ping(starts: &Starts) -> JobResult<()> {
    Ok(starts.0.send(SystemTime::UNIX_EPOCH.elapsed()?)?)
}

async fn worker(valir: &Valir, pool: impl outbox::Pool, starts: Starts) -> Result<Worker> {
    Ok(valir.worker().queues(["latency"]).state(starts).outbox(pool).start().await?)
}

/// The other process. It prints each start, until its input closes.
pub async fn serve(redis: &str, pool: impl outbox::Pool) -> Result<()> {
    let (sender, mut starts) = unbounded_channel();
    let worker = worker(&Valir::connect(redis).await?, pool, Starts(sender)).await?;
    tokio::spawn(async move {
        while let Some(start) = starts.recv().await {
            println!("{}", start.as_nanos());
        }
    });
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(worker.stop().await.map(drop)?)
}

/// The p50 and the p99. With `other`, the URLs for a worker in another process.
pub async fn measure<DB: Database>(
    valir: &Valir,
    pool: &Pool<DB>,
    other: Option<[&str; 2]>,
) -> Result<[Duration; 2]>
where
    Pool<DB>: outbox::Pool,
    Transaction<'static, DB>: outbox::Connection,
{
    let (sender, mut starts) = unbounded_channel();
    let (mut own, mut child) = (None, None);
    if let Some(urls) = other {
        let mut command = Command::new(std::env::current_exe()?);
        let child =
            child.insert(command.args(urls).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let mut lines = BufReader::new(child.stdout.take().context("it has no output")?).lines();
        tokio::spawn(async move {
            while let Some(line) = lines.next_line().await? {
                sender.send(Duration::from_nanos(line.parse()?))?;
            }
            anyhow::Ok(())
        });
    } else {
        own = Some(worker(valir, pool, Starts(sender)).await?);
    }

    let mut samples = Vec::new();
    for _ in 0..WARM_UP + SAMPLES {
        // Long enough, as a rule, for a relay that polls to have slowed down.
        sleep(Duration::from_millis(fastrand::u64(20..140))).await;
        let mut tx = pool.begin().await?;
        valir.enqueue(Ping {}).in_tx(&mut tx).await?;
        let committing = SystemTime::UNIX_EPOCH.elapsed()?;
        tx.commit().await?;
        let start = timeout(Duration::from_mins(1), starts.recv()).await.ok().flatten();
        samples.push(start.context("a job was lost")?.saturating_sub(committing));
    }
    if let Some(worker) = own {
        worker.stop().await?;
    }
    if let Some(mut child) = child {
        child.wait().await?;
    }

    let samples = &mut samples[WARM_UP..];
    samples.sort_unstable();
    Ok([samples[SAMPLES / 2], samples[SAMPLES * 99 / 100 - 1]])
}
