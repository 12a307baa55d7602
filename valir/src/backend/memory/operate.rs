//! Listing jobs, changing many at once, and history.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

use async_trait::async_trait;
use foldhash::HashMap;

use super::{
    Memory,
    queue::{Line, LineKind, Queue},
    store::{Job, Place, Store},
};
use crate::{
    backend::{
        Amendment, Steps,
        inspect::{
            First, Inspect, Listed, PREVIEW, Partitioned, Position, Scan, ServerFacts, Shelf,
            Stretch, Whereabouts,
        },
    },
    model::{Body, CauseId, Error, JobId, Span, Tally, Timestamp, micros},
};

/// What is kept for operators alone.
#[derive(Default)]
pub(super) struct Annals {
    causes: HashMap<CauseId, BTreeMap<u64, JobId>>,
    history: HashMap<Span, BTreeMap<u64, Tally>>,
    pub steps: Steps,
}

impl Annals {
    pub fn file(&mut self, letter: &Job, number: u64) {
        let letters = self.causes.entry(CauseId::of_letter(&letter.record)).or_default();
        letters.insert(number, letter.record.id);
    }

    pub fn unfile(&mut self, letter: &Job, number: u64) {
        let cause = CauseId::of_letter(&letter.record);
        let letters = self.causes.entry(cause).or_default();
        letters.remove(&number);
        if letters.is_empty() {
            self.causes.remove(&cause);
        }
    }
}

#[async_trait]
impl Partitioned for Memory {
    async fn partition_count(&self) -> Result<usize, Error> {
        Ok(1)
    }

    fn partition(&self, _: u8) -> &dyn Inspect {
        self
    }
}

#[async_trait]
impl Inspect for Memory {
    async fn queues(&self) -> Result<Vec<String>, Error> {
        let is_used = |queue: &&Queue| {
            queue.paused || queue.waiting() + queue.running > 0 || !queue.dead.is_empty()
        };
        self.call(|store| {
            store.queues.iter().filter(is_used).map(|it| it.name.to_string()).collect()
        })
        .await
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Stretch, Error> {
        self.call(|store| store.scan(&scan)).await
    }

    async fn count_pending(&self) -> Result<u64, Error> {
        self.call(|store| store.pending().count() as u64).await
    }

    async fn count_cause(&self, cause: CauseId) -> Result<u64, Error> {
        self.call(|store| store.annals.causes.get(&cause).map_or(0, |it| it.len() as u64)).await
    }

    async fn causes(&self, most: usize) -> Result<Vec<(CauseId, u64)>, Error> {
        let count = |store: &mut Store| {
            store.annals.causes.iter().map(|(id, letters)| (*id, letters.len() as u64)).collect()
        };
        let mut causes: Vec<_> = self.call(count).await?;
        causes.sort_unstable_by_key(|(id, count)| Reverse((*count, *id)));
        causes.truncate(most);
        Ok(causes)
    }

    async fn whereabouts(&self, id: JobId) -> Result<Whereabouts, Error> {
        self.call(|store| store.jobs.get(&id).map(|job| store.whereabouts(job)).unwrap_or_default())
            .await
    }

    async fn declared_steps(&self) -> Result<Steps, Error> {
        self.call(|store| store.annals.steps.clone()).await
    }

    async fn server(&self) -> Result<Option<ServerFacts>, Error> {
        Ok(None)
    }

    async fn amend_all(&self, ids: &[JobId], amendment: Amendment) -> Result<u64, Error> {
        self.call(|store| ids.iter().map(|id| u64::from(store.amend(*id, amendment))).sum()).await
    }

    async fn record_history(&self, tally: &Tally) -> Result<(), Error> {
        self.call(|store| {
            for span in Span::ALL {
                let step = store.now.0 / micros(span.step());
                let steps = store.annals.history.entry(span).or_default();
                steps.entry(step).or_default().add(tally);
                steps.retain(|number, _| number + span.steps() > step);
            }
        })
        .await
    }

    async fn history(&self, span: Span) -> Result<(Timestamp, Vec<(u64, Tally)>), Error> {
        self.call(|store| {
            (store.now, store.annals.history.get(&span).cloned().into_iter().flatten().collect())
        })
        .await
    }
}

/// Ids in the order of their shelf, each with the position after it.
type Ids<'a> = Box<dyn Iterator<Item = (JobId, Position)> + 'a>;

impl Store {
    fn scan(&self, scan: &Scan) -> Stretch {
        let Some(ids) = self.shelf(scan) else { return Stretch::default() };
        let mut found: Vec<_> = ids.take(scan.jobs).collect();
        let jobs = found.iter().filter_map(|(id, _)| self.listed(*id)).collect();
        let is_full = found.len() == scan.jobs;
        Stretch { jobs, next: found.pop().filter(|_| is_full).map(|(_, position)| position) }
    }

    fn shelf(&self, scan: &Scan) -> Option<Ids<'_>> {
        let queue = || self.find_queue(scan.queue).map(|number| &self.queues[number]);
        let after = last_read(scan.from).map_or(Unbounded, Excluded);
        let by_id = |id: &JobId| (*id, position(*id, 0, 0));
        let sorted = |mut ids: Vec<JobId>| -> Ids {
            ids.retain(|id| Some(*id) > last_read(scan.from));
            ids.sort_unstable();
            Box::new(ids.into_iter().map(move |id| by_id(&id)))
        };
        Some(match scan.shelf {
            Shelf::Lines | Shelf::Parked => lines(queue()?, scan),
            Shelf::Due | Shelf::Scheduled => self.timed(queue()?, scan),
            Shelf::Dead => letters(&queue()?.dead, scan),
            Shelf::Cause(cause) => letters(self.annals.causes.get(&cause)?, scan),
            Shelf::Held => Box::new(queue()?.held.range((after, Unbounded)).map(by_id)),
            Shelf::Pending => sorted(self.pending().collect()),
            Shelf::Running => {
                let (queue, mut ids) = (self.find_queue(scan.queue)?, Vec::new());
                for (token, lease) in &self.leases {
                    let runs =
                        |job: &Job| job.queue == queue && job.place == Place::Running(*token);
                    ids.extend(lease.ids.iter().filter(|id| self.jobs.get(id).is_some_and(runs)));
                }
                sorted(ids)
            }
        })
    }

    fn timed<'a>(&self, queue: &'a Queue, scan: &Scan) -> Ids<'a> {
        let (after, last) = match (last_read(scan.from), scan.shelf) {
            (Some(id), _) => (Excluded((Timestamp(scan.from.number), id)), scan.from.last),
            (None, Shelf::Due) => (Unbounded, self.now.0),
            (None, _) => (
                Excluded((self.now, JobId::from_bytes([u8::MAX; 16]))),
                queue.scheduled.last().map_or(0, |(due, _)| due.0),
            ),
        };
        let jobs = queue.scheduled.range((after, Unbounded));
        let jobs = jobs.take_while(move |(due, _)| due.0 <= last);
        Box::new(jobs.map(move |(due, id)| (*id, position(*id, due.0, last))))
    }

    fn pending(&self) -> impl Iterator<Item = JobId> {
        let has_window = |id: &JobId| self.jobs.get(id).is_some_and(|job| job.window().is_some());
        self.slots.values().copied().filter(has_window)
    }

    fn listed(&self, id: JobId) -> Option<Listed> {
        let (job, found) = (self.jobs.get(&id)?, self.look_up(id)?);
        let held_behind = job.next_gate().filter(|_| matches!(job.place, Place::Held(_)));
        let stored = job.record.body.stored();
        let cut = stored.len().saturating_sub(PREVIEW);
        let mut record = found.record;
        if cut > 0 {
            record.body = Body::from_stored(stored[..PREVIEW].to_vec().into());
        }
        Some(Listed {
            record,
            queue: found.queue,
            status: found.status,
            mark: mark(job),
            key: held_behind.map(|gate| &gate.key).or(job.window().and(job.slot())).cloned(),
            cut,
        })
    }

    fn whereabouts(&self, job: &Job) -> Whereabouts {
        let held = || {
            let (Place::Held(turn), Some(gate)) = (job.place, job.next_gate()) else { return None };
            Some(self.gates.get(&gate.key)?.seen_from(&gate.key, turn))
        };
        Whereabouts { mark: mark(job), window: job.window().and(job.slot()).cloned(), held: held() }
    }
}

fn mark(job: &Job) -> u64 {
    if let Place::Dead(mark) | Place::Running(mark) = job.place { mark } else { 0 }
}

fn position(id: JobId, number: u64, last: u64) -> Position {
    Position { line: String::new(), number, entry: id.as_bytes().into(), last }
}

fn last_read(position: &Position) -> Option<JobId> {
    position.entry[..].try_into().ok().map(JobId::from_bytes)
}

fn letters<'a>(letters: &'a BTreeMap<u64, JobId>, scan: &Scan) -> Ids<'a> {
    let bound = last_read(scan.from).map_or(Unbounded, |_| Excluded(scan.from.number));
    let newest = letters.last_key_value().map_or(0, |(number, _)| *number);
    let last = if bound == Unbounded { newest } else { scan.from.last };
    let placed = move |(number, id): (&u64, &JobId)| (*id, position(*id, *number, last));
    match scan.first {
        First::Newest => Box::new(letters.range((Unbounded, bound)).rev().map(placed)),
        First::Oldest => {
            let rest = letters.range((bound, Unbounded));
            Box::new(rest.take_while(move |(number, _)| **number <= last).map(placed))
        }
    }
}

/// A position has the line's priority in `last`, and the name that it is parked under in `line`.
fn lines<'a>(queue: &'a Queue, scan: &Scan) -> Ids<'a> {
    let (from, anchor, shelf) = (scan.from, last_read(scan.from), scan.shelf);
    let resumed = anchor.map(|_| Line {
        priority: Reverse(from.last.to_le_bytes()[0].cast_signed()),
        kind: if from.line.is_empty() {
            LineKind::Ordinary
        } else {
            LineKind::Parked(from.line.clone())
        },
    });
    let expected = usize::try_from(from.number).unwrap_or(0);
    let lines = queue.lines.iter().filter_map(move |(line, ids)| {
        let name = match &line.kind {
            _ if Some(line) < resumed.as_ref() => return None,
            LineKind::Parked(name) => name.as_str(),
            LineKind::Ordinary if shelf == Shelf::Parked => return None,
            LineKind::Ordinary => "",
        };
        // Workers take from the front, so the id that was read last may have moved, or be gone.
        let found = match anchor.filter(|_| Some(line) == resumed.as_ref()) {
            Some(anchor) if ids.get(expected) == Some(&anchor) => Some(expected),
            Some(anchor) => ids.iter().position(|id| *id == anchor),
            None => None,
        };
        let priority = line.priority.0.cast_unsigned().into();
        let rest = ids.iter().enumerate().skip(found.map_or(0, |index| index + 1));
        Some(rest.map(move |(index, id)| {
            (*id, Position { line: name.into(), ..position(*id, index as u64, priority) })
        }))
    });
    Box::new(lines.flatten())
}
