//! Groups of jobs.

use std::{fmt, str::FromStr, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::{Error, JobId};

/// Names one group. Like a [`JobId`], it prints, parses and serializes as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GroupId(pub(crate) JobId);

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GroupId({self})")
    }
}

impl FromStr for GroupId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(Self).map_err(|_| {
            Error::Invalid(format!("{text:?} is not a group id, which has 32 hexadecimal digits"))
        })
    }
}

/// How far a group has come.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupProgress {
    /// The group's id.
    pub id: GroupId,
    /// Its label, if it was given one.
    pub name: Option<String>,
    /// When it was made, on the server's clock.
    pub created_at: SystemTime,
    /// Its members so far. Calls that merged into one job count once.
    pub total: u64,
    /// The members that succeeded.
    pub succeeded: u64,
    /// The members that became dead letters.
    pub failed: u64,
    /// The members that were cancelled, deleted or purged, or that expired.
    pub cancelled: u64,
    /// Whether the group itself was cancelled.
    pub is_cancelled: bool,
    /// Whether every member has ended, and so the callbacks have been enqueued.
    pub is_finished: bool,
}

impl GroupProgress {
    /// The members that have not ended.
    pub fn pending(&self) -> u64 {
        self.total.saturating_sub(self.succeeded + self.failed + self.cancelled)
    }

    /// Whether it has finished in the way that `on_success` waits for.
    pub fn is_success(&self) -> bool {
        self.is_finished && !self.is_cancelled && self.succeeded == self.total
    }
}
