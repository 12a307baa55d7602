//! Lets a job in under its rules, or merges it into the one that waits in its slot.

use super::store::{Job, Place, Store};
use crate::model::{Calls, JobId, Timestamp, WindowKind};

const MOST_CALLS: usize = 1000;
const MOST_COLLECTED_BYTES: usize = 4 << 20;

/// Which of two jobs that merge is the later call, and so gives the body.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Later {
    Newcomer,
    Waiting,
}

impl Store {
    /// Returns the id of the job that it merged into, if it did.
    pub fn admit(&mut self, mut job: Job) -> Option<JobId> {
        if let Some(mut into) = self.take_from_slot(&job) {
            let id = into.record.id;
            let due = self.retime(&mut into, &job);
            // A raw submission gets its rules late, so it can be the earlier call.
            let is_later = job.record.enqueued_at >= into.record.enqueued_at;
            self.merge(job, &mut into, if is_later { Later::Newcomer } else { Later::Waiting });
            self.reschedule(into, due);
            return Some(id);
        }
        self.open_slot(&job);
        if job.window().is_some() {
            job.record.due = self.window_due(&job, None);
            job.keys.get_or_insert_default().opened = self.now;
        }
        self.enter(job);
        None
    }

    /// A failed run of a debounced or throttled job gives way to a newer call, or waits for one.
    /// Returns the job if it is to be retried itself.
    pub fn supersede(&mut self, job: Job) -> Option<Job> {
        if job.window().is_none() || job.keys.as_ref().is_some_and(|keys| keys.sealed) {
            return Some(job);
        }
        let Some(mut into) = self.take_from_slot(&job) else {
            self.open_slot(&job);
            return Some(job);
        };
        let (id, tracked) = (job.record.id, job.record.tracked);
        self.merge(job, &mut into, Later::Waiting);
        self.forward(id, tracked, into.record.id);
        self.reschedule(into, None);
        None
    }

    pub fn open_slot(&mut self, job: &Job) {
        if let Some(slot) = job.slot() {
            self.slots.entry(slot.clone()).or_insert(job.record.id);
        }
    }

    fn take_from_slot(&mut self, job: &Job) -> Option<Job> {
        self.jobs.remove(self.slots.get(job.slot()?)?)
    }

    fn merge(&mut self, job: Job, into: &mut Job, later: Later) {
        self.hand_over(&job, into);
        // A raw call that brings its own window cannot know that its type collects.
        let collects = [&job, &*into].iter().any(|job| {
            job.window().is_some_and(|window| window.collect) || job.record.earlier.is_some()
        });
        let (Job { mut record, keys, .. }, own) = (job, &mut into.record);
        own.tracked |= record.tracked;
        if later == Later::Newcomer {
            std::mem::swap(&mut own.body, &mut record.body);
            std::mem::swap(&mut own.earlier, &mut record.earlier);
            own.enqueued_at = record.enqueued_at;
        }
        let own_keys = into.keys.get_or_insert_default();
        if collects {
            own_keys.collected_bytes +=
                record.body.stored().len() + keys.as_ref().map_or(0, |keys| keys.collected_bytes);
            let mut calls = record.earlier.map_or_else(Vec::new, |calls| calls.0);
            calls.push(record.body);
            calls.extend(own.earlier.take().into_iter().flat_map(|calls| calls.0));
            own_keys.sealed =
                calls.len() + 1 >= MOST_CALLS || own_keys.collected_bytes >= MOST_COLLECTED_BYTES;
            (own.earlier, own.attempts) =
                (Some(Box::new(Calls(calls))), own.attempts.max(record.attempts));
        }
        for key in keys.into_iter().flat_map(|keys| keys.idempotency) {
            if let Some(first) = self.idempotency.get(&key) {
                *first = own.id;
            }
            own_keys.idempotency.push(key);
        }
    }

    /// A new call puts off a debounce, and takes the place of a retry. Returns the new time.
    fn retime(&mut self, into: &mut Job, job: &Job) -> Option<Timestamp> {
        let (window, keys) = (job.window()?, into.keys.get_or_insert_default());
        let is_retry = into.record.notes.take().is_some();
        if is_retry {
            keys.opened = self.now;
            into.record.attempts *= u32::from(window.collect);
        }
        (is_retry || window.kind == WindowKind::Debounce).then(|| {
            keys.flushed = false;
            self.window_due(job, Some(keys.opened))
        })
    }

    /// Puts a job that waits in a slot back, at a new time if it has one. A full collection takes
    /// no more calls, and runs as soon as it may.
    pub fn reschedule(&mut self, mut job: Job, due: Option<Timestamp>) {
        let sealed = job.keys.as_ref().is_some_and(|keys| keys.sealed);
        let due = if sealed { Some(self.now) } else { due };
        if let (Some(key), Some(slot)) = (job.slot(), job.sealed_slot())
            && !self.slots.contains_key(&slot)
        {
            self.close_slot(&job);
            self.collections.entry(key.clone()).or_default().push(job.record.id);
            self.slots.insert(slot, job.record.id);
        }
        match (due, job.place) {
            (Some(due), Place::Scheduled) => {
                self.queues[job.queue].scheduled.remove(&(job.record.due, job.record.id));
                job.record.due = due;
                if sealed { self.enter(job) } else { self.schedule(job) }
            }
            (Some(due), Place::Held(turn)) if due > self.now => {
                self.leave_line(&job, turn);
                self.release_gates(&mut job, 0);
                job.record.due = due;
                self.schedule(job);
            }
            (_, place) => self.put(job, place),
        }
    }
}
