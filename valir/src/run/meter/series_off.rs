//! Without the feature `metrics`, nothing is measured and no clock is read.

#![allow(clippy::unused_self, reason = "it has the form of `series.rs`")]

use tokio::time::Instant;

use super::{Conclusion, Subject};
use crate::{backend::LeaseId, run::Host};

#[derive(Default)]
pub(crate) struct Series(());

impl Subject<'_> {
    pub(super) fn measure_outcome(&self, _: Conclusion) {
        let _only_metrics_read_it = self.plan.map(|plan| &plan.series);
    }

    pub fn measure_wait(&self, _claimed: Instant, _start: Instant) {}

    pub fn measure_run(&self, _start: Instant) {}
}

impl Host {
    pub fn count_lost_lease(&self, _: &LeaseId) {}
}
