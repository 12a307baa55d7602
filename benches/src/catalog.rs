//! Every row, in the order of the report.

mod features;

use std::time::Duration;

use crate::{
    row::{
        Bound::{AtLeast, AtMost, Open},
        Row, Target,
    },
    setup::{Feature, Setup, Store},
    trial::{Feed, Trial},
};

const ONE_AT_A_TIME: Feed = Feed::Tasks(1);
const DELAYED: Feature = Feature::Delay(Duration::from_millis(10));

pub fn rows(payload_bytes: usize) -> Vec<Row> {
    let plain = Setup::plain(payload_bytes);
    let timed = timed(plain);
    let variants = variants(&timed);
    [timed, footprints(plain), features::rows(plain), variants, extras(plain)].concat()
}

fn drain(feed: Feed, concurrency: usize) -> Trial {
    Trial::Drain { feed, concurrency }
}

/// Never early, and seldom as much as 10 ms late.
fn punctual() -> [Target; 2] {
    [AtLeast(0.0).absolute(), AtMost(10.0).absolute()]
}

fn timed(plain: Setup) -> Vec<Row> {
    let race = |name, trial, lead| {
        Row::main(name, trial, plain).targets([AtLeast(lead).times_best_peer()])
    };
    let no_later = AtMost(1.0).times_best_peer();
    vec![
        race("enqueue-one", Trial::Enqueue(ONE_AT_A_TIME), 1.0),
        race("enqueue-100", Trial::Enqueue(Feed::Tasks(100)), 3.0),
        race("enqueue-batch", Trial::Enqueue(Feed::Batches), 3.0),
        race("drain-10", drain(Feed::Batches, 10), 3.0),
        race("drain-100", drain(Feed::Batches, 100), 3.0),
        race("drain-1000", drain(Feed::Batches, 1_000), 3.0),
        race("drain-singles", drain(ONE_AT_A_TIME, 100), 1.5),
        Row::main("latency", Trial::Latency, plain).targets([no_later.clone(), no_later]),
    ]
}

fn footprints(plain: Setup) -> Vec<Row> {
    let weigh = |name, feed, bytes| {
        Row::main(name, Trial::Footprint(feed), plain).targets([AtMost(bytes).absolute()])
    };
    vec![weigh("bytes-batch", Feed::Batches, 180.0), weigh("bytes-singles", ONE_AT_A_TIME, 260.0)]
}

/// The timed rows again, with one condition changed.
fn variants(timed: &[Row]) -> Vec<Row> {
    let changes: [fn(&Row) -> Row; 4] = [
        |row| row.variant("memory").store(Store::Memory).no_worse(),
        |row| row.variant("raw").feature(Feature::Raw { types: 1 }),
        |row| row.variant("aof").store(Store::DurableRedis),
        |row| row.variant("queues50").feature(Feature::Queues(50)),
    ];
    changes.into_iter().flat_map(|change| timed.iter().map(change)).collect()
}

fn extras(plain: Setup) -> Vec<Row> {
    let row = |name, trial| Row::extra(name, trial, plain);
    let distant = |name, trial| row(name, trial).store(Store::DistantRedis);
    let idle = |name| row(name, Trial::Idle).targets([AtMost(3.0).absolute()]);
    let sized = |name, bytes| {
        row(name, drain(Feed::Batches, 100))
            .payload_bytes(bytes)
            .targets([Open.times_row("drain-100")])
    };
    let slow = |name, millis| {
        row(name, drain(Feed::Batches, 1_000))
            .handler_time(Duration::from_millis(millis))
            .targets([Open.absolute()])
    };
    let delayed = |name, trial| row(name, trial).feature(DELAYED);
    let keyed = |name, feed| row(name, Trial::Enqueue(feed)).feature(Feature::Keyed);

    vec![
        distant("rtt-enqueue-one", Trial::Enqueue(ONE_AT_A_TIME)).targets([Open.absolute()]),
        distant("rtt-enqueue-batch", Trial::Enqueue(Feed::Batches))
            .targets([AtLeast(100.0).times_row("rtt-enqueue-one")]),
        distant("rtt-drain", drain(Feed::Batches, 100)).targets([Open.times_row("drain-100")]),
        row("types1000-drain", drain(Feed::Batches, 100))
            .feature(Feature::Raw { types: 1_000 })
            .targets([Open.times_row("raw-drain-100")]),
        idle("idle-1"),
        idle("idle-50").feature(Feature::Queues(50)),
        sized("payload-10b", 10),
        sized("payload-10kib", 10 << 10),
        sized("payload-1mib", 1 << 20),
        slow("handler-1ms", 1),
        slow("handler-100ms", 100),
        delayed("delayed-enqueue-batch", Trial::Enqueue(Feed::Batches))
            .targets([Open.times_row("enqueue-batch")]),
        delayed("delayed-batch-drain", drain(Feed::Batches, 100))
            .targets([AtLeast(0.25).times_row("drain-singles")]),
        delayed("delayed-lateness", Trial::Lateness).targets(punctual()),
        keyed("keyed-enqueue-one", ONE_AT_A_TIME).targets([AtLeast(0.25).times_row("enqueue-one")]),
        keyed("keyed-enqueue-batch", Feed::Batches).targets([Open.times_row("enqueue-batch")]),
    ]
}
