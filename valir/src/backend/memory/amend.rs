//! What a client does to jobs and queues from outside: look, cancel, retry, pause, purge.

use super::store::{Job, Place, Store};
use crate::{
    backend::{Amendment, DEAD_PAGE, Ending, Flow, Found, Topic},
    model::{JobId, JobStatus, QueueStats, Record},
};

impl Store {
    pub fn amend(&mut self, id: JobId, amendment: Amendment) -> bool {
        let Some(place) = self.jobs.get(&id).map(|job| job.place) else { return false };
        match (amendment, place) {
            (Amendment::Retry, Place::Dead(_) | Place::Scheduled) => {
                let Some(mut job) = self.withdraw(id) else { return false };
                if place != Place::Scheduled {
                    (job.record.attempts, job.record.crashes.suspicion) = (0, 0);
                }
                job.record.due = self.now;
                self.enter(job);
            }
            (Amendment::Retry, _) | (Amendment::Cancel, Place::Dead(_)) => return false,
            (_, Place::Running(token)) => {
                if let Some(lease) =
                    self.leases.get_mut(&token).filter(|lease| !lease.cancelled.contains(&id))
                {
                    lease.cancelled.push(id);
                }
                self.hints.push(Topic::CANCEL);
            }
            _ => self.drop_waiting(id),
        }
        true
    }

    pub fn purge(&mut self, queue: &str) -> u64 {
        let Some(queue) = self.find_queue(queue) else { return 0 };
        let queue = &mut self.queues[queue];
        let purged = queue.waiting();
        // Held jobs go first, or cancelling the others would admit them.
        let scheduled = queue.scheduled.iter().map(|(_, id)| *id);
        let ready = std::mem::take(&mut queue.lines).into_values().flatten();
        let ids: Vec<_> = queue.held.iter().copied().chain(scheduled).chain(ready).collect();
        for id in ids {
            self.drop_waiting(id);
        }
        purged
    }

    pub fn set_flow(&mut self, queue: &str, flow: Flow) {
        let queue = self.open_queue(queue);
        self.queues[queue].paused = flow == Flow::Paused;
        self.wake = true;
    }

    pub fn look_up(&self, id: JobId) -> Option<Found> {
        let job = self.jobs.get(&id)?;
        let status = match job.place {
            Place::Scheduled if job.record.due > self.now => JobStatus::Scheduled,
            Place::Scheduled | Place::Ready => JobStatus::Ready,
            Place::Parked => JobStatus::Unhandled,
            Place::Held(_) => JobStatus::Held,
            Place::Running(_) => JobStatus::Running,
            Place::Dead(_) => JobStatus::Dead,
        };
        Some(Found {
            record: job.record.clone(),
            queue: self.queues[job.queue].name.clone(),
            status,
        })
    }

    pub fn ending(&mut self, id: JobId) -> Ending {
        match self.jobs.get(&id).map(|job| job.place) {
            Some(Place::Dead(_)) => Ending::Dead,
            Some(_) => {
                self.awaited.insert(id);
                Ending::NotYet
            }
            None => self.results.get(&id).map_or(Ending::Unknown, |ending| ending.clone()),
        }
    }

    pub fn stats(&self, queue: &str) -> QueueStats {
        let Some(queue) = self.find_queue(queue) else { return QueueStats::default() };
        let queue = &self.queues[queue];
        let due = queue.scheduled.iter().take_while(|(due, _)| *due <= self.now).count();
        QueueStats {
            ready: queue.ready + due as u64,
            unhandled: queue.parked,
            scheduled: (queue.scheduled.len() - due) as u64,
            held: queue.held.len() as u64,
            running: queue.running,
            dead: queue.dead.len() as u64,
            expired: queue.expired,
            paused: queue.paused,
        }
    }

    pub fn dead(&self, queue: &str, cursor: Option<u64>) -> (Vec<Record>, Option<u64>) {
        let Some(queue) = self.find_queue(queue) else { return (Vec::new(), None) };
        let mut older = self.queues[queue].dead.range(..cursor.unwrap_or(u64::MAX)).rev();
        let page: Vec<_> = older.by_ref().take(DEAD_PAGE).collect();
        let next = older.next().and(page.last()).map(|(number, _)| **number);
        (
            page.into_iter()
                .filter_map(|(_, id)| Some(self.jobs.get(id)?.record.clone()))
                .collect(),
            next,
        )
    }

    pub fn drop_waiting(&mut self, id: JobId) {
        if let Some(job) = self.withdraw(id) {
            self.cancel(job);
            self.made_room();
        }
    }

    /// Takes a job that is not running out of wherever it waits.
    fn withdraw(&mut self, id: JobId) -> Option<Job> {
        let job = self.jobs.remove(&id)?;
        let queue = &mut self.queues[job.queue];
        match job.place {
            Place::Ready | Place::Parked => {
                queue.ready -= 1;
                queue.parked -= u64::from(job.place == Place::Parked);
                if queue.ready == 0 {
                    queue.lines.clear();
                }
            }
            Place::Scheduled => drop(queue.scheduled.remove(&(job.record.due, id))),
            Place::Dead(number) => {
                queue.dead.remove(&number);
                self.annals.unfile(&job, number);
            }
            Place::Held(turn) => self.leave_line(&job, turn),
            Place::Running(_) => {}
        }
        Some(job)
    }
}
