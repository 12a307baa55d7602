//! Measures what a backlog of millions does to Valir's rate, its memory and its scripts.

#![allow(clippy::cast_precision_loss, reason = "the figures are rounded anyway")]

mod bench;
mod processes;
mod rates;
mod scripts;
mod slow_log;
mod worker;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::bench::Bench;

/// Measures what a backlog of millions does to Valir. It needs Linux, and 3 GB of memory.
#[derive(Parser)]
#[command(bin_name = "benches/run backlog")]
struct Options {
    /// The table to measure [default: all]
    #[arg(value_enum)]
    table: Option<Table>,

    /// Divides every backlog by this, for a quick look
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=100))]
    shrink: u64,

    #[arg(long, hide = true)]
    work: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    /// The rate and the worker's memory, with 100,000 jobs waiting and with 5 million
    Rates,
    /// The longest script, in everything that can happen to a million jobs at once
    Scripts,
    /// The rate of one worker process, and of four
    Processes,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(shift) = options.work {
        return worker::work(serde_json::from_str(&shift)?).await;
    }
    let bench = Bench::start().await?;
    let cores = std::thread::available_parallelism()?;
    println!("Redis {} on loopback, without persistence; {cores} cores.", bench.version());
    let is_wanted = |table| options.table.is_none_or(|chosen| chosen == table);
    if is_wanted(Table::Rates) {
        rates::measure(&bench, 100_000 / options.shrink, 5_000_000 / options.shrink).await?;
    }
    if is_wanted(Table::Scripts) {
        scripts::measure(&bench, 1_000_000 / options.shrink).await?;
    }
    if is_wanted(Table::Processes) {
        processes::measure(&bench, 500_000 / options.shrink).await?;
    }
    Ok(())
}
