//! What a store must do for the shared layer of a cache.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;

use crate::model::{Error, unique_number};

/// One instance's way to one named cache.
#[async_trait]
pub(crate) trait CacheStore: Send + Sync {
    /// Returns once `audience` hears of every change, which it does until the store is dropped.
    async fn subscribe(&self, audience: Arc<dyn Audience>) -> Result<(), Error>;

    /// Where there is no entry, `reserve` becomes one, unannounced.
    async fn read(&self, key: &str, reserve: Option<Entry>) -> Result<Option<Entry>, Error>;

    async fn write(&self, write: Write<'_>) -> Result<Written, Error>;

    /// Removes the entries whose keys start with `prefix`, in bounded steps, and counts the values.
    async fn sweep(&self, prefix: &str) -> Result<u64, Error>;
}

/// A local layer, as the store sees it.
pub(crate) trait Audience: Send + Sync {
    fn changed(&self, what: Changed<'_>, origin: Origin);

    /// Changes will be missed until [`Self::connected`].
    fn disconnected(&self);

    fn connected(&self);
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Changed<'a> {
    Key(&'a str),
    Prefix(&'a str),
}

/// Who made a change, so that an instance can ignore the echo of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin(pub [u8; 16]);

impl Origin {
    /// Of changes that every instance must heed.
    pub const NOBODY: Self = Self([0; 16]);

    pub fn new() -> Self {
        Self(unique_number().to_be_bytes())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub bytes: Bytes,
    /// What it has left.
    pub ttl: Duration,
}

impl Entry {
    /// Stands in for a value that is being loaded. Whatever changes the key replaces it, and the
    /// load, which is stored only in its place, is then discarded.
    pub fn reservation(ttl: Duration) -> Self {
        Self { bytes: [&[0][..], &unique_number().to_be_bytes()].concat().into(), ttl }
    }

    /// No value starts with a zero.
    pub fn is_value(&self) -> bool {
        self.bytes.first().is_some_and(|first| *first != 0)
    }
}

#[derive(Debug)]
pub(crate) struct Write<'a> {
    pub key: &'a str,
    pub condition: Condition,
    pub change: Change,
    pub origin: Origin,
}

/// To `Absent` and `Present`, a reservation is no entry.
#[derive(Debug)]
pub(crate) enum Condition {
    Any,
    Absent,
    Present,
    Is(Bytes),
}

#[derive(Debug)]
pub(crate) enum Change {
    Put(Entry),
    /// Adds to a decimal number. A missing one starts from zero, with this TTL.
    Add(i64, Duration),
    Expire(Duration),
    Remove,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    /// The condition failed, there was no value to remove, or there is no sum.
    No,
    Yes,
    Sum(i64),
}
