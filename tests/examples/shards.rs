//! Measures the CPU time that one queue's jobs cost each shard of a private Cluster, from enqueue
//! to settlement.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::try_join_all;
use tokio::sync::Notify;
use valir::{Valir, job};
use valir_tests::{Node, Server, Setup, Topology, eventually};

#[derive(Default)]
struct Tally {
    runs: AtomicU32,
    ran: Notify,
}

#[job]
async fn work(_payload: String, tally: &Tally) {
    tally.runs.fetch_add(1, Relaxed);
    tally.ran.notify_one();
}

fn job() -> Work {
    Work { payload: "x".repeat(85) }
}

#[derive(Clone, Copy)]
enum Traffic {
    Batches,
    Tasks,
    /// Every job has its own enqueue, wake-up, claim and settlement: the dearest case.
    Lone,
    Keyed,
}

const ROWS: [(&str, Traffic, u32); 4] = [
    ("batches of 1,000", Traffic::Batches, 1_200_000),
    ("100 tasks, one job a call", Traffic::Tasks, 600_000),
    ("one job at a time, start to end", Traffic::Lone, 9_216),
    ("batches of 1,000 with idempotency keys", Traffic::Keyed, 100_000),
];

impl Traffic {
    async fn send(self, valir: &Valir, jobs: u32, tally: &Tally) -> anyhow::Result<()> {
        match self {
            Self::Batches => {
                for _ in 0..jobs / 1000 {
                    valir.enqueue_batch((0..1000).map(|_| job())).await?;
                }
            }
            Self::Tasks => {
                let task = async |_| {
                    for _ in 0..jobs / 100 {
                        valir.enqueue(job()).await?;
                    }
                    anyhow::Ok(())
                };
                try_join_all((0..100).map(task)).await?;
            }
            Self::Lone => {
                for _ in 0..jobs {
                    valir.enqueue(job()).await?;
                    tally.ran.notified().await;
                }
            }
            Self::Keyed => {
                let keyed = |n: u32| valir.enqueue(job()).idempotency_key(n.to_string());
                for first in (0..jobs).step_by(1000) {
                    valir.enqueue_batch((first..first + 1000).map(keyed)).await?;
                }
            }
        }
        Ok(())
    }
}

fn cpu_seconds(node: &Node) -> f64 {
    ["used_cpu_user", "used_cpu_sys"].iter().filter_map(|field| node.info::<f64>(field)).sum()
}

/// Each shard's CPU seconds.
async fn measure(
    server: &Server,
    partitions: usize,
    traffic: Traffic,
    jobs: u32,
) -> anyhow::Result<Vec<f64>> {
    server.call::<()>(&["FLUSHALL"]);
    let builder = Valir::builder().partitions(partitions).retry_for(Duration::from_mins(1));
    let (valir, tally) = (builder.connect(server.url()).await?, Arc::<Tally>::default());
    let worker = valir.worker().shared_state(tally.clone()).start().await?;

    let before: Vec<_> = server.nodes.iter().map(cpu_seconds).collect();
    traffic.send(&valir, jobs, &tally).await?;
    eventually("every job has run", async || tally.runs.load(Relaxed) >= jobs).await;
    worker.stop().await?;
    anyhow::ensure!(tally.runs.load(Relaxed) == jobs, "a job ran twice");
    Ok(server.nodes.iter().zip(before).map(|(node, before)| cpu_seconds(node) - before).collect())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = Setup::new(Topology::Cluster).start();
    println!("Redis {}\n", server.nodes[0].info::<String>("redis_version").unwrap_or_default());
    println!("| jobs arrive as | partitions | Redis CPU per job, µs | share of each shard, % |");
    println!("| --- | --- | --- | --- |");
    for (name, traffic, jobs) in ROWS {
        for partitions in [1, 12] {
            let shards = measure(&server, partitions, traffic, jobs).await?;
            let all: f64 = shards.iter().sum();
            let percents: Vec<_> =
                shards.iter().map(|it| format!("{:.1}", 100.0 * it / all)).collect();
            let per_job = 1e6 * all / f64::from(jobs);
            println!("| {name} | {partitions} | {per_job:.2} | {} |", percents.join(", "));
        }
    }
    Ok(())
}
