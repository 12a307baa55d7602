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
    /// With when and how the last load failed.
    pub loads: Turns<Option<(Instant, Error)>>,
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
        let mut last_failure = place.turn().await;
        if let Some(value) = self.local.get(key) {
            return Ok(value);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(failed, _)| *failed > arrived) {
            return Err(error.clone());
        }
        let loaded = self.read_or_load(key, load).await;
        loaded.inspect_err(|error| *last_failure = Some((Instant::now(), error.clone())))
    }

    async fn read_or_load(
        &self,
        key: &str,
        load: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, Error> {
        let unchanged = match self.read(key, Some(Entry::reservation(RESERVED_FOR))).await? {
            Some(Found { value: Some(value), .. }) => return Ok(value),
            Some(Found { entry, .. }) => Condition::Is(entry.bytes),
            None => Condition::Absent,
        };
        let cache = &self.format.cache;
        let value = match load.await {
            Ok(value) => value,
            Err(cause) => {
                let _it_expires_anyway = self.write(key, unchanged, Change::Remove).await;
                return Err(Error::Load { cache: cache.clone(), cause: cause.into() });
            }
        };
        if let Err(error) = self.put(key, unchanged, &value).await {
            tracing::warn!(cache, %error, "a loaded value could not be stored");
        }
        Ok(value)
    }
}

pub(super) fn check_key(key: &str) -> Result<(), Error> {
    limits::check_key("the cache's key", key)
}
