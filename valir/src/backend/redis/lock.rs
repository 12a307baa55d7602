//! Calls to `lua/scripts/lock.lua`.

use std::time::Duration;

use async_trait::async_trait;

use super::{
    Redis, library,
    link::Deadline,
    request::{Request, reply},
    spread::{Spread, millis},
};
use crate::{
    backend::{
        Patience,
        lock::{Bid, IfBusy, Locks, Taken},
    },
    model::Error,
};

const SHORTEST_TRY: Duration = Duration::from_millis(100);

impl Redis {
    fn lock_request(&self, verb: &str, bid: &Bid) -> Request {
        let prefix = Spread::new(&self.0.settings.namespace, "lock").prefix(&bid.key);
        let mut request = Request::script(&library::LOCK, &prefix);
        request.arg(verb).arg(&bid.key).arg(&bid.owner.0[..]);
        request
    }
}

#[async_trait]
impl Locks for Redis {
    async fn take(&self, bid: &Bid, if_busy: IfBusy) -> Result<Taken, Error> {
        let mut request = self.lock_request("take", bid);
        let keep_place = if if_busy == IfBusy::JoinLine { bid.silence() } else { Duration::ZERO };
        request.arg(millis(bid.ttl)).arg(millis(keep_place));
        Ok(match reply(self.0.read(request).await?)? {
            (0, wait) => Taken::No { ask_again: Duration::from_millis(wait).min(keep_place / 3) },
            (token, _) => Taken::Yes { token },
        })
    }

    async fn extend(&self, bid: &Bid, ttl: Duration) -> Result<bool, Error> {
        let mut request = self.lock_request("extend", bid);
        request.arg(millis(ttl));
        // A connection that has gone silent must be replaced while the lock still holds.
        request.urgent = true;
        request.timeout = request.timeout.min((bid.ttl / 6).max(SHORTEST_TRY));
        reply(self.0.link.send(&request, Deadline::NEVER).await?)
    }

    async fn release(&self, bid: &Bid) -> Result<bool, Error> {
        let mut request = self.lock_request("release", bid);
        request.arg(format!("{}hints", self.0.prefix));
        reply(self.0.send_once(request, self.0.deadline(Patience::Brief), |_| {}).await?)
    }
}
