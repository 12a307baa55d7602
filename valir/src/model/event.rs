//! Events, and the subscriptions that they are delivered to.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{Error, HandlerLimit, JobId, Keys, Limit, OnError, Payload, Record, Retry, Window};

/// A type that can be published. [`#[event]`](macro@crate::event) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "put `#[event]` on `{Self}`"
)]
pub trait Event: Payload {
    #[doc(hidden)]
    const SPEC: &'static EventSpec;

    /// Gives the event's key to [`Keys::event`].
    #[doc(hidden)]
    fn key(&self, _keys: &mut Keys) -> Result<(), Error> {
        Ok(())
    }
}

/// The options of an event type.
#[derive(Debug)]
#[doc(hidden)]
pub struct EventSpec {
    pub topic: &'static str,
    pub keyed: bool,
}

/// What one `#[event_handler]` says about its subscription.
#[derive(Debug)]
#[doc(hidden)]
pub struct SubscriptionSpec {
    pub name: &'static str,
    /// Whether it was named, so that other handlers may be part of it.
    pub shared: bool,
    pub aliases: &'static [&'static str],
    pub retry: Retry,
    pub timeout: Option<Duration>,
    pub on_error: Option<OnError>,
    /// With the name of the line, if it has one.
    pub serial: Option<Option<&'static str>>,
    pub window: Option<Window>,
    pub concurrency: Option<HandlerLimit>,
    pub rate: Option<HandlerLimit>,
    pub expires: Option<Duration>,
    pub broadcast: bool,
}

/// A subscription as it is stored: all that a publisher needs, which may not link its handlers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subscription {
    pub name: String,
    pub aliases: Vec<String>,
    pub serial: Option<Line>,
    pub window: Option<Window>,
    /// A `concurrency` before a `rate`.
    pub limits: Vec<Limit>,
    pub broadcast: bool,
}

/// Which line a serial job waits in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Line {
    Own,
    Named(String),
}

impl From<Option<&str>> for Line {
    fn from(name: Option<&str>) -> Self {
        name.map_or(Self::Own, |name| Self::Named(name.into()))
    }
}

impl Subscription {
    pub fn is_keyed(&self) -> bool {
        self.serial.is_some() || self.window.is_some() || !self.limits.is_empty()
    }

    /// Whether the two are one subscription, before and after a rename.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name
            || self.aliases.contains(&other.name)
            || other.aliases.contains(&self.name)
    }
}

/// A delivery is a job in its subscription's queue. This is the name of both.
pub(crate) fn delivery_name(topic: &str, subscription: &str) -> String {
    format!("{}@{topic}", subscription.replace('%', "%25").replace('@', "%40"))
}

/// The topic and the subscription of a [`delivery_name`].
#[cfg(feature = "otel")]
pub(super) fn split_delivery_name(name: &str) -> Option<(&str, String)> {
    let (subscription, topic) = name.split_once('@')?;
    Some((topic, subscription.replace("%40", "@").replace("%25", "%")))
}

/// Names one published event. Every subscription sees the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId(pub(crate) JobId);

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The answer to a publish.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The event's id.
    pub id: EventId,
    /// How many subscriptions it was stored for. Broadcast handlers are not counted.
    pub subscriptions: usize,
}

/// An event without its type.
#[derive(Clone)]
#[non_exhaustive]
pub struct EventEnvelope {
    /// The event's id, which is the same if it is delivered again.
    pub id: EventId,
    /// Its topic.
    pub topic: String,
    /// The encoded event.
    pub payload: Vec<u8>,
    /// When it was published, on the server's clock.
    pub published_at: SystemTime,
}

impl EventEnvelope {
    pub(crate) fn new(topic: &str, record: &Record) -> Self {
        Self {
            id: EventId(record.body.head().event.map_or(record.id, JobId::from_bytes)),
            topic: topic.into(),
            payload: record.body.payload().into(),
            published_at: record.enqueued_at.into(),
        }
    }
}

/// Leaves out the payload, which does not belong in logs.
impl fmt::Debug for EventEnvelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventEnvelope")
            .field("id", &self.id)
            .field("topic", &self.topic)
            .finish_non_exhaustive()
    }
}
