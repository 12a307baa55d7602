//! What a store must do for schedules.
//!
//! A schedule has one tick, which is an ordinary job. When that job's first run ends, or the job
//! does, the schedule is unplanned until some client says when the next tick is.

use async_trait::async_trait;

use crate::model::{Course, Definition, Error, ScheduleState, Tick, Timestamp};

/// The most schedules or groups on a page.
pub(super) const PAGE: usize = 100;
/// The most schedules that are planned in one step.
pub(super) const PLAN_STEP: usize = 128;

#[async_trait]
pub(crate) trait Schedules {
    /// Stores a schedule, or replaces the one of that name and its waiting tick. With the same
    /// rhythm it keeps its position. False if code declares the name and `schedule` is not declared.
    async fn put_schedule(&self, schedule: Definition) -> Result<bool, Error>;

    /// Removes a schedule and its waiting tick. A declared one needs the version of the roster
    /// in which no worker declares it, and that must still be the store's.
    async fn remove_schedule(&self, name: &str, roster: Option<u64>) -> Result<Removal, Error>;

    /// Also returns the store's time.
    async fn schedules(&self, which: Which<'_>) -> Result<(Timestamp, Vec<ScheduleState>), Error>;

    /// The store's time, and any [`PLAN_STEP`] of the schedules that lack a tick.
    async fn unplanned(&self) -> Result<(Timestamp, Vec<Course>), Error>;

    /// Stores each tick whose schedule still lacks one, at that version. No two are of one schedule. Returns
    /// whether any is left unplanned.
    async fn plan(&self, ticks: &[Tick]) -> Result<bool, Error>;
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Which<'a> {
    /// The first [`PAGE`] whose names come after this one.
    Page(Option<&'a str>),
    Declared,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Removal {
    Removed,
    Absent,
    /// It stays, since code declares it.
    Declared,
}
