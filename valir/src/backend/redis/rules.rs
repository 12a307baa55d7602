//! A job's rules as they are stored. `read_rules` in `lua/include/records.lua` is the other half.

use std::time::Duration;

use bytes::{Buf, BufMut};

use super::format::{put_short, read_entries, short, timestamp};
use crate::model::{GroupId, Hold, Rules, Ties, WindowKind, micros};

const IDEMPOTENCY: u8 = 1;
const SLOT: u8 = 2;
const UNTIL_END: u8 = 3;
const UNTIL_SETTLE: u8 = 4;
const DEBOUNCE: u8 = 5;
const THROTTLE: u8 = 6;
const MAX_WAIT: u8 = 7;
const CONCURRENCY: u8 = 9;
const RATE: u8 = 10;
const TICK_OF: u8 = 16;
const GROUP: u8 = 17;

/// What a rule says, but for its key.
#[derive(PartialEq, Eq)]
struct Terms {
    kind: u8,
    count: u32,
    micros: u64,
}

#[expect(clippy::cast_precision_loss, reason = "`micros` stays below 2^53")]
pub(super) fn stored(rules: &Rules) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    let mut put = |kind, count, micros: u64, key: &[u8]| {
        out.put_u8(kind);
        out.put_u32_le(count);
        out.put_f64_le(micros as f64);
        put_short(&mut out, key);
    };
    if let Some(group) = rules.group {
        put(GROUP, 0, 0, group.0.as_bytes());
    }
    if let Some(schedule) = &rules.schedule {
        put(TICK_OF, 0, 0, schedule.as_bytes());
    }
    if let Some((key, window)) = &rules.idempotency {
        put(IDEMPOTENCY, 0, micros(*window), key.as_bytes());
    }
    match (&rules.slot, rules.window) {
        (Some(key), Some(window)) => {
            let kind = if window.kind == WindowKind::Debounce { DEBOUNCE } else { THROTTLE };
            let switches = u32::from(window.leading) + 2 * u32::from(window.collect);
            put(kind, switches, micros(window.interval), key.as_bytes());
        }
        (Some(key), None) => put(SLOT, 0, 0, key.as_bytes()),
        (None, _) => {}
    }
    for gate in &rules.gates {
        let (kind, window) = match gate.hold {
            Hold::UntilEnd => (UNTIL_END, 0),
            Hold::UntilSettle => (UNTIL_SETTLE, 0),
            Hold::Concurrency => (CONCURRENCY, 0),
            Hold::Rate(window) => (RATE, micros(window)),
        };
        put(kind, gate.permits, window, gate.key.as_bytes());
    }
    if let Some(max_wait) = rules.window.and_then(|window| window.max_wait) {
        put(MAX_WAIT, 0, micros(max_wait), b"");
    }
    out
}

/// Whether Lua's `rekey` makes the one of the other: they differ only in their keys, and have
/// those in the order in which it reads them.
pub(super) fn are_alike(one: &[u8], other: &[u8]) -> bool {
    const GATES: u8 = 3;
    let place = |kind| match kind {
        TICK_OF => Some(0),
        IDEMPOTENCY => Some(1),
        SLOT | DEBOUNCE | THROTTLE => Some(2),
        UNTIL_END | UNTIL_SETTLE | CONCURRENCY | RATE => Some(GATES),
        MAX_WAIT => Some(4),
        _ => None,
    };
    let terms = |rules| each(rules).map(|(terms, _)| terms);
    terms(one).eq(terms(other))
        && kinds(one).all(|kind| place(kind).is_some())
        && kinds(one).map(place).is_sorted_by(|a, b| a < b || (a, b) == (&Some(GATES), a))
}

/// Whether a job that succeeds leaves more to do than to delete its record.
pub(super) fn matter_at_the_end(rules: &[u8]) -> bool {
    kinds(rules).any(|kind| kind != IDEMPOTENCY)
}

pub(super) fn have_window(rules: &[u8]) -> bool {
    kinds(rules).any(|kind| matches!(kind, DEBOUNCE | THROTTLE))
}

pub(super) fn read_ties(rules: &[u8]) -> Option<Box<Ties>> {
    let mut ties: Option<Box<Ties>> = None;
    for (Terms { kind, micros, .. }, key) in each(rules) {
        if kind == GROUP {
            ties.get_or_insert_default().group = read_entries(key).next().map(GroupId);
        } else if kind == TICK_OF && micros > 0 {
            ties.get_or_insert_default().grace = Some(Duration::from_micros(micros));
        }
    }
    ties
}

fn each(mut rules: &[u8]) -> impl Iterator<Item = (Terms, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, count) = (rules.try_get_u8().ok()?, rules.try_get_u32_le().ok()?);
        Some((Terms { kind, count, micros: timestamp(&mut rules)?.0 }, short(&mut rules)?))
    })
}

fn kinds(rules: &[u8]) -> impl Iterator<Item = u8> {
    each(rules).map(|(terms, _)| terms.kind)
}
