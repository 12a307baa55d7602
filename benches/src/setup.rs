//! The conditions under which a trial runs.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Setup {
    pub store: Store,
    pub feature: Feature,
    pub payload_bytes: usize,
    pub handler_time: Duration,
}

/// Where the jobs are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// On loopback, without persistence.
    Redis,
    /// Behind a proxy that makes each round trip a millisecond longer.
    DistantRedis,
    /// With the append-only file on, synced every second.
    DurableRedis,
    /// In Valir's memory backend.
    Memory,
}

/// What Valir is asked to do beyond a plain job. Peers run only in rows of plain jobs.
#[derive(Clone, Copy)]
pub enum Feature {
    Plain,
    /// Bytes and a name, without the macro.
    Raw,
    /// Jobs spread over this many queues, which one worker serves.
    Queues(usize),
    Delay(Duration),
    /// A different idempotency key on every job.
    Keyed,
}

impl Setup {
    pub fn plain(payload_bytes: usize) -> Self {
        Self {
            store: Store::Redis,
            feature: Feature::Plain,
            payload_bytes,
            handler_time: Duration::ZERO,
        }
    }

    /// How long after it is enqueued a job falls due.
    pub fn delay(&self) -> Duration {
        match self.feature {
            Feature::Delay(delay) => delay,
            _ => Duration::ZERO,
        }
    }
}
