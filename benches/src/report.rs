//! The results as Markdown.

use std::{collections::BTreeSet, thread::available_parallelism};

use crate::{
    contender::{self, Entrant},
    options::Options,
    race::{RowResult, Score},
    row::{Bound, Reference, Row, Target},
    trial::{Figure, Unit},
};

pub fn print_catalog(rows: &[Row]) {
    for row in rows {
        let names: Vec<_> = row.entrants.iter().map(|entrant| entrant.name).collect();
        println!("{:<24} {}", row.name, names.join(", "));
    }
}

pub fn print_conditions(redis_version: &str, options: &Options) {
    let cores = available_parallelism().map_or(1, usize::from);
    let Options { payload, batch, rounds, .. } = options;
    println!(
        "\nRedis {redis_version} on loopback, {cores} cores, payloads of {payload} bytes, \
         batches of {batch}, medians of {rounds}.\n"
    );
}

pub fn print_results(results: &[RowResult]) {
    let columns: Vec<_> = contender::ALL
        .into_iter()
        .filter(|entrant| results.iter().any(|result| score(result, entrant.name).is_some()))
        .collect();

    let mut header = vec!["row", "unit"];
    header.extend(columns.iter().map(|entrant| entrant.name));
    header.extend(["Valir's ratio", "target", "verdict"]);
    let mut table = vec![header.into_iter().map(String::from).collect()];
    for result in results {
        for (index, figure) in result.row.trial.figures().into_iter().enumerate() {
            table.push(Line { results, result, figure, index }.cells(&columns));
        }
    }
    print_table(&table);

    println!();
    for Entrant { name, settings, backlog_limit, way, .. } in columns {
        let limit = backlog_limit
            .map(|jobs| format!("; drains at most {jobs} jobs, as a long backlog breaks it"));
        println!("- `{name}`: {settings}{}", limit.unwrap_or_default());

        let raced = results.iter().filter(|result| score(result, name).is_some());
        let ways: BTreeSet<_> = raced.filter_map(|result| way(result.row.setup.feature)).collect();
        for way in ways {
            println!("  - {way}");
        }
    }
}

/// One figure of one row.
struct Line<'a> {
    results: &'a [RowResult],
    result: &'a RowResult,
    figure: Figure,
    index: usize,
}

impl Line<'_> {
    fn cells(&self, columns: &[Entrant]) -> Vec<String> {
        let Figure { label, unit } = self.figure;
        let Target { bound, reference } = &self.result.row.targets[self.index];
        let name = format!("{} {label}", self.result.row.name);
        let mut cells = vec![name.trim_end().to_owned(), symbol(unit).to_owned()];

        cells.extend(columns.iter().map(|entrant| {
            let value = self.value(self.result, entrant.name);
            value.map(|value| number(value, unit)).unwrap_or_default()
        }));

        let valir = self.value(self.result, contender::VALIR);
        let ratio =
            valir.zip(self.rival(reference)).map(|(valir, (name, rival))| (valir / rival, name));
        let (judged, suffix) = match reference {
            Reference::Absolute => (valir, format!(" {}", symbol(unit))),
            Reference::BestPeer | Reference::Row(_) => {
                (ratio.map(|(ratio, _)| ratio), "×".to_owned())
            }
        };
        let (target, is_met) = match *bound {
            Bound::AtLeast(least) => (format!("≥ {least}{suffix}"), judged.map(|it| it >= least)),
            Bound::AtMost(most) => (format!("≤ {most}{suffix}"), judged.map(|it| it <= most)),
            Bound::Open => (String::new(), None),
        };

        cells.push(
            ratio.map(|(ratio, name)| format!("{} {name}", times(ratio))).unwrap_or_default(),
        );
        cells.push(target);
        cells
            .push(is_met.map_or("", |is_met| if is_met { "met" } else { "**missed**" }).to_owned());
        cells
    }

    fn value(&self, result: &RowResult, contender: &str) -> Option<f64> {
        score(result, contender).map(|score| score.medians[self.index])
    }

    /// The name and figure of what Valir is compared with, if that was measured.
    fn rival<'a>(&self, reference: &'a Reference) -> Option<(&'a str, f64)> {
        match reference {
            Reference::Absolute | Reference::BestPeer => self.best_peer(),
            Reference::Row(name) => {
                let baseline = self.results.iter().find(|result| result.row.name == *name)?;
                Some((name, self.value(baseline, contender::VALIR)?))
            }
        }
    }

    fn best_peer(&self) -> Option<(&'static str, f64)> {
        let sign = if self.figure.unit.more_is_better() { 1.0 } else { -1.0 };
        self.result
            .scores
            .iter()
            .filter(|score| !score.entrant.is_valir())
            .map(|score| (score.entrant.name, score.medians[self.index]))
            .max_by(|(_, a), (_, b)| (sign * a).total_cmp(&(sign * b)))
    }
}

fn score<'a>(result: &'a RowResult, contender: &str) -> Option<&'a Score> {
    result.scores.iter().find(|score| score.entrant.name == contender)
}

fn symbol(unit: Unit) -> &'static str {
    match unit {
        Unit::JobsPerSecond => "jobs/s",
        Unit::Milliseconds => "ms",
        Unit::BytesPerJob => "B/job",
        Unit::RequestsPerSecond => "requests/s",
    }
}

fn number(value: f64, unit: Unit) -> String {
    match unit {
        Unit::JobsPerSecond if value >= 1_000.0 => format!("{:.1}k", value / 1_000.0),
        Unit::JobsPerSecond | Unit::BytesPerJob => format!("{value:.0}"),
        Unit::Milliseconds => format!("{value:.3}"),
        Unit::RequestsPerSecond => format!("{value:.2}"),
    }
}

fn times(ratio: f64) -> String {
    let decimals = if ratio < 0.1 { 4 } else { 2 };
    format!("{ratio:.decimals$}×")
}

/// Pads the cells, so that the table reads as well in a terminal as rendered.
fn print_table(table: &[Vec<String>]) {
    let widths: Vec<_> = (0..table[0].len())
        .map(|column| table.iter().map(|cells| cells[column].chars().count()).fold(3, usize::max))
        .collect();
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();

    for cells in [&table[0], &rule].into_iter().chain(&table[1..]) {
        let padded: Vec<_> =
            cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:<width$}")).collect();
        println!("| {} |", padded.join(" | "));
    }
}
