//! A job on its way into a backend.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Body, JobId, Rules, Timestamp};

/// Every kind of request becomes one of these. Outbox rows hold it, so it is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub queue: Cow<'static, str>,
    pub priority: i8,
    pub due: Due,
    /// Whether the result is kept.
    pub tracked: bool,
    /// Whether it came through the raw layer, so that its type's gates are still to be applied.
    pub untyped: bool,
    /// Refuse it if its queue already has this many jobs waiting.
    pub max_len: Option<u64>,
    /// For an event's delivery: refuse it unless the topics are still at this version.
    pub topics_version: Option<u64>,
    pub rules: Option<Box<Rules>>,
    pub body: Body,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Due {
    #[default]
    Now,
    After(Duration),
    At(Timestamp),
}

/// What a backend did with a submission.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Stored(JobId),
    /// A key made it one with this earlier job.
    Duplicate(JobId),
    Full,
    /// Its topics version is not the store's.
    Outdated,
}

impl Submission {
    /// Whether nothing ties it to other jobs, so that any partition can hold it.
    pub fn can_roam(&self) -> bool {
        self.rules.is_none()
            && self.max_len.is_none()
            && self.topics_version.is_none()
            && !self.untyped
    }

    /// Whether storing it takes no decision: it goes straight to the back of its queue.
    pub fn is_plain(&self) -> bool {
        self.due == Due::Now && self.rules.is_none() && self.max_len.is_none()
    }
}
