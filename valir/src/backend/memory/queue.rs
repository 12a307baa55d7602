//! One queue's jobs, by state.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use crate::model::{JobId, Timestamp};

/// Lines sort in the order in which claims read them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Line {
    pub priority: Reverse<i8>,
    pub kind: LineKind,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LineKind {
    Parked(String),
    Ordinary,
}

#[derive(Default)]
pub(super) struct Queue {
    pub name: Arc<str>,
    /// A cancelled job leaves its id behind, which the counts leave out.
    pub lines: BTreeMap<Line, VecDeque<JobId>>,
    pub ready: u64,
    pub parked: u64,
    pub scheduled: BTreeSet<(Timestamp, JobId)>,
    pub held: BTreeSet<JobId>,
    pub running: u64,
    pub dead: BTreeMap<u64, JobId>,
    pub expired: u64,
    pub paused: bool,
}

impl Queue {
    /// The line that one more job is about to join.
    pub fn line(&mut self, priority: i8, kind: LineKind) -> &mut VecDeque<JobId> {
        self.ready += 1;
        self.parked += u64::from(kind != LineKind::Ordinary);
        self.lines.entry(Line { priority: Reverse(priority), kind }).or_default()
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.scheduled.first().map(|(due, _)| *due)
    }

    pub fn waiting(&self) -> u64 {
        self.ready + (self.scheduled.len() + self.held.len()) as u64
    }
}
