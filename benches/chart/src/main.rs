//! Draws `docs/images/speed.svg` from the table "Against other queues" of `docs/performance.md`.

use std::{error::Error, fs};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");
const SECTION: &str = "## Against other queues";

/// Each panel's row in the table, its title, and what it measures.
const PANELS: [(&str, &str, &str); 6] = [
    ("drain-100", "Running a backlog", FASTER),
    ("drain-singles", "The same, enqueued one at a time", FASTER),
    ("latency p50", "From enqueue to handler", "median ms; shorter is better"),
    ("enqueue-batch", "Enqueueing in batches", FASTER),
    ("enqueue-100", "Enqueueing from 100 tasks", FASTER),
    ("enqueue-one", "Enqueueing one at a time", FASTER),
];
const FASTER: &str = "jobs a second; longer is better";

/// Each bar's column in the table, and its label.
const QUEUES: [(&str, &str); 5] = [
    ("valir", "Valir"),
    ("chasquimq", "ChasquiMQ"),
    ("apalis", "apalis"),
    ("bullmq", "BullMQ"),
    ("oxana", "Oxana"),
];

/// It has a background of its own, since a page's theme need not be the system's.
const START: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 864 350" width="864" height="350" role="img">
<title>Valir beside four other job queues, in six measures</title>
<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title, text.valir { font-weight: 600 }
.title { font-size: 13px }
.note { fill: #59636e }
rect { fill: #aab2bd }
rect.valir { fill: #3b5bdb }
.card { fill: #ffffff; stroke: #d1d9e0 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .note { fill: #9ea7b3 }
  rect { fill: #59636e }
  rect.valir { fill: #748ffc }
  .card { fill: #151b23; stroke: #3d444d }
}
</style>
<rect class="card" x="0.5" y="0.5" width="863" height="349" rx="8"/>
"#;
const LONGEST_BAR: f64 = 126.0;

fn main() -> Result<(), Box<dyn Error>> {
    let page = fs::read_to_string(format!("{DOCS}/performance.md"))?;
    let (_, section) = page.split_once(SECTION).ok_or(format!("found no {SECTION:?}"))?;
    let is_row = |line: &&str| line.starts_with('|');
    let rows = section.lines().skip_while(|line| !is_row(line)).take_while(is_row);
    let table: Vec<Vec<_>> = rows.map(|row| row.split('|').map(str::trim).collect()).collect();

    let mut svg = START.to_owned();
    for (at, (row, title, note)) in PANELS.into_iter().enumerate() {
        let values = QUEUES.iter().map(|(column, _)| {
            value(&table, row, column).ok_or(format!("found no figure for {column} in {row}"))
        });
        let (x, y) = (20 + at % 3 * 284, 30 + at / 3 * 168);
        let bars = bars(&values.collect::<Result<Vec<_>, _>>()?);
        svg += &format!(
            r#"<g transform="translate({x} {y})">
<text class="title">{title}</text><text class="note" y="17">{note}</text>
{bars}</g>
"#
        );
    }
    Ok(fs::write(format!("{DOCS}/images/speed.svg"), svg + "</svg>\n")?)
}

fn value(table: &[Vec<&str>], row: &str, column: &str) -> Option<f64> {
    let column = table.first()?.iter().position(|head| *head == column)?;
    let cell = table.iter().find(|cells| cells.get(1) == Some(&row))?.get(column)?;
    let (number, unit) = cell.strip_suffix('k').map_or((*cell, 1.0), |number| (number, 1e3));
    Some(number.parse::<f64>().ok()? * unit)
}

fn bars(values: &[f64]) -> String {
    let most = values.iter().copied().fold(0.0, f64::max);
    let bar = |(at, (value, (class, name))): (usize, (&f64, (&str, &str)))| {
        let (top, width) = (28 + at * 21, (value / most * LONGEST_BAR).max(1.0));
        let (line, end, figure) = (top + 12, 85.0 + width, figure(*value));
        format!(
            r#"<text class="{class}" y="{line}">{name}</text><rect class="{class}" x="80" y="{top}" width="{width:.1}" height="15"/><text class="{class}" x="{end:.1}" y="{line}">{figure}</text>
"#
        )
    };
    values.iter().zip(QUEUES).enumerate().map(bar).collect()
}

fn figure(value: f64) -> String {
    match value {
        1e6.. => format!("{:.2}M", value / 1e6),
        1e5.. => format!("{:.0}k", value / 1e3),
        1e3.. => format!("{:.1}k", value / 1e3),
        _ => format!("{value:.3}"),
    }
}
