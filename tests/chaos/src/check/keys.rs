//! What jobs with one key promise each other: order, a number at once, and a number in a window.

use std::collections::HashMap;

use super::{Breach, Evidence, Verdict};
use crate::{
    history::{Kind, Micros, Outcome, Run},
    jobs::{AT_ONCE, STARTS, WINDOW},
};

pub(super) fn check(evidence: &Evidence, verdict: &mut Verdict) {
    use Kind::{Debounced, Expiring, Serial, SerialDelivery, Throttled, Tick, Unique};
    for kind in [Serial, SerialDelivery] {
        lines_keep_their_order(kind, evidence, verdict);
    }
    for kind in [Serial, SerialDelivery, Unique, Debounced, Throttled, Expiring, Tick] {
        no_more_at_once(1, kind, evidence, verdict);
    }
    no_more_at_once(AT_ONCE as usize, Kind::Limited, evidence, verdict);
    no_more_in_a_window(1, Throttled, evidence, verdict);
    no_more_in_a_window(STARTS as usize, Kind::Rated, evidence, verdict);
    callbacks_come_last(evidence, verdict);
}

/// Claims are in Redis's own order, so a lost lease is no excuse here. A job is behind another if
/// it is later in the same call, or its call began after the other's was answered.
fn lines_keep_their_order(kind: Kind, evidence: &Evidence, verdict: &mut Verdict) {
    let stored = evidence.stored(kind);
    for runs in evidence.by_key(kind).into_values() {
        let (mut last_asked, mut last_in_call) = (0, HashMap::new());
        for run in runs.into_iter().filter(|run| !evidence.excuses.may_be_forgotten(run)) {
            let Some(call) = stored.get(&run.n) else { continue };
            let furthest = last_in_call.entry(call.numbers.start).or_insert(run.n);
            if call.span.end < last_asked || run.n < *furthest {
                verdict.find(Breach::OutOfOrder, format!("{run:?} was overtaken"));
            }
            (last_asked, *furthest) = (last_asked.max(call.span.start), run.n.max(*furthest));
        }
    }
}

/// A run counts up to the time at which its lease came into doubt.
fn no_more_at_once(most: usize, kind: Kind, evidence: &Evidence, verdict: &mut Verdict) {
    for mut runs in evidence.by_key(kind).into_values() {
        runs.sort_by_key(|run| run.began);
        let mut open: Vec<(Micros, &Run)> = Vec::new();
        for run in runs {
            let doubt = evidence.excuses.doubt(run);
            let until = run.ended().into_iter().chain(doubt).min().unwrap_or(run.began);
            open.push((until, run));
            open.retain(|(until, _)| *until > run.began);
            if open.len() > most {
                verdict.find(Breach::Overlap, format!("{open:?}"));
            }
        }
    }
}

/// A run starts between its claim and the handler's first look at the clock.
fn no_more_in_a_window(most: usize, kind: Kind, evidence: &Evidence, verdict: &mut Verdict) {
    for mut runs in evidence.by_key(kind).into_values() {
        runs.retain(|run| evidence.excuses.doubt(run).is_none());
        for crowd in runs.windows(most + 1) {
            if crowd.iter().all(|run| run.began < crowd[0].claimed() + WINDOW) {
                verdict.find(Breach::TooFast, format!("{crowd:?}"));
            }
        }
    }
}

fn callbacks_come_last(evidence: &Evidence, verdict: &mut Verdict) {
    for (n, call) in evidence.stored(Kind::Member) {
        let runs = evidence.runs_of(Kind::Member, n).iter();
        let successes = runs.filter(|run| run.outcome() == Some(Outcome::Succeeded));
        let done = successes.filter_map(Run::ended).min().unwrap_or(Micros::MAX);
        let callback = evidence.runs_of(Kind::Callback, call.key).first();
        if let Some(callback) = callback.filter(|callback| callback.claimed() < done) {
            verdict.find(Breach::OutOfOrder, format!("{callback:?} came before member {n} ended"));
        }
    }
}
