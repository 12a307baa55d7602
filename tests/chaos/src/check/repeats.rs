//! A job runs again only because it asked to, or because a fault took the run before it.

use super::{Breach, Evidence, Verdict};
use crate::history::{Outcome, Run};

pub(super) fn check(evidence: &Evidence, verdict: &mut Verdict) {
    for pair in evidence.runs.windows(2) {
        let [before, after] = pair else { continue };
        if (before.kind, before.n) != (after.kind, after.n) || was_asked_for(before, after) {
            continue;
        }
        verdict.tally(after.kind).repeats += 1;
        let excuses = &evidence.excuses;
        let is_excused = excuses.doubt(before).is_some_and(|from| from <= after.claimed());
        // No fault lets two deliveries share a token.
        if !is_excused || before.token == after.token {
            verdict.find(Breach::Repeated, format!("{before:?} and then {after:?}"));
        }
    }
}

fn was_asked_for(before: &Run, after: &Run) -> bool {
    let follows = before.ended().is_some_and(|ended| ended <= after.began);
    follows
        && match before.outcome() {
            Some(Outcome::Failed) => after.attempt == before.attempt + 1,
            Some(Outcome::Snoozed) => after.attempt == before.attempt,
            _ => false,
        }
}
