//! Which jobs to list or change.

use std::{fmt, str::FromStr};

use super::Inspector;
use crate::{
    backend::inspect::{Listed, Shelf},
    model::{CauseId, Error},
};

/// A state to list jobs by. It prints and parses as its name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// Due, in the order in which they will be claimed. The unhandled ones are among them.
    Ready,
    /// Waiting for their time, soonest first.
    Scheduled,
    /// Waiting behind a key.
    Held,
    /// Claimed by a worker.
    Running,
    /// In the dead letters, newest first.
    Dead,
    /// Waiting for a worker that knows their name.
    Unhandled,
    /// Debounced and throttled calls that later calls still merge into.
    Pending,
}

impl State {
    /// Every state.
    pub const ALL: &[Self] = &[
        Self::Ready,
        Self::Scheduled,
        Self::Held,
        Self::Running,
        Self::Dead,
        Self::Unhandled,
        Self::Pending,
    ];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Scheduled => "scheduled",
            Self::Held => "held",
            Self::Running => "running",
            Self::Dead => "dead",
            Self::Unhandled => "unhandled",
            Self::Pending => "pending",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for State {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let state = Self::ALL.iter().find(|state| state.name().eq_ignore_ascii_case(text.trim()));
        state.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|state| state.name()).collect();
            Error::Invalid(format!("{text:?} is not a state; they are {}", names.join(", ")))
        })
    }
}

/// Chooses jobs. A job must meet every condition, and a new filter has none.
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    pub(super) state: Option<State>,
    pub(super) queue: Option<String>,
    pub(super) cause: Option<CauseId>,
    name: Option<String>,
    /// In ASCII lower case.
    text: Option<String>,
}

impl Filter {
    /// Every job.
    pub fn new() -> Self {
        Self::default()
    }

    /// In this state.
    pub fn state(self, state: State) -> Self {
        Self { state: Some(state), ..self }
    }

    /// In this queue.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self { queue: Some(queue.into()), ..self }
    }

    /// With this stored name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Dead letters of this [`Cause`](super::Cause).
    pub fn cause(self, cause: CauseId) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// With this text in its name, its last error, a context or its payload, in any ASCII case.
    /// Of a large payload, the first 8 KiB are searched.
    pub fn text(self, text: impl AsRef<str>) -> Self {
        let text = Some(text.as_ref().to_ascii_lowercase()).filter(|text| !text.is_empty());
        Self { text, ..self }
    }

    /// The longest shelves come last, so that a search meets the unusual jobs first.
    pub(super) fn shelves(&self) -> Vec<Shelf> {
        use Shelf::{Cause, Dead, Due, Held, Lines, Parked, Pending, Running, Scheduled};
        match (self.cause, self.state) {
            (Some(cause), None | Some(State::Dead)) => vec![Cause(cause)],
            (Some(_), _) => Vec::new(),
            (None, None) => vec![Running, Dead, Held, Scheduled, Due, Lines],
            (None, Some(State::Ready)) => vec![Lines, Due],
            (None, Some(State::Scheduled)) => vec![Scheduled],
            (None, Some(State::Held)) => vec![Held],
            (None, Some(State::Running)) => vec![Running],
            (None, Some(State::Dead)) => vec![Dead],
            (None, Some(State::Unhandled)) => vec![Parked],
            (None, Some(State::Pending)) => vec![Pending],
        }
    }

    /// Whether some of the jobs on its shelves may not match.
    pub(super) fn searches(&self) -> bool {
        let spans_queues = self.cause.is_some() || self.state == Some(State::Pending);
        self.name.is_some() || self.text.is_some() || (spans_queues && self.queue.is_some())
    }

    pub(super) fn matches(&self, job: &Listed, inspector: &Inspector) -> bool {
        self.queue.as_ref().is_none_or(|queue| **queue == *job.queue)
            && self.name.as_ref().is_none_or(|name| job.record.body.has_name(name))
            && self.text.as_ref().is_none_or(|text| mentions(job, text, inspector))
    }
}

fn mentions(job: &Listed, text: &str, inspector: &Inspector) -> bool {
    let has = |within: &str| within.to_ascii_lowercase().contains(text);
    let (body, notes) = (&job.record.body, job.record.notes.as_deref());
    let head = body.head();
    // JSON is shown as it is stored, and most jobs are ruled out without parsing it.
    let may_show = || {
        let is_as_stored = head.codec.is_empty() && inspector.hides.is_none();
        !is_as_stored || has(&String::from_utf8_lossy(body.payload()))
    };
    has(head.name)
        || notes.and_then(|notes| notes.failures.last()).is_some_and(|last| has(&last.error))
        || (may_show() && has(&inspector.payload(body, job.cut).text))
        || inspector.contexts(body).iter().any(|(_, context)| has(&context.text))
}

/// Leaves out the text, which may be from a payload.
impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("state", &self.state)
            .field("queue", &self.queue)
            .field("name", &self.name)
            .field("cause", &self.cause)
            .finish_non_exhaustive()
    }
}
