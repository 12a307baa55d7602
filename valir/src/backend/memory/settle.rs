//! Taking jobs out of their leases.

use std::{collections::btree_map::Entry, time::Duration};

use super::{
    queue::LineKind,
    store::{Job, Lease, Place, Store},
};
use crate::{
    backend::{Checkpoint, Disposal, Ending, LeaseId, Settlement},
    model::{Crashes, JobId},
};

impl Store {
    /// Returns the tokens of the leases that had been recovered.
    pub fn settle(&mut self, settlements: &[Settlement]) -> Vec<u64> {
        let (mut lost, mut returning) = (Vec::new(), Vec::new());
        for settlement in settlements {
            let token = settlement.lease.token;
            let Some(mut lease) = self.leases.remove(&token) else {
                lost.push(token);
                continue;
            };
            for (id, output) in &settlement.outputs {
                self.keep_result(*id, Ending::Succeeded(output.clone()));
            }
            for id in &settlement.done {
                self.leave(&mut lease, token, *id);
            }
            for parting in &settlement.others {
                let Some(mut job) = self.leave(&mut lease, token, parting.id) else { continue };
                if let Some(ran) = parting.ran() {
                    self.note_run(&mut job, ran);
                    self.advance(&job, ran);
                }
                match parting.disposal {
                    Disposal::Done { .. } => self.succeed(job),
                    _ if lease.cancelled.contains(&parting.id) => self.cancel(job),
                    _ => returning.extend(self.dispose(job, &parting.disposal)),
                }
            }
            if lease.left > 0 {
                self.leases.insert(token, lease);
            } else if let Some(deadline) = lease.deadline {
                self.deadlines.remove(&(deadline, token));
            }
        }
        self.push_front(returning);
        lost
    }

    pub fn recover(&mut self) {
        let mut returning = Vec::new();
        while let Some(&(_, token)) =
            self.deadlines.first().filter(|(deadline, _)| *deadline <= self.now)
        {
            self.deadlines.pop_first();
            let Some(mut lease) = self.leases.remove(&token) else { continue };
            for id in std::mem::take(&mut lease.ids) {
                let Some(mut job) = self.leave(&mut lease, token, id) else { continue };
                self.note_run(&mut job, Duration::ZERO);
                // Only raw claims expire here, and each of those runs alone.
                let Crashes { total, suspicion } = job.record.crashes;
                job.record.crashes =
                    Crashes { total: total.saturating_add(1), suspicion: suspicion + 1 };
                if lease.cancelled.contains(&id) {
                    self.cancel(job);
                } else if job.record.crashes.suspicion >= Crashes::GUILTY {
                    self.bury(job);
                } else {
                    returning.extend(self.go_back(job));
                }
            }
        }
        self.push_front(returning);
    }

    pub fn checkpoint(&mut self, lease: &LeaseId, id: JobId, what: Checkpoint) -> bool {
        let Some(mut job) = self.take_running(lease.token, id) else { return false };
        match what {
            Checkpoint::Notes(notes) => job.record.notes = Some(notes),
            Checkpoint::Started(at) => self.spend(&mut job, at.elapsed()),
            Checkpoint::Alone => {}
        }
        self.jobs.insert(id, job);
        true
    }

    fn take_running(&mut self, token: u64, id: JobId) -> Option<Job> {
        let Entry::Occupied(entry) = self.jobs.entry(id) else { return None };
        (entry.get().place == Place::Running(token)).then(|| entry.remove())
    }

    fn leave(&mut self, lease: &mut Lease, token: u64, id: JobId) -> Option<Job> {
        let job = self.take_running(token, id)?;
        lease.left -= 1;
        self.tell_waiters(id);
        self.queues[job.queue].running -= 1;
        Some(job)
    }

    /// Returns the job's id if it goes back to the front of its line.
    fn dispose(&mut self, mut job: Job, disposal: &Disposal) -> Option<JobId> {
        if let Disposal::Retry { attempts, notes, .. } | Disposal::Bury { attempts, notes } =
            disposal
        {
            (job.record.attempts, job.record.notes) = (*attempts, Some(notes.clone()));
            job.record.crashes.suspicion = 0;
        }
        if let Some(keys) =
            job.keys.as_mut().filter(|_| !matches!(disposal, Disposal::HandBack { .. }))
        {
            keys.parked_as = None;
        }
        match disposal {
            Disposal::Done { .. } => self.succeed(job),
            Disposal::Retry { delay, .. } => {
                job.record.due = self.now + *delay;
                // Its permit must not admit the newer call before the two have merged.
                let key = job.slot().filter(|_| job.window().is_some()).cloned();
                if key.is_some() {
                    self.release_gates(&mut job, 1);
                    job.keys.get_or_insert_default().passed = 0;
                } else {
                    self.release_for_retry(&mut job);
                }
                let retried = self.supersede(job);
                key.inspect(|key| self.release(key));
                self.enter(retried?);
            }
            Disposal::Bury { .. } => self.bury(job),
            Disposal::HandBack { notes } => {
                job.record.notes = notes.clone().or(job.record.notes);
                self.reopen_slot(&job);
                return self.go_back(job);
            }
            Disposal::Park { name } => {
                self.reopen_slot(&job);
                job.keys.get_or_insert_default().parked_as = Some(name.clone());
                self.push_back(job, LineKind::Parked(name.clone()));
            }
            Disposal::Adopt(rules) => {
                let (id, tracked, has_waited) =
                    (job.record.id, job.record.tracked, job.record.windowed);
                job.adopt((**rules).clone());
                job.record.untyped = false;
                if has_waited {
                    self.pass(job);
                } else {
                    self.admit(job).inspect(|into| self.forward(id, tracked, *into));
                }
            }
            Disposal::Expire { after } => {
                self.advance(&job, *after);
                self.queues[job.queue].expired += 1;
                self.give_up(job, Ending::Expired);
            }
        }
        None
    }

    /// A job that has done nothing yet takes merges again, unless a newer one does.
    fn reopen_slot(&mut self, job: &Job) {
        if job.window().is_none() && job.record.attempts == 0 && job.record.notes.is_none() {
            self.open_slot(job);
        }
    }

    /// Returns the job's id, unless its run spent a rate's permit and it waits for another.
    fn go_back(&mut self, mut job: Job) -> Option<JobId> {
        if job.next_gate().is_some() {
            job.keys.get_or_insert_default().parked_as = None;
            self.pass_first(job);
            return None;
        }
        let id = job.record.id;
        let place =
            if job.line_kind() == LineKind::Ordinary { Place::Ready } else { Place::Parked };
        self.put(job, place);
        Some(id)
    }

    /// They will run in the order given.
    fn push_front(&mut self, ids: Vec<JobId>) {
        for job in ids.into_iter().rev().filter_map(|id| self.jobs.get(&id)) {
            self.queues[job.queue]
                .line(job.record.priority, job.line_kind())
                .push_front(job.record.id);
            self.wake = true;
        }
    }
}
