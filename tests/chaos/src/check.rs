//! The checker: finds in a history what the guarantees rule out.

mod excuses;
mod fates;
mod keys;
mod repeats;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use self::excuses::Excuses;
use crate::{
    history::{Answer, Blow, Call, Entry, Kind, Route, Run},
    plan::Fault,
};

const EXAMPLES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// A stored job was not done.
    Lost,
    /// A job ran that was refused, rolled back or cancelled, or it died and should not have.
    Unwanted,
    /// A job ran again, and no fault explains it.
    Repeated,
    OutOfOrder,
    /// More ran at once than a key allows, and no lease was in doubt.
    Overlap,
    /// More started in a window than a rate or a throttle allows.
    TooFast,
    Leaked,
    /// See [`Entry::Wrong`].
    Witnessed,
}

#[derive(Default)]
pub struct Verdict {
    pub findings: BTreeMap<Breach, Vec<String>>,
    faults: BTreeMap<Fault, usize>,
    tallies: BTreeMap<Kind, Tally>,
    committed: u64,
    rolled_back: u64,
}

#[derive(Default, Clone, Copy)]
struct Tally {
    stored: u64,
    runs: u64,
    /// Runs that a fault could excuse, which the checker therefore says less about.
    in_doubt: u64,
    repeats: u64,
}

/// A history, sorted for the checks.
struct Evidence {
    calls: Vec<Call>,
    /// By kind, number and time of claim.
    runs: Vec<Run>,
    dead: Vec<(String, u64)>,
    expired: u64,
    excuses: Excuses,
}

pub fn check(entries: Vec<Entry>) -> Verdict {
    let mut verdict = Verdict::default();
    let evidence = Evidence::sort(entries, &mut verdict);
    for call in evidence.calls(Answer::Stored) {
        verdict.tally(call.kind).stored += call.size();
    }
    let in_outbox = |answer| {
        evidence.calls(answer).filter(|call| call.route == Route::Outbox).map(Call::size).sum()
    };
    (verdict.committed, verdict.rolled_back) =
        (in_outbox(Answer::Stored), in_outbox(Answer::Refused));
    for run in &evidence.runs {
        let tally = verdict.tally(run.kind);
        tally.runs += 1;
        tally.in_doubt += u64::from(evidence.excuses.doubt(run).is_some());
    }
    fates::check(&evidence, &mut verdict);
    repeats::check(&evidence, &mut verdict);
    keys::check(&evidence, &mut verdict);
    verdict
}

impl Evidence {
    fn sort(entries: Vec<Entry>, verdict: &mut Verdict) -> Self {
        let (mut calls, mut runs, mut dead, mut expired) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut blows: Vec<Blow> = Vec::new();
        for entry in entries {
            match entry {
                Entry::Call(call) => calls.push(call),
                Entry::Run(run) => runs.push(run),
                Entry::Blow(blow) => {
                    *verdict.faults.entry(blow.fault).or_default() += 1;
                    blows.push(blow);
                }
                Entry::Dead { name, n } => dead.push((name, n)),
                Entry::Expired(jobs) => expired += jobs,
                Entry::Leaked(key) => verdict.find(Breach::Leaked, key),
                Entry::Wrong(what) => verdict.find(Breach::Witnessed, what),
            }
        }
        // Of a run's two entries, the one with its end comes first and stays.
        let identity = |run: &Run| (run.kind, run.n, run.claimed(), run.by, run.began);
        runs.sort_unstable_by_key(|run| (identity(run), run.end.is_none()));
        runs.dedup_by(|later, kept| identity(later) == identity(kept) && later.end.is_none());
        Self { calls, runs, dead, expired, excuses: Excuses::new(blows) }
    }

    fn calls(&self, answer: Answer) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.answer == answer)
    }

    fn runs_of(&self, kind: Kind, n: u64) -> &[Run] {
        let first = self.runs.partition_point(|run| (run.kind, run.n) < (kind, n));
        let same = self.runs[first..].iter().take_while(|run| (run.kind, run.n) == (kind, n));
        &self.runs[first..first + same.count()]
    }

    fn all_of(&self, kind: Kind) -> &[Run] {
        let from = &self.runs[self.runs.partition_point(|run| run.kind < kind)..];
        &from[..from.partition_point(|run| run.kind == kind)]
    }

    /// Each key's runs, in the order of their claims.
    fn by_key(&self, kind: Kind) -> HashMap<u64, Vec<&Run>> {
        let mut keys = HashMap::<_, Vec<_>>::new();
        for run in self.all_of(kind) {
            keys.entry(run.key).or_default().push(run);
        }
        for runs in keys.values_mut() {
            runs.sort_by_key(|run| run.claimed());
        }
        keys
    }

    /// The call that stored each job.
    fn stored(&self, kind: Kind) -> HashMap<u64, &Call> {
        let calls = self.calls(Answer::Stored).filter(|call| call.kind == kind);
        calls.flat_map(|call| call.numbers.clone().map(move |n| (n, call))).collect()
    }
}

impl Verdict {
    fn find(&mut self, breach: Breach, what: String) {
        self.findings.entry(breach).or_default().push(what);
    }

    fn tally(&mut self, kind: Kind) -> &mut Tally {
        self.tallies.entry(kind).or_default()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, cells: [&dyn fmt::Display; 4]| {
            let [stored, runs, in_doubt, repeats] = cells;
            writeln!(f, "{name:<16}{stored:>10}{runs:>10}{in_doubt:>14}{repeats:>10}")
        };
        row("kind", [&"stored", &"runs", &"near a fault", &"repeats"])?;
        let mut all = Tally::default();
        for (kind, Tally { stored, runs, in_doubt, repeats }) in &self.tallies {
            row(&format!("{kind:?}"), [stored, runs, in_doubt, repeats])?;
            all.stored += stored;
            all.runs += runs;
            all.in_doubt += in_doubt;
            all.repeats += repeats;
        }
        row("all", [&all.stored, &all.runs, &all.in_doubt, &all.repeats])?;
        writeln!(
            f,
            "outbox: {} of those stored, and {} rolled back",
            self.committed, self.rolled_back
        )?;
        writeln!(f, "faults: {:?}", self.faults)?;

        for (breach, findings) in &self.findings {
            writeln!(f, "\n{breach:?}: {}", findings.len())?;
            findings.iter().take(EXAMPLES).try_for_each(|finding| writeln!(f, "  {finding}"))?;
        }
        writeln!(f, "\n{}", if self.findings.is_empty() { "passed" } else { "FAILED" })
    }
}
