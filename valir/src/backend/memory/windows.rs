//! The timing of debounced and throttled calls.

use std::time::Duration;

use super::store::{Job, Store};
use crate::{
    backend::{AfterCancel, Sweep},
    model::{Body, JobId, Key, Timestamp, WindowKind},
};

impl Store {
    /// When a new call should run. `opened` is the time of the first call that it merges with.
    pub fn window_due(&mut self, job: &Job, opened: Option<Timestamp>) -> Timestamp {
        let (Some(window), Some(key)) = (job.window(), job.slot()) else { return job.record.due };
        let mut due = self.now + window.interval;
        if window.kind == WindowKind::Throttle {
            // Its distance from the last run is kept when it is admitted.
            return job.record.due.max(if window.leading { self.now } else { due });
        }
        if window.leading {
            let leads = opened.is_none() && self.windows.get(key).is_none();
            self.windows.insert(key.clone(), due, due);
            due = if leads { self.now } else { due };
        }
        let latest = window.max_wait.map(|max_wait| opened.unwrap_or(self.now) + max_wait);
        job.record.due.max(latest.map_or(due, |latest| latest.min(due)))
    }

    /// A throttled job's earliest start, if that is still to come.
    pub fn not_before(&mut self, job: &Job) -> Option<Timestamp> {
        job.window().filter(|window| window.kind == WindowKind::Throttle)?;
        job.keys.as_ref().filter(|keys| !keys.flushed)?;
        self.windows.get(job.slot()?).copied()
    }

    /// A run of `job` has ended, `ran` after it started.
    pub fn note_run(&mut self, job: &mut Job, ran: Duration) {
        self.spend(job, ran);
        job.keys.iter_mut().for_each(|keys| keys.flushed = false);
        if let (Some(window), Some(key)) = (job.window(), job.slot())
            && window.kind == WindowKind::Throttle
            && window.interval > ran
        {
            let ends = self.now + window.interval.saturating_sub(ran);
            self.windows.insert(key.clone(), ends, ends);
        }
    }

    pub fn take_pending(&mut self, key: &Key, after: AfterCancel) -> Vec<Body> {
        if after == AfterCancel::CloseWindow {
            self.windows.remove(key);
        }
        let full = self.collections.get(key).into_iter().flatten();
        let ids: Vec<_> = full.chain(self.slots.get(key)).copied().collect();
        let jobs = ids.iter().filter_map(|id| self.jobs.get(id));
        let calls = jobs.flat_map(|job| job.record.calls()).cloned().collect();
        // The oldest goes last, or its permit would let the next one in.
        for id in ids.into_iter().rev() {
            self.drop_waiting(id);
        }
        calls
    }

    pub fn sweep_pending(&mut self, sweep: Sweep) -> Vec<JobId> {
        let chosen = |job: &&Job| match sweep {
            Sweep::Clear => true,
            // A retry waits out its backoff, or a flush would use up its attempts.
            Sweep::Flush(queues) => {
                job.record.notes.is_none()
                    && (queues.is_empty() || queues.contains(&self.queues[job.queue].name))
            }
        };
        let pending = self
            .slots
            .values()
            .filter_map(|id| self.jobs.get(id))
            .filter(|job| job.window().is_some());
        let mut swept: Vec<_> = pending
            .filter(chosen)
            .filter_map(|job| Some((job.record.id, job.slot()?.clone())))
            .collect();
        // Full collections of one key must run oldest first.
        swept.sort_unstable();
        for (id, key) in &swept {
            if matches!(sweep, Sweep::Clear) {
                self.windows.remove(key);
                self.drop_waiting(*id);
            } else if let Some(mut job) = self.jobs.remove(id) {
                job.keys.get_or_insert_default().flushed = true;
                self.reschedule(job, Some(self.now));
            }
        }
        swept.into_iter().map(|(id, _)| id).collect()
    }
}
