//! Calls the scripts as functions of a library, and loads that where it is missing.
//!
//! Some services have no `FUNCTION`, some ACLs forbid it, and a full Redis refuses to load a
//! library. There the scripts run through `EVALSHA`, which is slower and otherwise the same.

use std::sync::{LazyLock, OnceLock};

use redis::{Arg, Cmd, RedisError, RedisResult, aio::MultiplexedConnection};

/// Named after its text, so that different releases can share a server.
static NAME: LazyLock<String> =
    LazyLock::new(|| format!("valir_{}", &hash(&valir_lua::library(""))[..12]));

pub(super) struct Entry {
    source: valir_lua::Script,
    pub function: String,
    standalone_hash: OnceLock<String>,
}

pub(super) type Script = LazyLock<Entry>;

macro_rules! scripts {
    ($($name:ident)*) => {$(
        pub(super) static $name: Script = LazyLock::new(|| Entry::new(valir_lua::$name));
    )*};
}

scripts!(ENQUEUE EXCHANGE RENEW CHECKPOINT AMEND PURGE FLOW DECLARE TAKE_PENDING SWEEP_PENDING TOPIC BROADCAST POKE LOOK_UP ENDING STATS DEAD);
scripts!(WORKERS OUTLINE PROBE);
scripts!(SCHEDULE UNSCHEDULE PLAN SCHEDULES FILL_GROUP CANCEL_GROUP GROUPS END_PURGE);
scripts!(LOCK LIMIT);
scripts!(PARTITIONS);
scripts!(TURN RELAY);
scripts!(SCAN QUEUES WHEREABOUTS HISTORY RECORD_HISTORY SERVER_INFO);
#[cfg(feature = "cache")]
scripts!(CACHE_READ CACHE_WRITE CACHE_DROP CACHE_SWEEP);

impl Entry {
    fn new(source: valir_lua::Script) -> Self {
        Self {
            source,
            function: format!("{}_{}", *NAME, source.name),
            standalone_hash: OnceLock::new(),
        }
    }

    pub fn grows(&self) -> bool {
        self.source.grows()
    }

    /// `call`, which is an `FCALL`, as an `EVALSHA`.
    pub fn as_standalone(&self, call: &Cmd) -> Cmd {
        let mut command = redis::cmd("EVALSHA");
        command.arg(self.standalone_hash.get_or_init(|| hash(&self.source.standalone())));
        for argument in call.args_iter().skip(2) {
            if let Arg::Simple(bytes) = argument {
                command.arg(bytes);
            }
        }
        command
    }

    pub async fn load_standalone(&self, connection: &mut MultiplexedConnection) -> RedisResult<()> {
        redis::cmd("SCRIPT").arg("LOAD").arg(self.source.standalone()).exec_async(connection).await
    }
}

pub(super) async fn load(connection: &mut MultiplexedConnection) -> RedisResult<()> {
    let mut command = redis::cmd("FUNCTION");
    command.arg("LOAD").arg("REPLACE").arg(valir_lua::library(&NAME)).exec_async(connection).await
}

pub(super) fn is_missing(error: &RedisError) -> bool {
    error.code() == Some("ERR")
        && error.detail().is_some_and(|text| text.starts_with("Function not found"))
}

/// Whether `FCALL` or `FUNCTION` itself was refused, so that nothing ran.
pub(super) fn is_forbidden(error: &RedisError) -> bool {
    let text = error.detail().unwrap_or_default().to_lowercase();
    let names_it =
        ["'fcall'", "'function'", "'function|load'"].iter().any(|command| text.contains(command));
    names_it && (error.code() == Some("NOPERM") || text.starts_with("unknown command"))
}

fn hash(text: &str) -> String {
    redis::Script::new(text).get_hash().into()
}
