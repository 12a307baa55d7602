//! The command line, and the rows that it chooses.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, builder::RangedU64ValueParser};

use crate::{contender, row::Row};

/// Races Valir against other Rust job queues on one private Redis.
#[derive(Parser)]
#[command(bin_name = "benches/run")]
pub struct Options {
    /// Rows by name or by leading words (`drain` is every `drain-…`), or `main`, `features`, `extra`, `all`
    #[arg(long, value_delimiter = ',', default_value = "main")]
    pub rows: Vec<String>,

    /// Contenders to run [default: all]
    #[arg(long, value_delimiter = ',', value_parser = contender::ALL.map(|entrant| entrant.name))]
    pub only: Vec<String>,

    /// Measurements behind each median
    #[arg(long, default_value_t = 5, value_parser = positive())]
    pub rounds: usize,

    /// Jobs in each measurement [default: sized for each contender by a pilot run]
    #[arg(long, value_parser = positive())]
    pub jobs: Option<usize>,

    /// Makes the measurements that a pilot run sizes this many times as long
    #[arg(long, default_value_t = 1, value_parser = positive(), conflicts_with = "jobs")]
    pub stretch: usize,

    /// Bytes of JSON in a payload
    #[arg(long, default_value_t = 100, value_parser = positive())]
    pub payload: usize,

    /// Jobs in a batch
    #[arg(long, default_value_t = 1_000, value_parser = positive())]
    pub batch: usize,

    /// What listens to spans and metrics
    #[cfg(feature = "telemetry")]
    #[arg(long, default_value = "nothing")]
    pub listener: crate::telemetry::Listener,

    /// Names the chosen rows and runs nothing
    #[arg(long)]
    pub list: bool,

    /// The server to start, of version 8.6 or later
    #[arg(long, env = "VALIR_BENCH_REDIS", default_value = "redis-server")]
    pub redis: PathBuf,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

impl Options {
    /// Keeps the rows and contenders that were asked for, and Valir's part in the rows that those
    /// are judged against.
    pub fn choose(&self, mut rows: Vec<Row>) -> Result<Vec<Row>> {
        for pattern in &self.rows {
            ensure!(
                rows.iter().any(|row| row.matches(pattern)),
                "no row is called `{pattern}`: `--rows all --list` names them"
            );
        }

        let baselines: Vec<_> =
            rows.iter().filter(|row| self.asks_for(row)).flat_map(Row::baselines).collect();
        for row in &mut rows {
            let is_asked_for = self.asks_for(row);
            let is_baseline = baselines.contains(&row.name);
            row.entrants.retain(|entrant| {
                self.admits(entrant.name) && (is_asked_for || is_baseline && entrant.is_valir())
            });
        }

        rows.retain(|row| !row.entrants.is_empty());
        ensure!(!rows.is_empty(), "none of these contenders runs in these rows");
        Ok(rows)
    }

    fn asks_for(&self, row: &Row) -> bool {
        self.rows.iter().any(|pattern| row.matches(pattern))
    }

    fn admits(&self, contender: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name == contender)
    }
}
