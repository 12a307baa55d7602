//! The checker on made-up histories. Times are in milliseconds.

use std::ops::Range;

use super::{Breach, check};
use crate::{
    history::{ActorId, Answer, Blow, Call, Entry, Kind, MILLISECOND, Micros, Outcome, Route, Run},
    plan::Fault,
};

const KEY: u64 = 7;

fn span(millis: Range<u64>) -> Range<Micros> {
    millis.start * MILLISECOND..millis.end * MILLISECOND
}

fn call(kind: Kind, numbers: Range<u64>, answer: Answer) -> Entry {
    Entry::Call(Call { kind, numbers, key: KEY, route: Route::Direct, span: span(0..1), answer })
}

fn transaction(numbers: Range<u64>, answer: Answer) -> Entry {
    let (kind, route) = (Kind::Plain, Route::Outbox);
    Entry::Call(Call { kind, numbers, key: KEY, route, span: span(0..1), answer })
}

fn ran(kind: Kind, n: u64, by: ActorId, millis: Range<u64>) -> Entry {
    let Range { start, end } = span(millis);
    let end = Some((end, Outcome::Succeeded));
    Entry::Run(Run { kind, n, key: KEY, by, token: start, attempt: 1, began: start, end })
}

fn blow(fault: Fault, victim: Option<ActorId>, millis: Range<u64>) -> Entry {
    Entry::Blow(Blow { fault, victim, span: span(millis) })
}

fn breaches(history: impl IntoIterator<Item = Entry>) -> Vec<Breach> {
    check(history.into_iter().collect()).findings.into_keys().collect()
}

#[test]
fn no_fault_excuses_a_lost_job() {
    let history = [
        call(Kind::Plain, 0..2, Answer::Stored),
        ran(Kind::Plain, 0, 1, 10..11),
        blow(Fault::Kill, Some(1), 12..20),
        blow(Fault::KillPrimary, None, 0..20),
    ];
    assert_eq!(breaches(history), [Breach::Lost]);
}

#[test]
fn a_repeat_needs_a_fault_that_can_cost_that_worker_that_lease() {
    let repeat = |fault, victim, millis| {
        let runs = [ran(Kind::Plain, 0, 1, 5_000..5_010), ran(Kind::Plain, 0, 2, 20_000..20_010)];
        breaches(runs.into_iter().chain([blow(fault, victim, millis)]))
    };
    assert_eq!(repeat(Fault::Kill, Some(1), 5_020..5_030), []);
    assert_eq!(repeat(Fault::Freeze, Some(1), 5_005..9_000), []);
    assert_eq!(repeat(Fault::KillPrimary, None, 5_020..9_000), []);
    for (fault, victim, millis) in [
        (Fault::Kill, Some(2), 5_020..5_030),
        (Fault::Kill, Some(1), 9_000..9_010),
        (Fault::Freeze, Some(1), 0..3_500),
        (Fault::Freeze, Some(1), 5_005..5_200),
        (Fault::LoseReply, Some(1), 5_010..5_011),
        (Fault::Restart, None, 5_005..15_000),
        (Fault::MoveSlot, None, 5_005..15_000),
    ] {
        assert_eq!(repeat(fault, victim, millis), [Breach::Repeated], "{fault:?} on {victim:?}");
    }
}

#[test]
fn a_lost_lease_excuses_an_overlap_and_not_a_broken_order() {
    let frozen = || blow(Fault::Freeze, Some(1), 15..4_000);
    let overlap = || [ran(Kind::Serial, 0, 1, 10..4_010), ran(Kind::Serial, 1, 2, 3_000..3_010)];
    assert_eq!(breaches(overlap()), [Breach::Overlap]);
    assert_eq!(breaches(overlap().into_iter().chain([frozen()])), []);

    let swapped = [ran(Kind::Serial, 1, 1, 10..11), ran(Kind::Serial, 0, 1, 12..13)];
    let history = swapped.into_iter().chain([call(Kind::Serial, 0..2, Answer::Stored), frozen()]);
    assert_eq!(breaches(history), [Breach::OutOfOrder]);
}

#[test]
fn limits_allow_their_number_and_no_more() {
    let together = |kind, jobs| breaches((0..jobs).map(|n| ran(kind, n, 1, 10 + n..50)));
    assert_eq!(together(Kind::Limited, 3), []);
    assert_eq!(together(Kind::Limited, 4), [Breach::Overlap]);
    assert_eq!(together(Kind::Rated, 5), []);
    assert_eq!(together(Kind::Rated, 6), [Breach::TooFast]);
}

#[test]
fn a_merged_call_is_lost_unless_it_or_a_later_one_runs() {
    let running = |n| [call(Kind::Unique, 0..2, Answer::Stored), ran(Kind::Unique, n, 1, 10..11)];
    assert_eq!(breaches(running(1)), []);
    assert_eq!(breaches(running(0)), [Breach::Lost]);
}

#[test]
fn a_refused_or_cancelled_job_must_not_run() {
    for answer in [Answer::Refused, Answer::Cancelled] {
        let history = [call(Kind::Plain, 0..1, answer), ran(Kind::Plain, 0, 1, 10..11)];
        assert_eq!(breaches(history), [Breach::Unwanted]);
    }
}

#[test]
fn a_failover_excuses_neither_a_lost_commit_nor_a_rolled_back_job_that_ran() {
    for failover in [Fault::Demote, Fault::KillPrimary] {
        let one_of_two_runs = |answer| {
            let run = ran(Kind::Plain, 0, 1, 10..11);
            breaches([transaction(0..2, answer), run, blow(failover, None, 0..20)])
        };
        assert_eq!(one_of_two_runs(Answer::Stored), [Breach::Lost]);
        assert_eq!(one_of_two_runs(Answer::Refused), [Breach::Unwanted]);
    }
}

#[test]
fn an_early_callback_a_missing_tick_and_half_an_event_are_found() {
    let group = [
        call(Kind::Member, 0..1, Answer::Stored),
        ran(Kind::Member, 0, 1, 10..30),
        ran(Kind::Callback, KEY, 1, 20..21),
    ];
    assert_eq!(breaches(group), [Breach::OutOfOrder]);
    let ticks = [100, 300].map(|at| ran(Kind::Tick, at * MILLISECOND, 1, at..at + 1));
    assert_eq!(breaches(ticks), [Breach::Lost]);
    assert_eq!(breaches([ran(Kind::Delivery, 0, 1, 10..11)]), [Breach::Lost]);
}
