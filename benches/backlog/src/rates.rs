//! The rate and the worker's memory, with a small backlog and with a large one.

use std::time::Duration;

use anyhow::Result;

use crate::{
    bench::{Bench, Shape},
    slow_log::SlowLog,
};

/// A small backlog is gone in a moment, so its figure is a median.
const ROUNDS: usize = 7;

pub async fn measure(bench: &Bench, small: u64, large: u64) -> Result<()> {
    let front = large / 10;
    println!(
        "\n| jobs | {small} waiting: jobs/s, peak memory | {large} waiting | ratio | \
         ratio for their first {front} | longest script |\n| --- | --- | --- | --- | --- | --- |"
    );
    for shape in [Shape::Packed, Shape::Alone] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            bench.fill(shape, small).await?;
            rounds.push(bench.drain(vec![small]).await?);
        }
        rounds.sort_by_key(|round| round.times[0]);
        let few = &rounds[ROUNDS / 2];

        let log = SlowLog::start(&bench.server);
        bench.fill(shape, large).await?;
        let many = bench.drain(vec![front, large]).await?;

        let rate = |jobs: u64, time: Duration| jobs as f64 / time.as_secs_f64();
        let (base, whole) = (rate(small, few.times[0]), rate(large, many.times[1]));
        println!(
            "| {shape:?} | {base:.0}, {} KiB | {whole:.0}, {} KiB | {:.2}× | {:.2}× | {} |",
            few.peak_kib,
            many.peak_kib,
            whole / base,
            rate(front, many.times[0]) / base,
            log.finish()?,
        );
    }
    Ok(())
}
