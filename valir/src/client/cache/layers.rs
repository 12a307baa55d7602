//! Reading and writing through both layers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{format::Format, local::Local};
use crate::{
    backend::cache::{
        Audience, CacheStore, Change, Changed, Condition, Entry, Origin, Write, Written,
    },
    client::turns::Turns,
    model::{BoxError, Error, Payload, limits},
};

/// A load that takes longer than this is returned, but not stored.
const RESERVED_FOR: Duration = Duration::from_mins(5);

pub(super) struct Layers<T> {
    pub local: Arc<Local<T>>,
    pub store: Arc<dyn CacheStore>,
    pub format: Format<T>,
    pub ttl: Duration,
    pub loads: Turns<Option<LastLoad<T>>>,
}

/// What a load leaves for the callers in line behind it, if the cache cannot give it to them.
pub(super) struct LastLoad<T> {
    /// It answers those who arrived before this.
    good_until: Instant,
    outcome: Result<T, Error>,
}

/// What the store had.
pub(super) struct Found<T> {
    pub entry: Entry,
    /// `None` for a reservation, and for what does not decode.
    pub value: Option<T>,
}

impl<T: Payload + Clone + Sync> Layers<T> {
    /// Asks the store, whatever the local layer has.
    pub async fn read(&self, key: &str, reserve: Option<Entry>) -> Result<Option<Found<T>>, Error> {
        check_key(key)?;
        let trip = self.local.trip(key);
        let Some(entry) = self.store.read(key, reserve).await? else { return Ok(None) };
        let value = self.format.decode(&entry);
        if let Some(value) = &value {
            trip.has_read(value.clone(), entry.ttl);
        }
        Ok(Some(Found { entry, value }))
    }

    pub async fn put(&self, key: &str, condition: Condition, value: &T) -> Result<bool, Error> {
        let entry = Entry { bytes: self.format.encode(value)?, ttl: self.ttl };
        Ok(self.write(key, condition, Change::Put(entry)).await? != Written::No)
    }

    pub async fn write(
        &self,
        key: &str,
        condition: Condition,
        change: Change,
    ) -> Result<Written, Error> {
        check_key(key)?;
        // Decoded again, so that this instance sees just what the others will.
        let stored = match &change {
            Change::Put(entry) => self.format.decode(entry).map(|value| (value, entry.ttl)),
            _ => None,
        };
        let mut trip = self.local.trip(key);
        let origin = trip.begin_write();
        let written = self.store.write(Write { key, condition, change, origin }).await?;
        trip.has_written(stored.filter(|_| written == Written::Yes));
        Ok(written)
    }

    /// Puts `new`, or removes the entry, if its value equals `expected`. Equal values can have
    /// different bytes, so they are compared here, and the store only checks that nothing changed.
    pub async fn swap(&self, key: &str, expected: &T, new: Option<&T>) -> Result<bool, Error>
    where
        T: PartialEq,
    {
        loop {
            let found = self.read(key, None).await?;
            let Some(found) = found.filter(|found| found.value.as_ref() == Some(expected)) else {
                return Ok(false);
            };
            let unchanged = Condition::Is(found.entry.bytes);
            let swapped = match new {
                Some(new) => self.put(key, unchanged, new).await?,
                None => self.write(key, unchanged, Change::Remove).await? != Written::No,
            };
            if swapped {
                return Ok(true);
            }
        }
    }

    pub async fn sweep(&self, prefix: &str) -> Result<u64, Error> {
        limits::check_size("the cache's prefix", prefix.len(), limits::KEY)?;
        let removed = self.store.sweep(prefix).await;
        self.local.changed(Changed::Prefix(prefix), Origin::NOBODY);
        removed
    }

    /// One caller at a time. Those who waited find its value, or share its failure.
    pub async fn load(
        &self,
        key: &str,
        load: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, Error> {
        let (arrived, place) = (Instant::now(), self.loads.join(key));
        let mut last = place.turn().await;
        if let Some(value) = self.local.get(key) {
            return Ok(value);
        }
        if let Some(last) = last.as_ref().filter(|last| last.good_until > arrived) {
            return last.outcome.clone();
        }
        self.read_or_load(key, load, &mut last).await.inspect_err(|error| {
            *last = Some(LastLoad { good_until: Instant::now(), outcome: Err(error.clone()) });
        })
    }

    async fn read_or_load(
        &self,
        key: &str,
        load: impl Future<Output = Result<T, BoxError>>,
        last: &mut Option<LastLoad<T>>,
    ) -> Result<T, Error> {
        let unchanged = match self.read(key, Some(Entry::reservation(RESERVED_FOR))).await? {
            Some(Found { value: Some(value), .. }) => return Ok(value),
            Some(Found { entry, .. }) => Condition::Is(entry.bytes),
            None => Condition::Absent,
        };
        let (cache, began) = (&self.format.cache, Instant::now());
        let value = match load.await {
            Ok(value) => value,
            Err(cause) => {
                let _it_expires_anyway = self.write(key, unchanged, Change::Remove).await;
                return Err(Error::Load { cache: cache.clone(), cause: cause.into() });
            }
        };
        let stored = self.put(key, unchanged, &value).await.unwrap_or_else(|error| {
            tracing::warn!(cache, %error, "a loaded value could not be stored");
            false
        });
        if !stored {
            // Whoever arrived during the load may know of a change that it missed.
            *last = Some(LastLoad { good_until: began, outcome: Ok(value.clone()) });
        }
        Ok(value)
    }
}

pub(super) fn check_key(key: &str) -> Result<(), Error> {
    limits::check_key("the cache's key", key)
}
