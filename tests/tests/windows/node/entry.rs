//! What the processes and their test tell each other, through files in one folder.

use serde::{Deserialize, Serialize};

pub const JOURNAL: &str = "journal";
/// The producers end once this file exists.
pub const STOP: &str = "stop";
/// For each producer, this many are debounced and as many throttled.
pub const KEYS_EACH: u8 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Debounced(u8),
    Throttled(u8),
    /// Every producer calls this one.
    Collected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Called,
    Started,
    Finished,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub by: String,
    pub step: Step,
    pub key: Key,
    pub calls: Vec<u64>,
}
