//! A connection that reconnects, and resends until a deadline.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use redis::{Cmd, ErrorKind, RedisError, Value};
use tokio::time::{Instant, sleep, timeout};

use super::{
    connection::{Connection, Sharing},
    format, library,
    request::{REPLY_TIME, Request},
    server::Server,
};
use crate::model::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const SHORTEST_TRY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// When to stop resending.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(duration: Duration) -> Self {
        Self::since(Instant::now(), duration)
    }

    pub fn since(start: Instant, duration: Duration) -> Self {
        Self(Some(start + duration.min(Duration::from_hours(24 * 365))))
    }

    pub fn left(self) -> Duration {
        self.0.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
    }
}

/// Why one try failed.
#[derive(Debug, Clone)]
pub(super) enum Fault {
    /// The connection failed after the request may have left.
    Cut(String),
    /// The request did not run, and may if it is sent again.
    Passing(String),
    /// Sending it again will not help.
    Lasting(Error),
}

impl Fault {
    pub fn new(error: &RedisError, address: &str) -> Self {
        let denied = || Self::Lasting(Error::Authentication { address: address.into() });
        match error.code() {
            _ if error.kind() == ErrorKind::AuthenticationFailed => denied(),
            Some("NOAUTH" | "WRONGPASS") => denied(),
            Some("OOM") => Self::Lasting(Error::OutOfMemory),
            Some("FORMAT") => {
                let found =
                    error.detail().and_then(|detail| detail.split(' ').next()?.parse().ok());
                Self::Lasting(format::newer(found.unwrap_or(u32::MAX)))
            }
            Some(
                "LOADING" | "BUSY" | "READONLY" | "MASTERDOWN" | "MISCONF" | "NOREPLICAS"
                | "NOSCRIPT" | "UNBLOCKED",
            ) => Self::Passing(error.to_string()),
            // It was flushed between being loaded and being called.
            _ if library::is_missing(error) => Self::Passing(error.to_string()),
            Some(_) => Self::Lasting(Error::Redis(error.to_string())),
            None => Self::Cut(error.to_string()),
        }
    }
}

/// Shared, so that whoever polls it drives it: no caller depends on another being polled.
type Connecting = Shared<BoxFuture<'static, Result<Connection, Fault>>>;

pub(super) struct Link {
    server: Arc<Server>,
    sharing: Sharing,
    current: Mutex<Option<Connecting>>,
}

impl Link {
    pub fn new(server: Arc<Server>, sharing: Sharing) -> Self {
        Self { server, sharing, current: Mutex::default() }
    }

    pub async fn send(&self, request: &Request, deadline: Deadline) -> Result<Value, Error> {
        let (mut pause, mut patience) = (FIRST_PAUSE, request.timeout);
        let (mut wait, mut may_have_happened) = (request.wait.as_ref(), false);
        loop {
            let (connecting, began) = (self.connecting(), Instant::now());
            // Even a call with no time left gets a fair try, and a large one the time to be sent.
            let fair = SHORTEST_TRY + request.timeout.saturating_sub(REPLY_TIME);
            let limit = patience.min(deadline.left().max(fair));
            let cause = match self.try_once(&connecting, request, wait.take(), limit).await {
                Ok(reply) => return Ok(reply),
                Err(Fault::Lasting(error)) if !may_have_happened || deadline.0.is_none() => {
                    return Err(error);
                }
                // The caller must learn that the first try may have been stored.
                Err(Fault::Lasting(error)) => return Err(self.unreachable(error.to_string(), true)),
                Err(Fault::Passing(cause)) => cause,
                Err(Fault::Cut(cause)) => {
                    may_have_happened = true;
                    cause
                }
            };
            self.discard(&connecting);
            if pause == FIRST_PAUSE {
                tracing::warn!(
                    address = self.server.address,
                    cause,
                    "a call to Redis failed; retrying"
                );
            }
            if deadline.left().is_zero() {
                return Err(self.unreachable(cause, may_have_happened));
            }
            if began.elapsed() >= patience && !request.urgent {
                // A reply that is slow because it is large must get through in the end.
                patience = (patience * 2).min(request.timeout * 8);
            }
            sleep(pause.saturating_sub(began.elapsed()).min(deadline.left())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub fn unreachable(&self, cause: String, may_have_happened: bool) -> Error {
        Error::Unreachable { address: self.server.address.clone(), cause, may_have_happened }
    }

    async fn try_once(
        &self,
        connecting: &Connecting,
        request: &Request,
        wait: Option<&Cmd>,
        limit: Duration,
    ) -> Result<Value, Fault> {
        let mut sent = false;
        let trying = async {
            let mut connection = connecting.clone().await.map_err(|fault| {
                self.discard(connecting);
                match fault {
                    Fault::Cut(cause) => Fault::Passing(cause),
                    other => other,
                }
            })?;
            sent = true;
            connection.run(request, wait).await.map_err(|error| self.server.fault(&error))
        };
        match timeout(limit, trying).await {
            Ok(reply) => reply,
            Err(_) if sent => Err(Fault::Cut(format!("no reply within {limit:.1?}"))),
            Err(_) => Err(Fault::Passing(format!("no connection within {limit:.1?}"))),
        }
    }

    fn connecting(&self) -> Connecting {
        let connect = || {
            let (server, sharing) = (self.server.clone(), self.sharing);
            async move { server.connect(sharing).await }.boxed().shared()
        };
        let mut current = self.current.lock();
        current.take_if(|current| matches!(current.peek(), Some(Ok(open)) if open.is_closed()));
        current.get_or_insert_with(connect).clone()
    }

    /// Unless another caller has already replaced it.
    fn discard(&self, failed: &Connecting) {
        self.current.lock().take_if(|current| current.ptr_eq(failed));
    }
}
