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

/// What a contender is asked to do beyond a plain job.
#[derive(Clone, Copy)]
pub enum Feature {
    Plain,
    /// Bytes and one of this many names, without the macro.
    Raw {
        types: usize,
    },
    /// Jobs spread over this many queues, which one worker serves.
    Queues(usize),
    Delay(Duration),
    /// A different idempotency key on every job.
    Keyed,
    /// Every job carries a context, which its handler borrows.
    Context,
    /// Every job has three handlers.
    Chain,
    /// Every job fails once, and is tried again as soon as the contender allows.
    Retried,
    /// Every job's result is stored.
    Tracked,
    /// Jobs take this many keys in turn, and those of one key run one at a time.
    Serial {
        keys: u64,
    },
    /// Serial jobs of one key, while this many of another wait behind a job that does not end.
    Held(u64),
    /// Jobs take this many keys in turn, and at most [`MOST_AT_ONCE`] of a key run at once.
    Limited {
        keys: u64,
    },
    /// Jobs take this many keys in turn, and at most [`MOST_PER_MS`] of a key start in a millisecond.
    Paced {
        keys: u64,
    },
    /// A different key on every job, which no other waiting job may have.
    Unique,
    /// Calls take this many keys in turn, in a [`LONG_WINDOW`].
    Debounced {
        keys: u64,
    },
    /// Calls take this many keys in turn, in a [`LONG_WINDOW`].
    Throttled {
        keys: u64,
    },
    /// Calls of one key, in a [`SHORT_WINDOW`].
    BrieflyDebounced,
    /// Every call publishes an event to this many subscriptions, and each delivery counts as a job.
    FanOut(usize),
    /// The last job of every batch is enqueued once the others have succeeded.
    Grouped,
    /// Every call stores a schedule that fires each [`PERIOD`], and its first tick counts as a job.
    Recurring,
    /// The same, but no worker has seen the schedules, so a drain also stores their first ticks.
    NewlyRecurring,
}

pub const MOST_AT_ONCE: u64 = 100;
/// More than any contender reaches, so that what is measured is the cost of counting.
pub const MOST_PER_MS: u64 = 1_000;

/// Outlasts any measurement, so that each key has exactly one job waiting at its end.
pub const LONG_WINDOW: Duration = Duration::from_secs(3_600);
/// Longer than any contender takes to store the schedules and run a tick of each, so that none fires twice.
pub const PERIOD: Duration = Duration::from_secs(5);
const SHORT_WINDOW: Duration = Duration::from_millis(10);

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
            Feature::BrieflyDebounced => SHORT_WINDOW,
            Feature::Recurring | Feature::NewlyRecurring => PERIOD,
            _ => Duration::ZERO,
        }
    }

    /// How many jobs the calls make, merged or not.
    pub fn jobs_made(&self, calls: usize) -> usize {
        match self.feature {
            Feature::FanOut(subscriptions) => calls * subscriptions,
            _ => calls,
        }
    }

    /// How many jobs the calls leave in the store.
    pub fn jobs_stored(&self, calls: usize) -> usize {
        match self.feature {
            Feature::Debounced { keys } | Feature::Throttled { keys } => calls.min(keys as usize),
            _ => self.jobs_made(calls),
        }
    }

    /// How often a handler is called for each job.
    pub fn runs_per_job(&self) -> u32 {
        match self.feature {
            Feature::Retried => 2,
            Feature::Chain => 3,
            _ => 1,
        }
    }
}
