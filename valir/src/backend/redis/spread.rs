//! Hash tags for locks, limiters and caches, so that a Cluster can spread them over its shards.
//!
//! A key picks one of a fixed number of tags. With a tag for every key, what lives beside the keys
//! (fencing counters, lanes' receipts) would grow with their number. No user's key is inside a
//! tag, so braces in one mean nothing.

use std::time::Duration;

use sha2::{Digest, Sha256};

use super::format;
use crate::model::micros;

/// Part of the stored format.
const TAGS: u8 = 64;

pub(super) struct Spread {
    /// A prefix up to the two digits that end its tag.
    pub stem: String,
}

impl Spread {
    pub fn new(namespace: &str, kind: &str) -> Self {
        Self { stem: format!("valir:{{{}:{kind}:", format::escape(namespace)) }
    }

    /// Starts the Redis keys that belong to `key`.
    pub fn prefix(&self, key: &str) -> String {
        self.numbered(Sha256::digest(key)[0] % TAGS)
    }

    #[cfg(feature = "cache")]
    pub fn prefixes(&self) -> impl Iterator<Item = String> {
        (0..TAGS).map(|tag| self.numbered(tag))
    }

    fn numbered(&self, tag: u8) -> String {
        format!("{}{tag:02}}}:", self.stem)
    }
}

/// A TTL as Redis takes it, rounded up.
pub(super) fn millis(ttl: Duration) -> u64 {
    micros(ttl).div_ceil(1000)
}
