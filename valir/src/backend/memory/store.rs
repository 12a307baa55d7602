//! The state of a memory backend, and how jobs enter and leave it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use foldhash::{HashMap, HashSet};

use super::{
    expiring::Expiring,
    gates::{GateState, Turn},
    groups::Roll,
    operate::Annals,
    queue::{LineKind, Queue},
    schedules::Timetable,
};
use crate::{
    backend::{Ending, Topic},
    model::{
        Admission, Due, Gate, GroupId, JobId, Key, Record, Rules, Submission, Subscription,
        Timestamp, Window,
    },
};

pub(super) struct Store {
    pub now: Timestamp,
    tick: u64,
    pub keep_results: Duration,
    /// A tree, since ids mostly come and go in order, which keeps it in the cache.
    pub jobs: BTreeMap<JobId, Job>,
    pub queues: Vec<Queue>,
    queue_numbers: HashMap<String, usize>,
    pub leases: HashMap<u64, Lease>,
    /// Of raw claims alone: a worker cannot die and leave this store behind.
    pub deadlines: BTreeSet<(Timestamp, u64)>,
    pub gates: HashMap<Key, GateState>,
    /// The rate permits that are on their way back, by time.
    pub spent: BTreeMap<(Timestamp, u64), Key>,
    pub slots: HashMap<Key, JobId>,
    /// Each key's full collections that are still pending, oldest first.
    pub collections: HashMap<Key, Vec<JobId>>,
    pub idempotency: Expiring<Key, JobId>,
    /// The time before which a call is not a leading one, or a throttled run may not start.
    pub windows: Expiring<Key, Timestamp>,
    pub topics: HashMap<String, Vec<Subscription>>,
    pub topics_version: u64,
    pub timetable: Timetable,
    pub groups: Roll,
    pub results: Expiring<JobId, Ending>,
    /// Jobs whose end someone waits for. An untracked one leaves no result that would tell them.
    pub awaited: HashSet<JobId>,
    /// Whether this step gave idle workers something to look at.
    pub wake: bool,
    pub hints: Vec<Topic>,
    pub annals: Annals,
    /// Whether a producer waits for room.
    full: bool,
}

pub(super) struct Job {
    pub record: Record,
    pub queue: usize,
    pub place: Place,
    pub keys: Option<Box<JobKeys>>,
}

#[derive(Default)]
pub(super) struct JobKeys {
    /// Its own, and those of the calls that merged into it.
    pub idempotency: Vec<Key>,
    pub slot: Option<Key>,
    pub gates: Vec<Gate>,
    /// How many of the gates' permits it has.
    pub passed: usize,
    pub window: Option<Window>,
    /// When the first of the calls that it stands for came.
    pub opened: Timestamp,
    pub collected_bytes: usize,
    /// It has collected all that it may.
    pub sealed: bool,
    /// It runs without waiting for its throttle.
    pub flushed: bool,
    /// The name that it was set aside under. If it only goes back, it goes back to that line.
    pub parked_as: Option<String>,
    pub schedule: Option<String>,
    pub groups: Vec<GroupId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Ready,
    Parked,
    Scheduled,
    /// In the line of its next gate.
    Held(Turn),
    /// Under the lease with this token.
    Running(u64),
    /// In the dead letters, with this number.
    Dead(u64),
}

pub(super) struct Lease {
    /// As claimed. Those that have left it are no longer `Running` under its token.
    pub ids: Vec<JobId>,
    pub left: usize,
    pub deadline: Option<Timestamp>,
    pub cancelled: Vec<JobId>,
}

impl Store {
    pub fn new(keep_results: Duration) -> Self {
        Self {
            now: Timestamp::default(),
            tick: 0,
            keep_results,
            jobs: BTreeMap::new(),
            queues: Vec::new(),
            queue_numbers: HashMap::default(),
            leases: HashMap::default(),
            deadlines: BTreeSet::new(),
            gates: HashMap::default(),
            spent: BTreeMap::new(),
            slots: HashMap::default(),
            collections: HashMap::default(),
            idempotency: Expiring::new(),
            windows: Expiring::new(),
            topics: HashMap::default(),
            topics_version: 0,
            timetable: Timetable::default(),
            groups: Roll::new(),
            results: Expiring::new(),
            awaited: HashSet::default(),
            wake: false,
            hints: Vec::new(),
            annals: Annals::default(),
            full: false,
        }
    }

    pub fn advance_to(&mut self, now: Timestamp) {
        self.now = self.now.max(now);
        self.idempotency.expire(now);
        self.windows.expire(now);
        self.results.expire(now);
        self.groups.finished.expire(now);
    }

    /// A number greater than every earlier one.
    pub fn tick(&mut self) -> u64 {
        self.tick = self.now.0.max(self.tick + 1);
        self.tick
    }

    pub fn find_queue(&self, name: &str) -> Option<usize> {
        self.queue_numbers.get(name).copied()
    }

    pub fn open_queue(&mut self, name: &str) -> usize {
        self.find_queue(name).unwrap_or_else(|| {
            self.queue_numbers.insert(name.into(), self.queues.len());
            self.queues.push(Queue { name: name.into(), ..Queue::default() });
            self.queues.len() - 1
        })
    }

    pub fn submit(&mut self, submission: Submission) -> Admission {
        self.submit_as(JobId::new(), submission)
    }

    pub fn submit_as(&mut self, id: JobId, submission: Submission) -> Admission {
        let Submission { tracked, max_len, topics_version, .. } = submission;
        if topics_version.is_some_and(|version| version != self.topics_version) {
            return Admission::Outdated;
        }
        let once = submission.rules.as_ref().and_then(|rules| rules.idempotency.clone());
        let job = self.new_job(id, submission);
        if let Some(&mut first) = once.as_ref().and_then(|(key, _)| self.idempotency.get(key)) {
            if let Some(first) = self.jobs.get_mut(&first) {
                first.record.tracked |= tracked;
            }
            return Admission::Duplicate(first);
        }
        let merges = job.slot().is_some_and(|slot| self.slots.contains_key(slot));
        if !merges && max_len.is_some_and(|max_len| self.queues[job.queue].waiting() >= max_len) {
            self.full = true;
            return Admission::Full;
        }
        if let Some((key, window)) = once {
            self.idempotency.insert(key, id, self.now + window);
        }
        self.admit(job).map_or(Admission::Stored(id), Admission::Duplicate)
    }

    /// A job that is nowhere yet.
    pub fn new_job(&mut self, id: JobId, submission: Submission) -> Job {
        let Submission { queue, priority, due, tracked, untyped, rules, body, .. } = submission;
        let due = match due {
            Due::Now => self.now,
            Due::After(delay) => self.now + delay,
            Due::At(time) => time.max(self.now),
        };
        let record = Record {
            priority,
            tracked,
            untyped,
            simple: true,
            enqueued_at: self.now,
            due,
            body,
            ..Record::blank(id)
        };
        let mut job =
            Job { record, queue: self.open_queue(&queue), place: Place::Ready, keys: None };
        if let Some(rules) = rules {
            job.adopt(*rules);
        }
        job
    }

    /// Starts a job's wait: for its time, and then for its gates.
    pub fn enter(&mut self, job: Job) {
        if job.record.due > self.now { self.schedule(job) } else { self.pass(job) }
    }

    pub fn schedule(&mut self, job: Job) {
        let scheduled = &mut self.queues[job.queue].scheduled;
        self.wake |= scheduled.first().is_none_or(|(first, _)| job.record.due < *first);
        scheduled.insert((job.record.due, job.record.id));
        self.put(job, Place::Scheduled);
    }

    pub fn push_back(&mut self, job: Job, kind: LineKind) {
        let place = if kind == LineKind::Ordinary { Place::Ready } else { Place::Parked };
        self.queues[job.queue].line(job.record.priority, kind).push_back(job.record.id);
        self.wake = true;
        self.put(job, place);
    }

    pub fn put(&mut self, job: Job, place: Place) {
        self.jobs.insert(job.record.id, Job { place, ..job });
    }

    /// Ends a job that has been taken out of `jobs`.
    pub fn remove(&mut self, job: &mut Job) {
        self.tell_waiters(job.record.id);
        self.close_slot(job);
        self.release_gates(job, 0);
    }

    pub fn succeed(&mut self, mut job: Job) {
        self.remove(&mut job);
        self.report_end(&job, |group| &mut group.succeeded);
    }

    pub fn tell_waiters(&mut self, id: JobId) {
        if !self.awaited.is_empty() && self.awaited.remove(&id) {
            self.hints.push(Topic::end_of(id));
        }
    }

    pub fn cancel(&mut self, job: Job) {
        self.give_up(job, Ending::Cancelled);
    }

    /// Ends a job that has neither succeeded nor died.
    pub fn give_up(&mut self, mut job: Job, ending: Ending) {
        self.remove(&mut job);
        for key in job.keys.iter().flat_map(|keys| &keys.idempotency) {
            if self.idempotency.get(key).is_some_and(|id| *id == job.record.id) {
                self.idempotency.remove(key);
            }
        }
        if job.record.tracked {
            self.keep_result(job.record.id, ending);
        }
        self.report_end(&job, |group| &mut group.cancelled);
    }

    pub fn bury(&mut self, mut job: Job) {
        self.release_gates(&mut job, 0);
        job.keys.iter_mut().for_each(|keys| keys.parked_as = None);
        let number = self.tick();
        self.queues[job.queue].dead.insert(number, job.record.id);
        self.annals.file(&job, number);
        if job.record.tracked {
            self.hints.push(Topic::end_of(job.record.id));
        }
        self.report_end(&job, |group| &mut group.failed);
        self.put(job, Place::Dead(number));
    }

    /// Another job stands for this one from now on.
    pub fn forward(&mut self, id: JobId, tracked: bool, into: JobId) {
        if tracked {
            self.keep_result(id, Ending::Merged(into));
        }
    }

    pub fn keep_result(&mut self, id: JobId, ending: Ending) {
        self.results.insert(id, ending, self.now + self.keep_results);
        self.hints.push(Topic::end_of(id));
    }

    pub fn close_slot(&mut self, job: &Job) {
        if let Some(slot) = job.slot().filter(|slot| self.slots.get(*slot) == Some(&job.record.id))
        {
            self.slots.remove(slot);
        } else if let (Some(key), Some(slot)) = (job.slot(), job.sealed_slot()) {
            self.slots.remove(&slot);
            let others = self.collections.entry(key.clone()).or_default();
            others.retain(|id| *id != job.record.id);
            if others.is_empty() {
                self.collections.remove(key);
            }
        }
    }

    pub fn made_room(&mut self) {
        if std::mem::take(&mut self.full) {
            self.hints.push(Topic::ROOM);
        }
    }
}

impl Job {
    pub fn adopt(&mut self, rules: Rules) {
        let keys = self.keys.get_or_insert_default();
        keys.idempotency.extend(rules.idempotency.map(|(key, _)| key));
        (keys.slot, keys.window) = (keys.slot.take().or(rules.slot), keys.window.or(rules.window));
        keys.gates.extend(rules.gates);
        keys.schedule = rules.schedule;
        self.record.simple = keys.gates.is_empty() && keys.groups.is_empty();
        self.record.windowed = keys.window.is_some();
        if let Some(group) = rules.group {
            self.join(group);
        }
    }

    pub fn next_gate(&self) -> Option<&Gate> {
        self.keys.as_ref().and_then(|keys| keys.gates.get(keys.passed))
    }

    pub fn line_kind(&self) -> LineKind {
        self.keys
            .as_ref()
            .and_then(|keys| keys.parked_as.clone())
            .map_or(LineKind::Ordinary, LineKind::Parked)
    }

    pub fn window(&self) -> Option<Window> {
        self.keys.as_ref()?.window
    }

    /// Where a flush finds a full collection, and no call merges into it.
    pub fn sealed_slot(&self) -> Option<Key> {
        let keys = self.keys.as_ref().filter(|keys| keys.sealed)?;
        Some(format!("{}{}", keys.slot.as_ref()?, self.record.id))
    }

    pub fn slot(&self) -> Option<&Key> {
        self.keys.as_ref()?.slot.as_ref()
    }
}
