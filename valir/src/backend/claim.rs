//! Asking for jobs, and the leases that they come under.

use std::{sync::Arc, time::Duration};

use super::Leads;
use crate::model::{JobId, Record, Timestamp, trace};

/// How many bytes of jobs one claim takes. It stops after the job that passes this.
pub(super) const CLAIM_BYTES: usize = 2 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Want {
    /// The most jobs to take in all. Each queue that has work gets an even share.
    pub room: usize,
    /// How many of those will start within moments, so that it matters little whose they are.
    /// A backend may give one queue that many before the next gets any.
    pub run: usize,
    /// The first ones are served first when there is too little room to share.
    pub queues: Vec<QueueWant>,
    pub term: Term,
    /// Kept from one claim to the next.
    pub leads: Arc<Leads>,
}

#[derive(Debug, Clone)]
pub(crate) struct QueueWant {
    pub queue: Arc<str>,
    pub room: usize,
    /// Which of the jobs that other workers set aside to take as well.
    pub parked: Names,
}

#[derive(Debug, Clone)]
pub(crate) enum Names {
    All,
    Only(Vec<String>),
}

/// How long a lease lasts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    /// A worker renews it for as long as it lives, so after an outage it gets time to do so.
    Kept(Duration),
    /// A raw claim, which expires when its holder said.
    Fixed(Duration),
}

impl Term {
    pub fn duration(self) -> Duration {
        let (Self::Kept(duration) | Self::Fixed(duration)) = self;
        duration
    }

    pub fn is_kept(self) -> bool {
        matches!(self, Self::Kept(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct LeaseId {
    /// Unique: the partition in its top byte, and then the fencing token.
    pub token: u64,
    pub kept: bool,
    pub queue: Arc<str>,
}

impl LeaseId {
    pub fn token_in(partition: u8, fencing_token: u64) -> u64 {
        u64::from(partition) << 56 | fencing_token
    }

    pub fn partition(&self) -> u8 {
        self.token.to_be_bytes()[0]
    }

    /// Greater than that of every earlier lease in its partition.
    pub fn fencing_token(&self) -> u64 {
        Self::claimed_at(self.token).0
    }

    /// The store's time of the claim that brought a token.
    pub fn claimed_at(token: u64) -> Timestamp {
        Timestamp(token & (u64::MAX >> 8))
    }
}

/// The jobs that one claim took from one queue, in the order in which they should start.
#[derive(Debug)]
pub(crate) struct Lease {
    pub id: LeaseId,
    pub records: Vec<Record>,
}

#[derive(Debug, Default)]
pub(crate) struct Claimed {
    pub leases: Vec<Lease>,
    /// On the store's clock.
    pub at: Timestamp,
    /// Whether claiming again at once may find more.
    pub more: bool,
    /// How long until a job falls due or a lease expires.
    pub next_due: Option<Duration>,
    /// Names that are set aside and were not asked for, each with its queue.
    pub parked: Vec<(Arc<str>, String)>,
    /// Whether a schedule lacks its next tick. A settlement with no claim says so too.
    pub unplanned: bool,
    pub roster_version: u64,
    /// See [`Subscribers::epoch`](super::Subscribers::epoch).
    pub topics_epoch: u64,
}

impl Claimed {
    pub fn note_in(&self, span: &tracing::Span) {
        trace::claimed(span, &self.leases.iter().map(|it| (&*it.id.queue, &it.records[..])));
    }
}

#[derive(Debug, Default)]
pub(crate) struct Renewal {
    /// The tokens of the leases that had been recovered.
    pub lost: Vec<u64>,
    /// Jobs that someone has cancelled, each with its lease's token.
    pub cancelled: Vec<(u64, JobId)>,
}
