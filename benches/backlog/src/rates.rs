//! The rate and the worker's memory, with a small backlog and with a large one.

use std::time::Duration;

use anyhow::Result;

use crate::{
    bench::{Bench, Shape},
    slow_log::SlowLog,
    worker::Report,
};

/// The sizes take turns, since the machine's speed drifts.
const ROUNDS: usize = 3;
/// A small backlog is gone in a moment, so a round has several.
const SMALL_ONES: usize = 5;

pub async fn measure(bench: &Bench, small: u64, large: u64) -> Result<()> {
    let front = large / 10;
    println!(
        "\n| jobs | {small} waiting: jobs/s, peak memory | {large} waiting | ratio | \
         ratio for their first {front} | longest script |\n| --- | --- | --- | --- | --- | --- |"
    );
    for shape in [Shape::Packed, Shape::Alone] {
        let (mut few, mut many, log) = (Vec::new(), Vec::new(), SlowLog::start(&bench.server));
        for _ in 0..ROUNDS {
            for _ in 0..SMALL_ONES {
                bench.fill(shape, small).await?;
                few.push(bench.drain(vec![small]).await?);
            }
            bench.fill(shape, large).await?;
            many.push(bench.drain(vec![front, large]).await?);
        }

        let rate = |jobs: u64, time: Duration| jobs as f64 / time.as_secs_f64();
        let base = rate(small, median(&few, |it| it.times[0]));
        let whole = rate(large, median(&many, |it| it.times[1]));
        println!(
            "| {shape:?} | {base:.0}, {} KiB | {whole:.0}, {} KiB | {:.2}× | {:.2}× | {} |",
            median(&few, |it| it.peak_kib),
            median(&many, |it| it.peak_kib),
            whole / base,
            rate(front, median(&many, |it| it.times[0])) / base,
            log.finish()?,
        );
    }
    Ok(())
}

fn median<T: Ord>(reports: &[Report], figure: impl Fn(&Report) -> T) -> T {
    let mut figures: Vec<_> = reports.iter().map(figure).collect();
    figures.sort();
    figures.swap_remove(reports.len() / 2)
}
