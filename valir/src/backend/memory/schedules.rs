//! Schedules, and their ticks.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    time::Duration,
};

use async_trait::async_trait;

use super::{
    Memory,
    store::{Job, Place, Store},
};
use crate::{
    backend::{
        Topic,
        schedules::{PAGE, PLAN_STEP, Removal, Schedules, Which},
    },
    model::{
        Course, Definition, Error, JobId, Position, ScheduleState, Submission, Tick, Timestamp,
        micros,
    },
};

#[derive(Default)]
pub(super) struct Timetable {
    /// Each with what its ticks are copies of.
    all: BTreeMap<String, (ScheduleState, Submission)>,
    pub unplanned: BTreeSet<String>,
}

#[async_trait]
impl Schedules for Memory {
    async fn put_schedule(&self, schedule: Definition) -> Result<bool, Error> {
        self.call(|store| store.put_schedule(schedule)).await
    }

    async fn remove_schedule(&self, name: &str, _: Option<u64>) -> Result<Removal, Error> {
        // Every worker of this store is in this program, so what one declared stays declared.
        self.call(|store| match store.timetable.all.get(name) {
            Some((state, _)) if state.about.declared => Removal::Declared,
            _ => store.retract(name).map_or(Removal::Absent, |_| Removal::Removed),
        })
        .await
    }

    async fn schedules(&self, which: Which<'_>) -> Result<(Timestamp, Vec<ScheduleState>), Error> {
        self.call(|store| (store.now, store.timetable.read(which))).await
    }

    async fn unplanned(&self) -> Result<(Timestamp, Vec<Course>), Error> {
        self.call(|store| {
            let Timetable { all, unplanned } = &store.timetable;
            let found = unplanned.iter().take(PLAN_STEP).filter_map(|name| all.get(name));
            (store.now, found.map(|(state, _)| state.course.clone()).collect())
        })
        .await
    }

    async fn plan(&self, ticks: &[Tick]) -> Result<bool, Error> {
        self.call(|store| {
            for tick in ticks {
                store.plan(tick);
            }
            !store.timetable.unplanned.is_empty()
        })
        .await
    }
}

impl Timetable {
    fn read(&self, which: Which) -> Vec<ScheduleState> {
        let state = |(state, _): &(ScheduleState, _)| state.clone();
        match which {
            Which::Page(after) => {
                let names = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
                self.all.range::<str, _>(names).take(PAGE).map(|(_, it)| state(it)).collect()
            }
            Which::Declared => {
                self.all.values().filter(|(it, _)| it.about.declared).map(state).collect()
            }
        }
    }
}

impl Store {
    /// A run of this job has ended, `ran` after it started, or the job has. If it is its
    /// schedule's tick, the next is wanted.
    pub fn advance(&mut self, job: &Job, ran: Duration) {
        let Some(name) = job.keys.as_ref().and_then(|keys| keys.schedule.as_ref()) else { return };
        let version = self.tick();
        if let Some((state, _)) = self.timetable.all.get_mut(name)
            && let Some((_, at)) = state.tick.take_if(|(id, _)| *id == job.record.id)
        {
            pass(&mut state.course.position, at, self.now, ran);
            state.course.version = version;
            self.want_tick(name);
        }
    }

    fn put_schedule(&mut self, schedule: Definition) -> bool {
        let Definition { name, rhythm, missed, about, digest, job } = schedule;
        match self.timetable.all.get(&name) {
            Some((old, _)) if old.about.declared && !about.declared => return false,
            Some((old, _)) if old.digest == digest => return true,
            _ => {}
        }
        let old = self.retract(&name).map(|old| old.course).filter(|old| old.rhythm == rhythm);
        let position =
            old.map_or(Position { stored: self.now, ..Position::default() }, |it| it.position);
        self.want_tick(&name);
        let course = Course { name: name.clone(), version: self.tick(), rhythm, missed, position };
        let state = ScheduleState { course, about, digest, tick: None };
        self.timetable.all.insert(name, (state, job));
        true
    }

    /// Takes a schedule out of the store, with any tick that has not started.
    fn retract(&mut self, name: &str) -> Option<ScheduleState> {
        let (mut state, _) = self.timetable.all.remove(name)?;
        self.timetable.unplanned.remove(name);
        if let Some((id, at)) = state.tick {
            match self.jobs.get(&id).map(|job| job.place) {
                Some(Place::Running(_)) => {
                    pass(&mut state.course.position, at, self.now, Duration::ZERO);
                }
                _ => self.drop_waiting(id),
            }
        }
        Some(state)
    }

    fn want_tick(&mut self, name: &str) {
        self.timetable.unplanned.insert(name.into());
        self.hints.push(Topic::UNPLANNED);
    }

    fn plan(&mut self, tick: &Tick) {
        let found = self.timetable.all.get_mut(&tick.name);
        let Some((state, job)) =
            found.filter(|(state, _)| state.course.version == tick.version && state.tick.is_none())
        else {
            return;
        };
        let id = JobId::new();
        state.tick = Some((id, tick.at));
        let job = job.clone();
        self.timetable.unplanned.remove(&tick.name);
        let mut job = self.new_job(id, job);
        (job.record.enqueued_at, job.record.due) = (tick.at, tick.at);
        job.record.ties.get_or_insert_default().grace = tick.grace;
        self.enter(job);
    }
}

/// Notes that the tick of `at` is over. One that ends before its time does not count.
fn pass(position: &mut Position, at: Timestamp, now: Timestamp, ran: Duration) {
    if at <= now {
        let started = Timestamp(now.0.saturating_sub(micros(ran)));
        *position = Position { after: at, started, ended: now, ..*position };
    }
}
