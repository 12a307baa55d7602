//! What a store must do for locks.

use std::time::Duration;

use async_trait::async_trait;

use super::Topic;
use crate::model::{Error, unique_number};

/// The longest that a place in line is kept for a waiter that has stopped asking.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

#[async_trait]
pub(crate) trait Locks {
    /// Takes the lock if it is free and nobody is ahead in its line. It is harmless to repeat.
    async fn take(&self, bid: &Bid, if_busy: IfBusy) -> Result<Taken, Error>;

    /// Makes the lock last at least `ttl` from now. False if the bid does not hold it.
    /// It keeps trying until it is dropped.
    async fn extend(&self, bid: &Bid, ttl: Duration) -> Result<bool, Error>;

    /// Frees the lock or leaves its line, and hints to whoever is next. False if the bid did not
    /// hold it. A store that is not durable does this without waiting.
    async fn release(&self, bid: &Bid) -> Result<bool, Error>;
}

/// One caller's interest in one lock, from its first try to its release.
#[derive(Debug, Clone)]
pub(crate) struct Bid {
    pub key: String,
    /// Names the bid, and is the topic of the hint that its turn has come.
    pub owner: Topic,
    pub ttl: Duration,
}

impl Bid {
    pub fn new(key: String, ttl: Duration) -> Self {
        Self { key, owner: Topic(unique_number().to_be_bytes()), ttl }
    }

    /// How long its place in line is kept after each try. A waiter that dies holds the line up
    /// no longer than it would have held the lock.
    pub fn silence(&self) -> Duration {
        self.ttl.min(LONGEST_SILENCE)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfBusy {
    JoinLine,
    GiveUp,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Taken {
    Yes {
        token: u64,
    },
    /// Ask again on a hint, or after this long.
    No {
        ask_again: Duration,
    },
}
