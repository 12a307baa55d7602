//! A cache's settings, and opening it.

use std::{fmt, marker::PhantomData, sync::Arc, time::Duration};

use super::{Cache, Layers, format::Format, local::Local};
use crate::{
    backend::{
        Backend,
        cache::CacheStore,
        redis::{Redis, RedisOptions},
    },
    client::{Valir, builder::MEMORY_URL, turns::Turns},
    model::{Error, Payload, limits},
};

impl Valir {
    /// Sets up the cache called `name`, whose values are `T`. Every instance that opens that name
    /// in this namespace shares its entries.
    pub fn cache<T>(&self, name: impl Into<String>) -> CacheBuilder<T> {
        CacheBuilder {
            valir: self.clone(),
            name: name.into(),
            max_items: 10_000,
            ttl: Duration::from_hours(1),
            server: None,
            redis: RedisOptions::new(),
            values: PhantomData,
        }
    }
}

/// Sets up a [`Cache`]. It comes from [`Valir::cache`].
#[must_use = "there is no cache until `.open()` is awaited"]
pub struct CacheBuilder<T> {
    valir: Valir,
    name: String,
    max_items: u64,
    ttl: Duration,
    server: Option<String>,
    redis: RedisOptions,
    values: PhantomData<fn() -> T>,
}

impl<T: Payload + Clone + Sync> CacheBuilder<T> {
    /// How many entries the local layer keeps. The default is 10,000. Redis keeps the rest.
    pub fn max_items(mut self, max_items: u64) -> Self {
        self.max_items = max_items;
        self
    }

    /// How long an entry lives after this instance writes it. The default is an hour.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = ttl;
        self
    }

    /// Keeps the entries on a Redis of their own, which is allowed to evict them. By default they
    /// are on the client's, where they take room from jobs.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.server = Some(url.into());
        self
    }

    /// Credentials and timeouts for that [`server`](Self::server), which never gets the client's.
    pub fn redis(mut self, options: RedisOptions) -> Self {
        self.redis = options;
        self
    }

    /// Starts an empty local layer, and a connection on which it hears of changes. Do it once,
    /// and clone the cache.
    pub async fn open(self) -> Result<Cache<T>, Error> {
        limits::check_name("the cache's name", &self.name)?;
        check_ttl(self.ttl)?;
        if self.max_items == 0 {
            return Err(Error::Invalid("a cache's `max_items` must be at least 1".into()));
        }
        let (store, local) = (self.store()?, Arc::new(Local::new(self.max_items)));
        store.subscribe(local.clone()).await?;
        let format = Format::new(self.name, self.valir.config());
        Ok(Cache(Arc::new(Layers { local, store, format, ttl: self.ttl, loads: Turns::default() })))
    }

    fn store(&self) -> Result<Arc<dyn CacheStore>, Error> {
        Ok(match self.server.as_deref().map(str::trim) {
            None => self.valir.backend().cache(&self.name),
            Some(url) if url.eq_ignore_ascii_case(MEMORY_URL) => {
                Valir::in_memory().backend().cache(&self.name)
            }
            Some(url) => {
                let settings = self.valir.config().store.clone();
                let mut options = self.redis.clone();
                options.may_evict = true;
                Redis::new(url, &options, settings)?.cache(&self.name)
            }
        })
    }
}

pub(super) fn check_ttl(ttl: Duration) -> Result<(), Error> {
    if ttl.is_zero() {
        return Err(Error::Invalid("a cache entry's `ttl` must not be zero".into()));
    }
    Ok(())
}

impl<T> fmt::Debug for CacheBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CacheBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
