//! Runs every kind of job through faults, and checks what happened.
//!
//! The *director* starts Redis and the *actors*, which are producers and workers in processes of
//! their own, and deals the *faults* of a seeded plan. All of them write one *history*, and the
//! *checker* reads nothing else.

mod actor;
mod check;
mod database;
mod director;
mod history;
mod jobs;
mod plan;
mod producer;
mod remains;
mod troupe;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::history::History;

/// Runs every kind of job through faults, on private servers, and checks what happened.
#[derive(Parser)]
struct Options {
    /// Jobs to store at least; producers go on for as long as the faults do
    #[arg(long, default_value_t = 20_000)]
    jobs: u32,

    /// Faults to deal, about one a second
    #[arg(long, default_value_t = 20)]
    faults: u32,

    /// Chooses the faults and the calls [default: a random one]
    #[arg(long)]
    seed: Option<u64>,

    #[arg(long, value_enum, default_value_t = Servers::Single)]
    servers: Servers,

    /// Seconds after which the run stops and fails
    #[arg(long, default_value_t = 900)]
    time_limit: u64,

    /// Runs nothing, and checks the history that a failed run left in this folder
    #[arg(long, value_name = "FOLDER")]
    recheck: Option<PathBuf>,

    #[arg(long, hide = true)]
    act: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Servers {
    /// One server, which is restarted and frozen
    Single,
    /// A primary, a replica and three sentinels, which fail over
    Sentinel,
    /// Three primaries with replicas, which fail over and trade slots
    Cluster,
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(part) = &options.act {
        actor::play(serde_json::from_str(part)?).await?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(folder) = &options.recheck {
        anyhow::ensure!(History::is_in(folder), "{} holds no history", folder.display());
        return Ok(judge(&History::open(folder)));
    }

    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}");
    let folder = tempfile::Builder::new().prefix("valir-chaos-").tempdir()?;
    let history = History::open(folder.path());
    if let Err(error) = director::direct(&options, seed, folder.path()).await {
        history.wrong(format!("the run did not finish: {error:#}"));
    }
    let verdict = judge(&history);
    if verdict != ExitCode::SUCCESS {
        println!("the history is in {}", folder.keep().display());
    }
    Ok(verdict)
}

fn judge(history: &History) -> ExitCode {
    let verdict = check::check(history.read());
    print!("{verdict}");
    if verdict.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
