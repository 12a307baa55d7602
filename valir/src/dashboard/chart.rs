//! History as SVG: two layers of columns, the first drawn behind the second.

#![expect(clippy::cast_precision_loss, reason = "a chart has fewer pixels than a float has digits")]

use std::{fmt::Write as _, time::Duration};

use crate::{
    inspect::{History, Tally, Times},
    words::{self, Words},
};

/// Of the drawing, whose width is one unit for each step.
const HEIGHT: f64 = 100.0;

pub(super) struct Chart {
    pub title: &'static str,
    /// Its class in the style sheet.
    pub tone: &'static str,
    /// For the whole span, and what that is a figure of.
    pub figure: (String, &'static str),
    /// What the top edge stands for. `None` if there is nothing to draw.
    pub top: Option<String>,
    /// Each with its label and its outline.
    pub layers: [(&'static str, String); 2],
    /// For each step that has something: its place, and its time and values in words.
    pub tips: Vec<(usize, String)>,
}

struct Plan<'a> {
    labels: [&'static str; 2],
    values: &'a dyn Fn(&Tally) -> [f64; 2],
    say: &'a dyn Fn(f64) -> String,
    /// The least round value that is at least this one.
    round: fn(f64) -> f64,
}

pub(super) fn charts(history: &History) -> [Chart; 4] {
    let (total, minutes) = (history.total(), history.span.step().as_secs_f64() / 60.0);
    let rate = |counts: [u64; 2]| counts.map(|count| count as f64 / minutes);
    let per_minute = |rate: f64| format!("{}/min", rate.words());
    let counts = |labels, values| Plan { labels, values, say: &per_minute, round: round_number };
    let seconds = |times: Option<Times>| {
        times.map_or([0.0; 2], |times| [times.longest, times.mean].map(|time| time.as_secs_f64()))
    };
    let time = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default().words();
    let times =
        |values| Plan { labels: ["longest", "mean"], values, say: &time, round: round_time };
    let mean = |times: Option<Times>| (times.map(|times| times.mean).words(), "on average");

    let runs = |step: &Tally| rate([step.runs(), step.succeeded]);
    let failures = |step: &Tally| rate([step.failed(), step.dead]);
    let (wait, run) = (|it: &Tally| seconds(it.wait()), |it: &Tally| seconds(it.run_time()));
    [
        ("Throughput", "good", (total.runs().words(), "runs"), counts(["all", "succeeded"], &runs)),
        ("Failures", "bad", (total.failed().words(), "failed"), counts(["all", "died"], &failures)),
        ("Wait time", "warn", mean(total.wait()), times(&wait)),
        ("Run time", "info", mean(total.run_time()), times(&run)),
    ]
    .map(|(title, tone, figure, plan)| {
        let steps: Vec<_> = history.steps.iter().map(plan.values).collect();
        let highest = steps.iter().map(|[back, _]| *back).fold(0.0, f64::max);
        let top = (highest > 0.0).then(|| (plan.round)(highest));
        let layer = |index: usize| {
            (plan.labels[index], outline(steps.iter().map(|step| step[index] / top.unwrap_or(1.0))))
        };
        let (layers, tips) = ([layer(0), layer(1)], tips(history, &steps, &plan));
        Chart { title, tone, figure, top: top.map(plan.say), layers, tips }
    })
}

fn outline(heights: impl Iterator<Item = f64>) -> String {
    let mut path = format!("M0 {HEIGHT}");
    for height in heights {
        // However little there was, it shows.
        let drawn = if height > 0.0 { (height * HEIGHT).max(1.5) } else { 0.0 };
        let _infallible = write!(path, "V{:.1}h1", HEIGHT - drawn);
    }
    format!("{path}V{HEIGHT}z")
}

fn tips(history: &History, steps: &[[f64; 2]], plan: &Plan) -> Vec<(usize, String)> {
    let starts = (0..).map(|number| history.start + history.span.step() * number);
    let tip = |(index, ([back, front], start)): (usize, (&[f64; 2], _))| {
        let ([first, second], say) = (plan.labels, plan.say);
        let clock = words::utc(start).chars().skip(11).take(8).collect::<String>();
        let text = format!("{clock} UTC: {first} {}, {second} {}", say(*back), say(*front));
        (*back > 0.0).then_some((index, text))
    };
    steps.iter().zip(starts).enumerate().filter_map(tip).collect()
}

fn round_number(value: f64) -> f64 {
    let unit = 10_f64.powf(value.log10().floor());
    let rounds = [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|factor| factor * unit);
    rounds.into_iter().find(|round| *round >= value).unwrap_or(10.0 * unit)
}

fn round_time(seconds: f64) -> f64 {
    let unit = [86_400.0, 3600.0, 60.0].into_iter().find(|unit| seconds > *unit).unwrap_or(1.0);
    round_number(seconds / unit) * unit
}
