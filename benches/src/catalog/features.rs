//! The rows of jobs that use a feature.

use std::time::Duration;

use super::{DELAYED, drain, punctual};
use crate::{
    row::{
        Bound::{AtLeast, Open},
        Row,
    },
    setup::{Feature, Setup},
    trial::{Feed, Length, Trial},
};

const TASKS: Feed = Feed::Tasks(100);
const CONCURRENCY: usize = 100;
const MANY_KEYS: u64 = 100_000;
const SCHEDULES: usize = 10_000;

// Shorter than in the main rows, since there are so many. `--stretch` makes them steadier.
const ENQUEUE_LENGTH: Length = Length::Time(Duration::from_millis(250));
const DRAIN_LENGTH: Length = Length::Time(Duration::from_millis(500));

pub fn rows(plain: Setup) -> Vec<Row> {
    let with = |feature| Setup { feature, ..plain };
    let like_plain = |name, feature| {
        Row::features(name, drain(Feed::Batches, CONCURRENCY), with(feature))
            .targets([AtLeast(0.7).times_row("drain-100")])
    };
    let held = |name, jobs| {
        // A pilot run would have to store the held jobs several times more.
        Row::features(name, drain(TASKS, CONCURRENCY), with(Feature::Held(jobs)))
            .length(Length::Jobs(3_000))
    };

    let mut rows = vec![
        like_plain("context-drain", Feature::Context),
        like_plain("chain-drain", Feature::Chain),
    ];
    for (name, feature) in [
        ("retried", Feature::Retried),
        ("tracked", Feature::Tracked),
        ("serial-1", Feature::Serial { keys: 1 }),
        ("serial-1000", Feature::Serial { keys: 1_000 }),
        ("concurrency-1", Feature::Limited { keys: 1 }),
        ("rate-1", Feature::Paced { keys: 1 }),
        ("unique", Feature::Unique),
        ("keyed", Feature::Keyed),
        ("delayed", DELAYED),
        ("fanout-1", Feature::FanOut(1)),
        ("fanout-10", Feature::FanOut(10)),
        ("fanout-100", Feature::FanOut(100)),
    ] {
        rows.extend([enqueued(name, with(feature)), drained(name, with(feature))]);
    }

    let (grouped, recurring) = (with(Feature::Grouped), with(Feature::Recurring));
    let batches = |name, trial| judged(Row::features(name, trial, grouped), "drain-singles");
    rows.extend([
        batches("groups-enqueue", Trial::Enqueue(Feed::Batches)).length(ENQUEUE_LENGTH),
        batches("groups-drain", drain(Feed::Batches, CONCURRENCY)).length(DRAIN_LENGTH),
        enqueued("schedules-10k", recurring).length(Length::Jobs(SCHEDULES)),
        drained("schedules-10k", recurring).length(Length::Jobs(SCHEDULES)),
        Row::features(
            "schedules-10k-first",
            drain(TASKS, CONCURRENCY),
            with(Feature::NewlyRecurring),
        )
        .length(Length::Jobs(SCHEDULES))
        .targets([Open.times_row("schedules-10k-drain")]),
    ]);

    let every_key = Length::Jobs(MANY_KEYS as usize);
    for (name, feature) in [
        ("concurrency-100k", Feature::Limited { keys: MANY_KEYS }),
        ("rate-100k", Feature::Paced { keys: MANY_KEYS }),
    ] {
        let both = [enqueued(name, with(feature)), drained(name, with(feature))];
        rows.extend(both.map(|row| row.length(every_key)));
    }
    rows.extend([
        held("held-none", 0).targets([Open.absolute()]),
        held("held-million", 1_000_000).targets([AtLeast(0.8).times_row("held-none")]),
        enqueued("debounced-1", with(Feature::Debounced { keys: 1 })),
        enqueued("debounced-100k", with(Feature::Debounced { keys: MANY_KEYS })).length(every_key),
        enqueued("throttled-1", with(Feature::Throttled { keys: 1 })),
        enqueued("throttled-100k", with(Feature::Throttled { keys: MANY_KEYS })).length(every_key),
        Row::features("debounced-lateness", Trial::Lateness, with(Feature::BrieflyDebounced))
            .targets(punctual()),
    ]);
    rows
}

fn enqueued(name: &str, setup: Setup) -> Row {
    let row = Row::features(&format!("{name}-enqueue"), Trial::Enqueue(TASKS), setup);
    judged(row, "enqueue-100").length(ENQUEUE_LENGTH)
}

fn drained(name: &str, setup: Setup) -> Row {
    let row = Row::features(&format!("{name}-drain"), drain(TASKS, CONCURRENCY), setup);
    judged(row, "drain-singles").length(DRAIN_LENGTH)
}

/// Against the peers if any has the feature, and otherwise against a row of plain jobs.
fn judged(row: Row, plain: &str) -> Row {
    let has_peers = row.entrants.iter().any(|entrant| !entrant.is_valir());
    row.targets([if has_peers {
        AtLeast(2.0).times_best_peer()
    } else {
        AtLeast(0.25).times_row(plain)
    }])
}
