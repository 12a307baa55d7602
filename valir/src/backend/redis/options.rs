//! Connection settings that a URL cannot, or should not, carry.

use std::{fmt, time::Duration};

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
    pub(super) credentials: Option<(String, String)>,
    pub(super) connect_timeout: Duration,
    /// For a server that holds only a cache.
    pub(crate) may_evict: bool,
}

impl RedisOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self { credentials: None, connect_timeout: Duration::from_secs(2), may_evict: false }
    }

    /// Replaces those in the URL, and needs no percent-encoding. With `requirepass`, the user is
    /// `"default"`.
    pub fn credentials(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.credentials = Some((user.into(), password.into()));
        self
    }

    /// How long one try at connecting may take. The default is 2 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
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
        f.debug_struct("RedisOptions")
            .field("user", &self.credentials.as_ref().map(|(user, _)| user))
            .field("connect_timeout", &self.connect_timeout)
            .finish_non_exhaustive()
    }
}
