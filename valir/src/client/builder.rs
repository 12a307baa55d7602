//! Settings, and making a client from them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::Valir;
use crate::{
    backend::{
        MOST_PARTITIONS, Settings,
        memory::Memory,
        redis::{Redis, RedisOptions},
    },
    model::{Codec, Codecs, Error, limits},
};

/// Below this, a worker cannot renew a lease in time.
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
pub(super) const MEMORY_URL: &str = "memory://";

/// Sets up a [`Valir`].
///
/// ```
/// use std::time::Duration;
/// use valir::{Valir, WhenFull};
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let valir = Valir::builder()
///     .namespace("shop")
///     .lease(Duration::from_secs(30))
///     .max_len("bulk", 10_000, WhenFull::Wait)
///     .connect("memory://")
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(super) config: Config,
    redis: RedisOptions,
}

#[derive(Clone)]
pub(crate) struct Config {
    pub store: Settings,
    pub codecs: Codecs,
    pub max_payload: usize,
    pub idempotency_window: Duration,
    pub max_lens: HashMap<String, (u64, WhenFull)>,
}

/// What `enqueue` does when a queue has reached its [`max_len`](Builder::max_len).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenFull {
    /// Waits until workers have made room.
    Wait,
    /// Fails with [`Error::QueueFull`].
    Fail,
}

impl Builder {
    pub(super) fn new() -> Self {
        let store = Settings {
            namespace: "default".into(),
            lease: Duration::from_secs(15),
            retry_for: Duration::from_secs(5),
            keep_results: Duration::from_hours(1),
            partitions: 1,
        };
        let config = Config {
            store,
            codecs: Codecs::default(),
            max_payload: limits::DEFAULT_PAYLOAD,
            idempotency_window: Duration::from_hours(24),
            max_lens: HashMap::new(),
        };
        Self { config, redis: RedisOptions::new() }
    }

    /// Keeps this application's jobs apart from others' on one Redis. The default is `"default"`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.config.store.namespace = namespace.into();
        self
    }

    /// Spreads this client's plain jobs over `count` partitions, which lie evenly over a Cluster's
    /// slots, so that even one queue uses every shard. The default is 1, and the most is 256.
    ///
    /// Order and priority then hold within each partition, and not across them. Jobs with a key or
    /// a limit, raw ones, events, groups and schedules stay in the first. Workers serve every
    /// partition that any client has used, so the number can be changed at any time. In memory it
    /// has no effect.
    pub fn partitions(mut self, count: usize) -> Self {
        self.config.store.partitions = count;
        self
    }

    /// How long after a worker dies its jobs run elsewhere. The default is 15 seconds.
    ///
    /// A live worker renews its leases at a third of this, so it does not limit how long a job may
    /// run. Give all the workers of a namespace the same value.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.config.store.lease = lease;
        self
    }

    /// How long a call is retried while Redis is unreachable. The default is 5 seconds.
    /// Workers never stop trying.
    pub fn retry_for(mut self, duration: Duration) -> Self {
        self.config.store.retry_for = duration;
        self
    }

    /// How long the result of a tracked job is kept. The default is an hour.
    /// It is the setting of the process that ends the job that counts.
    pub fn keep_results(mut self, duration: Duration) -> Self {
        self.config.store.keep_results = duration;
        self
    }

    /// How long an idempotency key answers with its first job. The default is 24 hours.
    pub fn idempotency_window(mut self, window: Duration) -> Self {
        self.config.idempotency_window = window;
        self
    }

    /// The largest encoded payload or result, in bytes. The default is 10 MiB.
    pub fn max_payload(mut self, bytes: usize) -> Self {
        self.config.max_payload = bytes;
        self
    }

    /// Stops this client from making `queue` longer than `max_len` waiting jobs.
    /// By default a queue is unbounded.
    pub fn max_len(mut self, queue: impl Into<String>, max_len: u64, when_full: WhenFull) -> Self {
        self.config.max_lens.insert(queue.into(), (max_len, when_full));
        self
    }

    /// Writes with `codec`, and reads it. The default is [`Json`](crate::Json), which is always read.
    pub fn codec(mut self, codec: impl Codec) -> Self {
        self.config.codecs.write_with(codec);
        self
    }

    /// Reads `codec` too, without writing it: for the first step of changing codec.
    pub fn also_read(mut self, codec: impl Codec) -> Self {
        self.config.codecs.read_with(codec);
        self
    }

    /// Credentials, certificates, timeouts, and waiting for replicas.
    pub fn redis(mut self, options: RedisOptions) -> Self {
        self.redis = options;
        self
    }

    /// Connects, and checks that the server is fit to hold jobs.
    ///
    /// | URL | for | feature |
    /// | --- | --- | --- |
    /// | `redis://[user:password@]host[:port][/database]` | one server | |
    /// | `redis+unix:///path[?db=0&user=…&pass=…]` | one server, on a Unix socket | |
    /// | `redis+sentinel://[user:password@]host[:port],…/primary[/database]` | Sentinel | `sentinel` |
    /// | `redis+cluster://[user:password@]host[:port],…` | a Cluster | `cluster` |
    /// | `rediss://`, `rediss+sentinel://`, `rediss+cluster://` | the same over TLS | `tls` |
    /// | `memory://` | a new store in this process | |
    pub async fn connect(self, url: impl AsRef<str>) -> Result<Valir, Error> {
        let (valir, redis) = self.open(url.as_ref())?;
        if let Some(redis) = redis {
            redis.check().await?;
        }
        Ok(valir)
    }

    /// Like [`connect`](Self::connect), but leaves the server alone until it is first needed.
    pub fn connect_lazy(self, url: impl AsRef<str>) -> Result<Valir, Error> {
        Ok(self.open(url.as_ref())?.0)
    }

    /// Connects to the URL in `VALIR_URL`, or else in `REDIS_URL`.
    pub async fn from_env(self) -> Result<Valir, Error> {
        let set = |name| std::env::var(name).ok().filter(|url| !url.trim().is_empty());
        let url = set("VALIR_URL").or_else(|| set("REDIS_URL")).ok_or_else(|| {
            Error::Invalid("set VALIR_URL or REDIS_URL, for example to redis://127.0.0.1".into())
        })?;
        self.connect(url).await
    }

    pub(super) fn over_memory(self) -> Valir {
        Valir::new(Arc::new(Memory::new(&self.config.store)), self.config)
    }

    fn open(self, url: &str) -> Result<(Valir, Option<Redis>), Error> {
        self.check()?;
        let url = url.trim();
        if url.eq_ignore_ascii_case(MEMORY_URL) {
            return Ok((self.over_memory(), None));
        }
        let redis = Redis::new(url, &self.redis, self.config.store.clone())?;
        Ok((Valir::new(Arc::new(redis.clone()), self.config), Some(redis)))
    }

    fn check(&self) -> Result<(), Error> {
        let Config { store, idempotency_window, max_lens, .. } = &self.config;
        limits::check_name("the namespace", &store.namespace)?;
        self.config.codecs.check()?;
        let refuse = |problem: &str| Err(Error::Invalid(problem.into()));
        if store.lease < SHORTEST_LEASE {
            return refuse(&format!("`lease` must be at least {SHORTEST_LEASE:?}"));
        }
        if !(1..=MOST_PARTITIONS).contains(&store.partitions) {
            return refuse(&format!("`partitions` must be from 1 to {MOST_PARTITIONS}"));
        }
        if idempotency_window.is_zero() {
            return refuse("`idempotency_window` must not be zero");
        }
        if store.keep_results.is_zero() {
            return refuse("`keep_results` must not be zero");
        }
        if max_lens.values().any(|(max_len, _)| *max_len == 0) {
            return refuse("`max_len` must be at least 1");
        }
        Ok(())
    }
}
