//! The two-layer cache.

mod builder;
mod format;
mod layers;
mod local;

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};

pub use self::builder::CacheBuilder;
use self::layers::Layers;
use crate::{
    backend::cache::{Change, Condition, Entry, Written},
    model::{BoxError, Error, Payload},
};

/// How many keys of a `get_many` or a `set_many` are in flight at once.
const IN_FLIGHT: usize = 256;

/// Values by key, in Redis and in a local layer in front of it. It comes from
/// [`Valir::cache`](crate::Valir::cache). Clones are cheap and share their local layer.
///
/// A write goes to Redis, then to the local layer, and makes other instances drop their copy.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let names = valir::Valir::in_memory().cache::<String>("names").open().await?;
/// names.set("7", "Ada".into()).await?;
/// assert_eq!(names.get("7").await?.as_deref(), Some("Ada"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Cache<T>(Arc<Layers<T>>);

impl<T: Payload + Clone + Sync> Cache<T> {
    /// The value, from the local layer if it is there. One that does not decode as `T` is a miss.
    pub async fn get(&self, key: impl AsRef<str>) -> Result<Option<T>, Error> {
        match self.0.local.get(key.as_ref()) {
            Some(value) => Ok(Some(value)),
            // Boxed, so that a hit stays small.
            None => Ok(Box::pin(self.0.read(key.as_ref(), None)).await?.and_then(|it| it.value)),
        }
    }

    /// One answer for each key, in order. The keys share round trips, and are not read atomically.
    pub async fn get_many(
        &self,
        keys: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<Option<T>>, Error> {
        let reads: Vec<_> = keys.into_iter().map(|key| self.get(key)).collect();
        stream::iter(reads).buffered(IN_FLIGHT).try_collect().await
    }

    /// The value, or else what `load` returns, which is stored unless the key changed meanwhile.
    ///
    /// Concurrent calls for one key, on this cache or its clones, run one load and share its value
    /// or its [`Error::Load`].
    pub async fn get_or_load<Loading, E>(
        &self,
        key: impl AsRef<str>,
        load: impl FnOnce() -> Loading,
    ) -> Result<T, Error>
    where
        Loading: Future<Output = Result<T, E>>,
        E: Into<BoxError>,
    {
        if let Some(value) = self.0.local.get(key.as_ref()) {
            return Ok(value);
        }
        Box::pin(self.0.load(key.as_ref(), async { load().await.map_err(Into::into) })).await
    }

    /// Whether [`get`](Self::get) would find a value.
    pub async fn contains(&self, key: impl AsRef<str>) -> Result<bool, Error> {
        Ok(self.get(key).await?.is_some())
    }

    /// How long the value has left in Redis, if there is one.
    pub async fn time_to_live(&self, key: impl AsRef<str>) -> Result<Option<Duration>, Error> {
        let found = self.0.read(key.as_ref(), None).await?;
        Ok(found.filter(|found| found.value.is_some()).map(|found| found.entry.ttl))
    }

    /// Stores the value, for the cache's [`ttl`](CacheBuilder::ttl).
    pub async fn set(&self, key: impl AsRef<str>, value: T) -> Result<(), Error> {
        self.0.put(key.as_ref(), Condition::Any, &value).await.map(drop)
    }

    /// Stores each value. The keys share round trips, and are not written atomically: if Redis
    /// fails, some may be stored. Of two values for one key, the later wins.
    pub async fn set_many<K: AsRef<str>>(
        &self,
        entries: impl IntoIterator<Item = (K, T)>,
    ) -> Result<(), Error> {
        let encode = |(key, value): (K, T)| {
            layers::check_key(key.as_ref())?;
            let entry = Entry { bytes: self.0.format.encode(&value)?, ttl: self.0.ttl };
            Ok((key.as_ref().to_owned(), entry))
        };
        let entries: HashMap<_, _> =
            entries.into_iter().map(encode).collect::<Result<_, Error>>()?;
        let write = |(key, entry): (String, Entry)| async move {
            self.0.write(&key, Condition::Any, Change::Put(entry)).await.map(drop)
        };
        stream::iter(entries).map(write).buffer_unordered(IN_FLIGHT).try_collect().await
    }

    /// Stores the value only if the key has none. Returns whether it did.
    pub async fn insert_if_absent(&self, key: impl AsRef<str>, value: T) -> Result<bool, Error> {
        self.0.put(key.as_ref(), Condition::Absent, &value).await
    }

    /// Stores the value only if the key has one. Returns whether it did.
    pub async fn replace(&self, key: impl AsRef<str>, value: T) -> Result<bool, Error> {
        self.0.put(key.as_ref(), Condition::Present, &value).await
    }

    /// Stores `new` only if the value in Redis equals `expected`. Returns whether it did.
    pub async fn compare_and_set(
        &self,
        key: impl AsRef<str>,
        expected: &T,
        new: T,
    ) -> Result<bool, Error>
    where
        T: PartialEq,
    {
        self.0.swap(key.as_ref(), expected, Some(&new)).await
    }

    /// Gives the value `ttl` to live from now. Returns whether there is one.
    pub async fn expire(&self, key: impl AsRef<str>, ttl: Duration) -> Result<bool, Error> {
        builder::check_ttl(ttl)?;
        let written = self.0.write(key.as_ref(), Condition::Present, Change::Expire(ttl)).await?;
        Ok(written != Written::No)
    }

    /// Removes the value. Returns whether there was one.
    pub async fn remove(&self, key: impl AsRef<str>) -> Result<bool, Error> {
        Ok(self.0.write(key.as_ref(), Condition::Any, Change::Remove).await? != Written::No)
    }

    /// Removes the value only if, in Redis, it equals `expected`. Returns whether it did.
    pub async fn remove_if_equal(&self, key: impl AsRef<str>, expected: &T) -> Result<bool, Error>
    where
        T: PartialEq,
    {
        self.0.swap(key.as_ref(), expected, None).await
    }

    /// Removes the values whose keys start with `prefix`, which is literal text, and counts them.
    ///
    /// It walks all the keys of the server in short steps, so it takes long on a large one but
    /// never blocks it. A value that is set meanwhile may stay.
    pub async fn remove_prefix(&self, prefix: impl AsRef<str>) -> Result<u64, Error> {
        self.0.sweep(prefix.as_ref()).await
    }

    /// Removes every value of this cache, as [`remove_prefix`](Self::remove_prefix) does.
    pub async fn clear(&self) -> Result<u64, Error> {
        self.0.sweep("").await
    }

    /// About how many entries the local layer holds.
    pub fn local_len(&self) -> u64 {
        self.0.local.len()
    }
}

impl Cache<i64> {
    /// Adds `amount` atomically, and returns the sum. A missing value starts from zero with the
    /// cache's [`ttl`](CacheBuilder::ttl); one that is there keeps the time it has left.
    pub async fn increment(&self, key: impl AsRef<str>, amount: i64) -> Result<i64, Error> {
        match self.0.write(key.as_ref(), Condition::Any, Change::Add(amount, self.0.ttl)).await? {
            Written::Sum(sum) => Ok(sum),
            Written::No | Written::Yes => Err(Error::Invalid(format!(
                "cannot increment a value of the cache {:?}: it, or the sum, is not an `i64`",
                self.0.format.cache
            ))),
        }
    }
}

impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("name", &self.0.format.cache).finish_non_exhaustive()
    }
}
