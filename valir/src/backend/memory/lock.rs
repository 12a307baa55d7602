//! Locks in memory. A holder cannot die without its store, so nothing here expires.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use async_trait::async_trait;

use super::Memory;
use crate::{
    backend::{
        Topic,
        lock::{Bid, IfBusy, Locks, Taken},
    },
    model::Error,
};

#[derive(Default)]
pub(super) struct Lines {
    /// The first of each line holds the lock, or has been told that it may.
    owners: HashMap<String, VecDeque<Topic>>,
    last_token: u64,
}

#[async_trait]
impl Locks for Memory {
    async fn take(&self, bid: &Bid, if_busy: IfBusy) -> Result<Taken, Error> {
        tokio::task::consume_budget().await;
        let mut lines = self.locks.lock();
        let line = lines.owners.entry(bid.key.clone()).or_default();
        if line.is_empty() || if_busy == IfBusy::JoinLine && !line.contains(&bid.owner) {
            line.push_back(bid.owner);
        }
        if line.front() != Some(&bid.owner) {
            return Ok(Taken::No { ask_again: Duration::MAX });
        }
        lines.last_token = self.clock.now().0.max(lines.last_token + 1);
        Ok(Taken::Yes { token: lines.last_token })
    }

    async fn extend(&self, bid: &Bid, _: Duration) -> Result<bool, Error> {
        Ok(self.locks.lock().owners.get(&bid.key).and_then(VecDeque::front) == Some(&bid.owner))
    }

    async fn release(&self, bid: &Bid) -> Result<bool, Error> {
        let mut lines = self.locks.lock();
        let Some(line) = lines.owners.get_mut(&bid.key) else { return Ok(false) };
        let place = line.iter().position(|owner| *owner == bid.owner);
        place.and_then(|place| line.remove(place));
        match line.front() {
            None => drop(lines.owners.remove(&bid.key)),
            Some(next) if place == Some(0) => self.hints.send([*next]),
            Some(_) => {}
        }
        Ok(place == Some(0))
    }
}
