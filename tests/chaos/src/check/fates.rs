//! Every stored job comes to the end that it should, and no other job runs.

use std::collections::HashSet;

use super::{Breach, Evidence, Verdict};
use crate::{
    history::{Answer, Kind, Outcome, Run},
    jobs::TICK,
};

pub(super) fn check(evidence: &Evidence, verdict: &mut Verdict) {
    stored_jobs_succeed(evidence, verdict);
    for kind in [Kind::Unique, Kind::Debounced, Kind::Throttled] {
        the_last_call_runs(kind, evidence, verdict);
    }
    the_doomed_alone_are_dead(evidence, verdict);
    jobs_that_did_not_run_expired(evidence, verdict);
    events_reach_all_or_none(evidence, verdict);
    no_tick_is_missing(evidence, verdict);
    unwanted_jobs_do_not_run(evidence, verdict);
}

fn succeeded(run: &Run) -> bool {
    run.outcome() == Some(Outcome::Succeeded)
}

fn stored_jobs_succeed(evidence: &Evidence, verdict: &mut Verdict) {
    use Kind::{Debounced, Doomed, Expiring, Throttled, Unique};
    for call in evidence.calls(Answer::Stored) {
        if matches!(call.kind, Unique | Debounced | Throttled | Doomed | Expiring) {
            continue;
        }
        for n in call.numbers.clone() {
            let runs = evidence.runs_of(call.kind, n);
            if !runs.iter().any(succeeded) {
                verdict.find(Breach::Lost, format!("job {n} of {call:?} had the runs {runs:?}"));
            }
        }
    }
}

/// A call may be replaced, but only by a later one. One that got no answer may have come at any time.
fn the_last_call_runs(kind: Kind, evidence: &Evidence, verdict: &mut Verdict) {
    let (stored, keys) = (evidence.stored(kind), evidence.by_key(kind));
    for (n, call) in &stored {
        let runs = keys.get(&call.key).map(Vec::as_slice).unwrap_or_default();
        let stands_for_it = |run: &Run| run.n >= *n || !stored.contains_key(&run.n);
        if !runs.iter().any(|run| succeeded(run) && stands_for_it(run)) {
            verdict.find(Breach::Lost, format!("no run stands for {call:?}, of {runs:?}"));
        }
    }
}

fn the_doomed_alone_are_dead(evidence: &Evidence, verdict: &mut Verdict) {
    let mut dead = HashSet::new();
    for (name, n) in &evidence.dead {
        if name != "doomed" || !dead.insert(*n) {
            verdict.find(Breach::Unwanted, format!("job {n}, a {name:?}, is a dead letter"));
        }
    }
    for n in evidence.stored(Kind::Doomed).keys().filter(|n| !dead.contains(n)) {
        verdict.find(Breach::Lost, format!("doomed job {n} is not among the dead letters"));
    }
}

fn jobs_that_did_not_run_expired(evidence: &Evidence, verdict: &mut Verdict) {
    let is_undone = |n: &u64| !evidence.runs_of(Kind::Expiring, *n).iter().any(succeeded);
    let undone = evidence.stored(Kind::Expiring).into_keys().filter(is_undone).count() as u64;
    if undone > evidence.expired {
        let what = format!("{undone} jobs that expire were not done, and {} did", evidence.expired);
        verdict.find(Breach::Lost, what);
    }
}

/// This holds for a call that got no answer, too.
fn events_reach_all_or_none(evidence: &Evidence, verdict: &mut Verdict) {
    let pair = (Kind::Delivery, Kind::SerialDelivery);
    for (one, other) in [pair, (pair.1, pair.0)] {
        for runs in evidence.all_of(one).chunk_by(|a, b| a.n == b.n) {
            let is_kept = !runs.iter().all(|run| evidence.excuses.may_be_forgotten(run));
            if is_kept && evidence.runs_of(other, runs[0].n).is_empty() {
                verdict.find(Breach::Lost, format!("no {other:?} matches {:?}", runs[0]));
            }
        }
    }
}

fn no_tick_is_missing(evidence: &Evidence, verdict: &mut Verdict) {
    for pair in evidence.all_of(Kind::Tick).windows(2) {
        if ![0, TICK].contains(&(pair[1].n - pair[0].n)) {
            verdict.find(Breach::Lost, format!("these ticks are not one apart: {pair:?}"));
        }
    }
}

fn unwanted_jobs_do_not_run(evidence: &Evidence, verdict: &mut Verdict) {
    for call in &evidence.calls {
        let forbidden_from = match call.answer {
            Answer::Refused => 0,
            Answer::Cancelled if !evidence.excuses.may_be_undone(&call.span) => call.span.end,
            _ => continue,
        };
        let runs = call.numbers.clone().flat_map(|n| evidence.runs_of(call.kind, n));
        for run in runs.filter(|run| run.claimed() > forbidden_from) {
            verdict.find(Breach::Unwanted, format!("{run:?} came after {call:?}"));
        }
    }
}
