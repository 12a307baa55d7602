//! A connection that reconnects, reloads scripts, and resends until a deadline.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use redis::{ErrorKind, Pipeline, RedisError, RedisResult, Value, aio::MultiplexedConnection};
use tokio::time::{Instant, sleep, timeout};

use super::{format, request::Request, server::Server};
use crate::model::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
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
        Self(start.checked_add(duration))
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
            Some(_) => Self::Lasting(Error::Redis(error.to_string())),
            None => Self::Cut(error.to_string()),
        }
    }
}

/// Shared, so that whoever polls it drives it: no caller depends on another being polled.
type Connecting = Shared<BoxFuture<'static, Result<MultiplexedConnection, Fault>>>;

pub(super) struct Link {
    server: Arc<Server>,
    current: Mutex<Option<Connecting>>,
}

impl Link {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, current: Mutex::default() }
    }

    pub async fn send(&self, request: &Request, deadline: Deadline) -> Result<Value, Error> {
        let (mut pause, mut patience) = (FIRST_PAUSE, request.timeout);
        let (mut wait, mut may_have_happened) = (request.wait.as_ref(), false);
        loop {
            let connecting = self.connecting();
            let cause = match self.try_once(&connecting, request, wait.take(), &mut patience).await
            {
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
            sleep(pause.min(deadline.left())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            if deadline.0.is_some() {
                patience = deadline.left().clamp(LONGEST_PAUSE, patience.max(LONGEST_PAUSE));
            }
        }
    }

    pub fn unreachable(&self, cause: String, may_have_happened: bool) -> Error {
        Error::Unreachable { address: self.server.address.clone(), cause, may_have_happened }
    }

    async fn try_once(
        &self,
        connecting: &Connecting,
        request: &Request,
        wait: Option<&redis::Cmd>,
        patience: &mut Duration,
    ) -> Result<Value, Fault> {
        let mut connection = connecting.clone().await.map_err(|fault| {
            self.discard(connecting);
            match fault {
                Fault::Cut(cause) => Fault::Passing(cause),
                other => other,
            }
        })?;
        let Ok(reply) = timeout(*patience, run(&mut connection, request, wait)).await else {
            let cause = format!("no reply within {patience:.1?}");
            // A reply that is slow because it is large must get through in the end.
            *patience = patience.saturating_mul(2).min(request.timeout * 8);
            return Err(Fault::Cut(cause));
        };
        reply.map_err(|error| self.server.fault(&error))
    }

    fn connecting(&self) -> Connecting {
        let connect = || {
            let server = self.server.clone();
            async move { server.connect().await }.boxed().shared()
        };
        self.current.lock().get_or_insert_with(connect).clone()
    }

    /// Unless another caller has already replaced it.
    fn discard(&self, failed: &Connecting) {
        self.current.lock().take_if(|current| current.ptr_eq(failed));
    }
}

async fn run(
    connection: &mut MultiplexedConnection,
    request: &Request,
    wait: Option<&redis::Cmd>,
) -> RedisResult<Value> {
    match (transmit(connection, request, wait).await, request.script) {
        (Err(error), Some(script)) if error.code() == Some("NOSCRIPT") => {
            redis::cmd("SCRIPT").arg("LOAD").arg(script.text).exec_async(connection).await?;
            transmit(connection, request, None).await
        }
        (reply, _) => reply,
    }
}

/// Only the last command's reply counts: it checks whatever it needs of those before it.
async fn transmit(
    connection: &mut MultiplexedConnection,
    request: &Request,
    wait: Option<&redis::Cmd>,
) -> RedisResult<Value> {
    let reply = if wait.is_none() && request.staged.is_empty() {
        connection.send_packed_command(&request.command).await?
    } else {
        let mut pipeline = Pipeline::new();
        for command in wait.into_iter().chain(&request.staged).chain([&request.command]) {
            pipeline.add_command(command.clone());
        }
        let mut replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
        replies.pop().unwrap_or_default()
    };
    match reply {
        Value::ServerError(error) => Err(error.into()),
        reply => Ok(reply),
    }
}
