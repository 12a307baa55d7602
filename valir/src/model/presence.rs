//! What a live worker says about itself.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A live worker, as of [`seen_at`](Self::seen_at).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its [id](crate::Worker::id).
    pub id: String,
    /// The name of its machine or container. Empty if that is not known.
    pub host: String,
    /// Its process.
    pub pid: u32,
    /// The release of Valir that it was built with.
    pub version: String,
    /// When it started, on its own clock.
    pub started_at: SystemTime,
    /// When it said all this, on its own clock.
    pub seen_at: SystemTime,
    /// The most jobs that it runs at once.
    pub concurrency: usize,
    /// How many it was running.
    pub running: usize,
    /// Whether it is shutting down.
    pub stopping: bool,
    /// The queues that it serves. A subscription's is `subscription@topic`.
    pub queues: Vec<String>,
    /// The [fencing tokens](crate::JobContext::fencing_token) of the jobs that it held.
    pub leases: Vec<u64>,
}
