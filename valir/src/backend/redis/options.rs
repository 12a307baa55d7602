//! Connection settings that a URL cannot, or should not, carry.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};

use super::durability::Durability;
use crate::model::BoxError;

/// How to connect to Redis, beyond what the URL says.
///
/// ```
/// use std::time::Duration;
/// use valir::{RedisOptions, Valir};
///
/// let options = RedisOptions::new()
///     .credentials("worker", "p@ss/word")
///     .connect_timeout(Duration::from_secs(1));
/// let builder = Valir::builder().redis(options);
/// ```
#[derive(Clone)]
#[must_use]
pub struct RedisOptions {
    pub(super) login: Option<Login>,
    pub(super) sentinel_credentials: Option<Credentials>,
    pub(super) tls: TlsOptions,
    pub(super) connect_timeout: Duration,
    pub(super) durability: Durability,
    /// For a server that holds only a cache.
    pub(crate) may_evict: bool,
}

#[derive(Clone)]
pub(super) struct Credentials {
    pub user: Option<String>,
    pub password: String,
}

#[derive(Clone)]
pub(super) enum Login {
    Fixed(Credentials),
    Rotating(Arc<dyn Fn() -> BoxFuture<'static, Result<Credentials, BoxError>> + Send + Sync>),
}

/// Certificates and keys are PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct TlsOptions {
    pub roots: Vec<Vec<u8>>,
    /// A chain and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub server_name: Option<String>,
}

impl Credentials {
    fn new(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: Some(user.into()), password: password.into() }
    }
}

impl RedisOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            login: None,
            sentinel_credentials: None,
            tls: TlsOptions::default(),
            connect_timeout: Duration::from_secs(2),
            durability: Durability::default(),
            may_evict: false,
        }
    }

    /// Replaces those in the URL, and needs no percent-encoding. With `requirepass`, the user is
    /// `"default"`.
    pub fn credentials(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.login = Some(Login::Fixed(Credentials::new(user, password)));
        self
    }

    /// For credentials that rotate: `fetch` gives a user and a password for each new connection.
    ///
    /// It must return within the [`connect_timeout`](Self::connect_timeout), so keep a token for as
    /// long as it is good. It may run on Valir's own thread, and must not block. If it fails, or
    /// Redis refuses what it gave, it is asked again as if Redis were away.
    ///
    /// ```
    /// let options = valir::RedisOptions::new().credentials_with(|| async {
    ///     let token = tokio::fs::read_to_string("/run/secrets/redis-token").await?;
    ///     Ok(("worker".into(), token.trim().into()))
    /// });
    /// ```
    pub fn credentials_with<F>(mut self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(String, String), BoxError>> + Send + 'static,
    {
        let named = |(user, password)| Credentials::new(user, password);
        self.login = Some(Login::Rotating(Arc::new(move || fetch().map_ok(named).boxed())));
        self
    }

    /// For the sentinels themselves, which never get the credentials of the data servers.
    pub fn sentinel_credentials(
        mut self,
        user: impl Into<String>,
        password: impl Into<String>,
    ) -> Self {
        self.sentinel_credentials = Some(Credentials::new(user, password));
        self
    }

    /// Trusts the certificates in `pem` in place of the system's. Call it again to trust more.
    /// It needs a `rediss` URL and the feature `tls`.
    pub fn root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.tls.roots.push(pem.into());
        self
    }

    /// What to show a server that asks for a certificate: a chain and its private key, as PEM.
    pub fn client_certificate(
        mut self,
        chain: impl Into<Vec<u8>>,
        key: impl Into<Vec<u8>>,
    ) -> Self {
        self.tls.identity = Some((chain.into(), key.into()));
        self
    }

    /// The name that every server's certificate must bear. By default it is the host that is
    /// dialled, which for the nodes of a Cluster or behind Sentinel is often an IP address.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.tls.server_name = Some(name.into());
        self
    }

    /// How long one try at connecting may take. The default is 2 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Makes a call that stores jobs return only once this many replicas have them. The default
    /// is 0, with which a failover can lose the newest jobs.
    ///
    /// Without enough replicas the call fails after [`retry_for`](crate::Builder::retry_for), with
    /// an error that says that the job may have been stored.
    pub fn wait_for_replicas(mut self, replicas: u16) -> Self {
        self.durability.replicas = replicas;
        self
    }

    /// Makes a call that stores jobs return only once the primary has synced them to its
    /// append-only file. It needs Redis 7.2, and with `appendfsync everysec` takes up to a second.
    pub fn wait_for_append_only_file(mut self) -> Self {
        self.durability.on_disk = true;
        self
    }
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RedisOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = match &self.login {
            Some(Login::Fixed(credentials)) => credentials.user.as_ref(),
            _ => None,
        };
        f.debug_struct("RedisOptions")
            .field("user", &user)
            .field("connect_timeout", &self.connect_timeout)
            .field("durability", &self.durability)
            .finish_non_exhaustive()
    }
}
