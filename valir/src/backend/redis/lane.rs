//! Lanes, which make writes safe to resend. `lua/include/lane.lua` is the other half.

use std::time::Duration;

use parking_lot::Mutex;
use redis::Cmd;

use super::request::Request;
use crate::model::{micros, unique_number};

/// A receipt must outlive every resend of an enqueue. A worker may resend for longer, but what it
/// settles has left its lease, so that repeats nothing.
const SHORTEST_TTL: Duration = Duration::from_secs(30);

/// The lanes that have no call in flight.
pub(super) struct Lanes {
    free: Mutex<Vec<Lane>>,
    ttl_ms: String,
}

/// It is given back only after a reply. Without one its call may still arrive, and would be
/// refused if the lane had moved on.
pub(super) struct Lane {
    pub id: [u8; 16],
    calls: u64,
}

impl Lanes {
    pub fn new(retry_for: Duration) -> Self {
        let ttl = SHORTEST_TTL.saturating_add(retry_for.saturating_mul(2));
        Self { free: Mutex::default(), ttl_ms: (micros(ttl) / 1000).to_string() }
    }

    /// Puts `request` on a lane, as its next call.
    pub fn take(&self, request: &mut Request) -> Lane {
        let new = || Lane { id: unique_number().to_be_bytes(), calls: 0 };
        let mut lane = self.free.lock().pop().unwrap_or_else(new);
        lane.calls += 1;
        request.arg(&lane.id[..]).arg(&lane.calls.to_le_bytes()[..]).arg(&self.ttl_ms);
        lane
    }

    /// A write that changes nothing that matters, once the lane has a receipt.
    pub fn touch(&self, prefix: &str, lane: &Lane) -> Cmd {
        let receipt = [prefix.as_bytes(), b"lane:", &lane.id].concat();
        redis::cmd("PEXPIRE").arg(receipt).arg(&self.ttl_ms).clone()
    }

    pub fn give_back(&self, lane: Lane) {
        self.free.lock().push(lane);
    }
}
