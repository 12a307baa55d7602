//! `concurrency` and `rate`: how many jobs may run, or start, across all workers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ContextSpec, Error};

/// What `concurrency(…)` or `rate(…)` says, apart from its size and its key.
#[derive(Debug, Clone, Copy)]
#[doc(hidden)]
pub struct LimitSpec {
    /// A rate has one.
    pub window: Option<Duration>,
    /// Limits of one kind and name share their permits.
    pub name: Option<&'static str>,
    pub per: Option<&'static ContextSpec>,
}

/// The limit of an event handler, which has no payload to compute a size or a key from.
#[derive(Debug)]
#[doc(hidden)]
pub struct HandlerLimit {
    pub spec: LimitSpec,
    pub size: fn() -> Option<u32>,
    /// Whether each of the event's keys has a limit of its own.
    pub keyed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub size: u32,
    pub window: Option<Duration>,
    pub name: Option<String>,
    /// The context for each value of which there is a limit.
    pub per: Option<String>,
    pub keyed: bool,
}

impl Limit {
    /// `size` is `None` if the user's number is no `u32`.
    pub fn new(job: &str, spec: LimitSpec, size: Option<u32>, keyed: bool) -> Result<Self, Error> {
        let limit = Self {
            size: size.unwrap_or(0),
            window: spec.window,
            name: spec.name.map(Into::into),
            per: spec.per.map(|context| context.name.into()),
            keyed,
        };
        if limit.size == 0 {
            let (kind, most) = (limit.kind(), u32::MAX);
            return Err(Error::Invalid(format!(
                "the `{kind}` of {job:?} must be from 1 to {most}"
            )));
        }
        Ok(limit)
    }

    pub fn kind(&self) -> &'static str {
        if self.window.is_some() { "rate" } else { "concurrency" }
    }
}
