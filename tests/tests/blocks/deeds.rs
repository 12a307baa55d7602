//! What rival processes do, and what they write down.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

pub const MAX: u32 = 20;
pub const WINDOW: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Deed {
    /// It got the lock.
    Took { rival: usize, token: u64, when: Span },
    /// It wrote what it had read, plus one.
    Wrote { token: u64, value: u64 },
    /// The fenced store turned its token away.
    Refused { token: u64 },
    /// The limiter let it through.
    Admitted { rival: usize, when: Span },
}

/// Redis decided at some instant between these.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub asked: SystemTime,
    pub answered: SystemTime,
}
