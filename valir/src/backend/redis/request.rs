//! One call to Redis, kept whole so that it can be resent.

use std::{sync::LazyLock, time::Duration};

use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};

use crate::model::{Error, JobId};

pub(super) struct Loadable {
    pub text: &'static str,
    hash: String,
}

pub(super) type Script = LazyLock<Loadable>;

macro_rules! scripts {
    ($($name:ident)*) => {$(
        pub(super) static $name: Script = LazyLock::new(|| {
            let text = valir_lua::$name.text;
            Loadable { text, hash: redis::Script::new(text).get_hash().into() }
        });
    )*};
}

scripts!(ENQUEUE EXCHANGE RENEW CHECKPOINT AMEND PURGE FLOW DECLARE POKE LOOK_UP ENDING STATS DEAD);

/// How long a reply may take, beyond the time to move the request's bytes.
const REPLY_TIME: Duration = Duration::from_secs(3);
const SLOWEST_BYTES_PER_MS: usize = 2 << 10;

pub(super) struct Request {
    pub command: Cmd,
    pub script: Option<&'static Script>,
    /// Sent ahead of the command, each time.
    pub staged: Vec<Cmd>,
    /// A blocking command that holds the command back, the first time.
    pub wait: Option<Cmd>,
    pub timeout: Duration,
}

impl Request {
    pub fn command(command: Cmd) -> Self {
        Self { command, script: None, staged: Vec::new(), wait: None, timeout: REPLY_TIME }
    }

    pub fn script(script: &'static Script, prefix: &str) -> Self {
        let mut command = Cmd::with_capacity(24, 512);
        command.arg("EVALSHA").arg(&script.hash).arg("1").arg(prefix);
        Self { script: Some(script), ..Self::command(command) }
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
