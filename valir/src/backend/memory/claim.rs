//! Claiming, and the upkeep that comes with it.

use std::time::Duration;

use super::{
    queue::LineKind,
    store::{self, Place, Store},
};
use crate::{
    backend::{Claimed, Lease, LeaseId, Names, QueueWant, Renewal, Term, Want},
    model::{Record, Timestamp},
};

impl Store {
    pub fn claim(&mut self, want: &Want) -> Claimed {
        self.recover();
        self.return_spent();
        let queues: Vec<_> = self.wanted(want).collect();
        for &(queue, _) in &queues {
            self.promote(queue);
        }
        let is_open =
            |&(queue, _): &(usize, _)| !self.queues[queue].paused && self.queues[queue].ready > 0;
        let open: Vec<_> = queues.into_iter().filter(is_open).collect();

        let (mut claimed, mut room) = (Claimed { at: self.now, ..Claimed::default() }, want.room);
        for (served, &(queue, wanted)) in open.iter().enumerate() {
            let share = room.div_ceil(open.len() - served).min(wanted.room);
            let token = self.tick();
            let records = self.pop(queue, wanted, share, token, &mut claimed);
            if !records.is_empty() {
                room -= records.len();
                self.grant(queue, token, &records, want.term);
                let id = LeaseId { token, kept: want.term.is_kept(), queue: wanted.queue.clone() };
                claimed.leases.push(Lease { id, records });
            }
        }
        claimed.unplanned = !self.timetable.unplanned.is_empty();
        claimed.next_due = self.next_upkeep(want).map(|time| time.since(self.now));
        claimed
    }

    /// How long until a claim would find something new, if that is known.
    pub fn news_for(&self, want: &Want) -> Option<Duration> {
        let has_work = |(queue, wanted): (usize, &QueueWant)| {
            let queue = &self.queues[queue];
            !queue.paused
                && queue.ready > 0
                && queue.lines.keys().any(|line| accepts(wanted, &line.kind))
        };
        let time =
            if self.wanted(want).any(has_work) { Some(self.now) } else { self.next_upkeep(want) };
        // A name may have been parked since this worker last heard which are.
        let parked = self.wanted(want).any(|(queue, _)| self.queues[queue].parked > 0);
        time.map(|time| time.since(self.now))
            .into_iter()
            .chain(parked.then_some(Duration::from_secs(1)))
            .min()
    }

    pub fn renew(&mut self, leases: &[LeaseId], term: Term) -> Renewal {
        let mut renewal = Renewal::default();
        for &LeaseId { token, .. } in leases {
            let Some(lease) = self.leases.get_mut(&token) else {
                renewal.lost.push(token);
                continue;
            };
            renewal.cancelled.extend(lease.cancelled.iter().map(|id| (token, *id)));
            if let Some(deadline) = &mut lease.deadline {
                self.deadlines.remove(&(*deadline, token));
                *deadline = self.now + term.duration();
                self.deadlines.insert((*deadline, token));
                self.wake = true;
            }
        }
        renewal
    }

    fn wanted<'a>(&self, want: &'a Want) -> impl Iterator<Item = (usize, &'a QueueWant)> {
        want.queues.iter().filter_map(|wanted| Some((self.find_queue(&wanted.queue)?, wanted)))
    }

    fn next_upkeep(&self, want: &Want) -> Option<Timestamp> {
        let due = self.wanted(want).filter_map(|(queue, _)| self.queues[queue].next_due());
        let others = self.deadlines.first().into_iter().chain(self.spent.keys().next());
        due.chain(others.map(|(time, _)| *time)).min()
    }

    fn promote(&mut self, queue: usize) {
        while self.queues[queue].next_due().is_some_and(|due| due <= self.now) {
            let first = self.queues[queue].scheduled.pop_first();
            if let Some(job) = first.and_then(|(_, id)| self.jobs.remove(&id)) {
                self.pass(job);
            }
        }
    }

    fn pop(
        &mut self,
        queue: usize,
        wanted: &QueueWant,
        share: usize,
        token: u64,
        claimed: &mut Claimed,
    ) -> Vec<Record> {
        let Self { queues, jobs, slots, .. } = self;
        let queue = &mut queues[queue];
        let mut records = Vec::with_capacity(share.min(queue.ready.try_into().unwrap_or(0)));
        queue.lines.retain(|line, ids| {
            if !accepts(wanted, &line.kind) {
                if let LineKind::Parked(name) = &line.kind {
                    claimed.parked.push((wanted.queue.clone(), name.clone()));
                }
                return true;
            }
            while records.len() < share
                && let Some(id) = ids.pop_front()
            {
                let Some(job) = jobs.get_mut(&id) else { continue };
                queue.parked -= u64::from(job.place == Place::Parked);
                job.place = Place::Running(token);
                if let Some(slot) = job.slot().filter(|slot| slots.get(*slot) == Some(&id)) {
                    slots.remove(slot);
                }
                records.push(job.record.clone());
            }
            claimed.more |= !ids.is_empty();
            !ids.is_empty()
        });
        queue.ready -= records.len() as u64;
        records
    }

    fn grant(&mut self, queue: usize, token: u64, records: &[Record], term: Term) {
        let deadline = (!term.is_kept()).then(|| self.now + term.duration());
        self.deadlines.extend(deadline.map(|deadline| (deadline, token)));
        self.wake |= deadline.is_some();
        let ids = records.iter().map(|record| record.id).collect();
        self.leases.insert(
            token,
            store::Lease { ids, left: records.len(), deadline, cancelled: Vec::new() },
        );
        self.queues[queue].running += records.len() as u64;
        self.made_room();
    }
}

fn accepts(wanted: &QueueWant, kind: &LineKind) -> bool {
    match (kind, &wanted.parked) {
        (LineKind::Parked(name), Names::Only(names)) => names.contains(name),
        _ => true,
    }
}
