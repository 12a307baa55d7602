//! The shared layer of a cache, in memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::clock::Clock;
use crate::{
    backend::cache::{
        Audience, CacheStore, Change, Changed, Condition, Entry, Origin, Write, Written,
    },
    model::{Error, Timestamp},
};

/// By name.
pub(super) type Caches = Mutex<BTreeMap<String, Arc<MemoryCache>>>;

#[derive(Default)]
pub(super) struct MemoryCache {
    state: Mutex<State>,
    clock: Clock,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, (Bytes, Timestamp)>,
    /// Exactly one for each entry, so that rewriting a key leaves nothing behind.
    deadlines: BTreeSet<(Timestamp, String)>,
    audiences: Vec<Weak<dyn Audience>>,
    now: Timestamp,
}

impl MemoryCache {
    /// The state as of now. It lets other tasks run now and then, as a call to Redis would.
    async fn state(&self) -> MutexGuard<'_, State> {
        tokio::task::consume_budget().await;
        let mut state = self.state.lock();
        state.now = self.clock.now();
        while let Some((_, key)) = state.deadlines.first().filter(|(at, _)| *at <= state.now) {
            let key = key.clone();
            state.remove(&key);
        }
        state
    }
}

impl State {
    fn get(&self, key: &str) -> Option<Entry> {
        let (bytes, until) = self.entries.get(key)?;
        Some(Entry { bytes: bytes.clone(), ttl: until.since(self.now) })
    }

    fn put(&mut self, key: &str, entry: Entry) {
        self.remove(key);
        self.deadlines.insert((self.now + entry.ttl, key.into()));
        self.entries.insert(key.into(), (entry.bytes, self.now + entry.ttl));
    }

    /// Whether it was a value.
    fn remove(&mut self, key: &str) -> bool {
        let was_value = self.get(key).is_some_and(|entry| entry.is_value());
        if let Some((key, (_, until))) = self.entries.remove_entry(key) {
            self.deadlines.remove(&(until, key));
        }
        was_value
    }

    /// `None` for [`Written::No`].
    fn change(&mut self, key: &str, change: Change) -> Option<Written> {
        match change {
            Change::Put(entry) => self.put(key, entry),
            Change::Expire(ttl) => self.put(key, Entry { ttl, ..self.get(key)? }),
            Change::Remove => return self.remove(key).then_some(Written::Yes),
            Change::Add(amount, ttl) => {
                let old = self.get(key).filter(Entry::is_value);
                let old = old.unwrap_or(Entry { bytes: "0".into(), ttl });
                let sum = amount.checked_add(str::from_utf8(&old.bytes).ok()?.parse().ok()?)?;
                self.put(key, Entry { bytes: sum.to_string().into(), ..old });
                return Some(Written::Sum(sum));
            }
        }
        Some(Written::Yes)
    }

    fn announce(&mut self, what: Changed, origin: Origin) {
        self.audiences.retain(|it| it.upgrade().map(|it| it.changed(what, origin)).is_some());
    }
}

#[async_trait]
impl CacheStore for MemoryCache {
    async fn subscribe(&self, audience: Arc<dyn Audience>) -> Result<(), Error> {
        self.state().await.audiences.push(Arc::downgrade(&audience));
        audience.connected();
        Ok(())
    }

    async fn read(&self, key: &str, reserve: Option<Entry>) -> Result<Option<Entry>, Error> {
        let mut state = self.state().await;
        if let Some(reservation) = reserve.filter(|_| !state.entries.contains_key(key)) {
            state.put(key, reservation);
        }
        Ok(state.get(key))
    }

    async fn write(&self, write: Write<'_>) -> Result<Written, Error> {
        let mut state = self.state().await;
        let entry = state.get(write.key);
        let holds = match write.condition {
            Condition::Any => true,
            Condition::Absent => !entry.is_some_and(|entry| entry.is_value()),
            Condition::Present => entry.is_some_and(|entry| entry.is_value()),
            Condition::Is(bytes) => entry.is_some_and(|entry| entry.bytes == bytes),
        };
        if !holds {
            return Ok(Written::No);
        }
        state.announce(Changed::Key(write.key), write.origin);
        Ok(state.change(write.key, write.change).unwrap_or(Written::No))
    }

    async fn sweep(&self, prefix: &str) -> Result<u64, Error> {
        let mut state = self.state().await;
        let from_there = state.entries.range(prefix.to_owned()..).map(|(key, _)| key);
        let keys: Vec<_> = from_there.take_while(|key| key.starts_with(prefix)).cloned().collect();
        state.announce(Changed::Prefix(prefix), Origin::NOBODY);
        Ok(keys.iter().map(|key| u64::from(state.remove(key))).sum())
    }
}
