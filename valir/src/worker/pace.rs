//! How many jobs to claim ahead: as many as will start within a few milliseconds.

use std::time::Duration;

use tokio::time::Instant;

use super::{ledger::MOST_COSTLY, trip::TRIPS};
use crate::backend::Fate;

/// How far ahead a worker claims. A run shorter than this is quick.
pub(super) const HORIZON: Duration = Duration::from_millis(4);
pub(super) const MOST_AHEAD: usize = 2048;

/// Counts a queue's quick runs. Slow ones do not count, even when many end together, so a worker
/// with slow jobs holds none that an idle worker could run.
pub(super) struct Pace {
    since: Instant,
    quick_runs: usize,
    /// Per [`HORIZON`], before `since`.
    earlier: usize,
    most: usize,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { since: now, quick_runs: 0, earlier: 0, most: MOST_AHEAD }
    }

    pub fn count_quick_run(&mut self, fate: &Fate) {
        self.quick_runs += 1;
        // Each trip then settles one whole lease.
        self.most = if fate.is_costly() { TRIPS * MOST_COSTLY } else { MOST_AHEAD };
    }

    pub fn ahead(&mut self, now: Instant) -> usize {
        let horizons = now.duration_since(self.since).as_micros() / HORIZON.as_micros();
        if let Some(earlier) =
            self.quick_runs.checked_div(horizons.try_into().unwrap_or(usize::MAX))
        {
            *self = Self { earlier, most: self.most, ..Self::new(now) };
        }
        self.earlier.max(self.quick_runs).min(self.most)
    }
}
