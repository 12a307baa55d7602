//! One call to Redis, kept whole so that it can be resent.

use std::time::Duration;

use redis::{Arg, Cmd, FromRedisValue, ToRedisArgs, Value};

use super::library::Script;
use crate::model::{Error, JobId};

/// How long a reply may take, beyond the time to move the request's bytes.
pub(super) const REPLY_TIME: Duration = Duration::from_secs(3);
const SLOWEST_BYTES_PER_MS: usize = 2 << 10;

pub(super) struct Request {
    pub command: Cmd,
    pub script: Option<&'static Script>,
    /// Sent ahead of the command, each time.
    pub staged: Vec<Cmd>,
    /// A blocking command that holds the command back, the first time.
    pub wait: Option<Cmd>,
    /// A harmless write, if the reply is to wait for what the options ask: see `Durability`.
    pub confirm: Option<Cmd>,
    /// For a command without keys: one whose primary it goes to.
    pub route: Option<String>,
    pub timeout: Duration,
    /// Whether trying again soon matters more than waiting for a slow server: then no try outlasts
    /// `timeout`, connecting included.
    pub urgent: bool,
}

impl Request {
    pub fn command(command: Cmd) -> Self {
        Self {
            command,
            script: None,
            staged: Vec::new(),
            wait: None,
            confirm: None,
            route: None,
            timeout: REPLY_TIME,
            urgent: false,
        }
    }

    pub fn script(script: &'static Script, prefix: &str) -> Self {
        let mut command = Cmd::with_capacity(24, 512);
        command.arg("FCALL").arg(&script.function).arg("1").arg(prefix);
        Self { script: Some(script), ..Self::command(command) }
    }

    /// The key that decides which shard it goes to: a script's prefix, or a command's first.
    pub fn key(&self) -> &[u8] {
        let place = if self.script.is_some() { 3 } else { 1 };
        match (&self.route, self.command.args_iter().nth(place)) {
            (Some(key), _) => key.as_bytes(),
            (None, Some(Arg::Simple(key))) => key,
            _ => b"",
        }
    }

    pub fn arg(&mut self, value: impl ToRedisArgs) -> &mut Self {
        self.command.arg(value);
        self
    }

    pub fn id(&mut self, id: JobId) -> &mut Self {
        self.arg(&id.as_bytes()[..])
    }

    pub fn allow_time_for(&mut self, bytes: usize) {
        self.timeout += Duration::from_millis((bytes / SLOWEST_BYTES_PER_MS) as u64);
    }
}

pub(super) fn reply<T: FromRedisValue>(value: Value) -> Result<T, Error> {
    // The crate's error quotes the value, which may be a payload.
    T::from_redis_value(value).map_err(|_| garbled())
}

pub(super) fn bytes(value: Value) -> Result<Vec<u8>, Error> {
    match value {
        Value::BulkString(bytes) => Ok(bytes),
        _ => Err(garbled()),
    }
}

pub(super) fn list(value: Value) -> Result<Vec<Value>, Error> {
    match value {
        Value::Array(values) => Ok(values),
        _ => Err(garbled()),
    }
}

pub(super) fn tuple<const N: usize>(value: Value) -> Result<[Value; N], Error> {
    list(value)?.try_into().map_err(|_| garbled())
}

pub(super) fn garbled() -> Error {
    Error::Redis("its reply has an unexpected form".into())
}
