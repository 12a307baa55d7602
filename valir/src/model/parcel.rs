//! What an outbox row holds: a request that is complete, but not yet stored.

use serde::{Deserialize, Serialize};

use super::{Body, Error, Submission, Subscription, body, limits};

/// Stored in postcard. A change to it, or to a type inside it, raises [`Self::FORMAT`].
#[derive(Serialize, Deserialize)]
pub(crate) enum Parcel {
    Job(Submission),
    Event(EventParcel),
}

/// Its deliveries are made when it is relayed, since a writer cannot ask who subscribes.
#[derive(Serialize, Deserialize)]
pub(crate) struct EventParcel {
    /// Named after the topic.
    pub body: Body,
    /// False if it came through the raw layer, so that nobody has computed its key.
    pub typed: bool,
    pub key: Option<String>,
    /// The subscriptions whose handlers the writer links, which publishing creates.
    pub linked: Vec<Subscription>,
}

impl Parcel {
    pub const FORMAT: i64 = 1;

    /// A committed job cannot be refused, so no `max_len` applies to it.
    pub fn job(job: Submission) -> Self {
        Self::Job(Submission { max_len: None, ..job })
    }

    pub fn stored(&self) -> Vec<u8> {
        body::append(self, Vec::new())
    }

    /// Accepts only what a store would, since one row must not fail the others' call.
    pub fn from_stored(stored: &[u8]) -> Result<Self, Error> {
        match postcard::take_from_bytes(stored) {
            Ok((parcel, [])) if Self::is_sound(&parcel) => Ok(parcel),
            _ => Err(Error::Decode { what: "the row".into(), cause: "it is damaged".into() }),
        }
    }

    fn is_sound(&self) -> bool {
        let is_name = |name: &str| (1..=limits::NAME).contains(&name.len());
        match self {
            Self::Job(job) => {
                is_name(&job.queue)
                    && is_name(job.body.name())
                    && (job.max_len, job.topics_version) == (None, None)
            }
            Self::Event(event) => is_name(event.body.name()),
        }
    }
}
