//! Redis and an outbox as text, which any version of either can load and a diff can show.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, SqlitePool};
use tempfile::TempDir;
use valir::JobId;
use valir_tests::Server;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// In one step, since a worker is running. For each key: its name and TTL, and a command that makes it.
const DUMP: &str = "
    local function flipped(list)
      for at = 1, #list, 2 do list[at], list[at + 1] = list[at + 1], list[at] end
      return list
    end
    local readers = {
      string = function(key) return 'SET', { redis.call('GET', key) } end,
      hash = function(key) return 'HSET', redis.call('HGETALL', key) end,
      list = function(key) return 'RPUSH', redis.call('LRANGE', key, 0, -1) end,
      set = function(key) return 'SADD', redis.call('SMEMBERS', key) end,
      zset = function(key) return 'ZADD', flipped(redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')) end,
    }
    local keys = {}
    for index, key in ipairs(redis.call('KEYS', '*')) do
      keys[index] = { key, redis.call('PTTL', key), readers[redis.call('TYPE', key).ok](key) }
    end
    return keys";

const DUMP_SQL: &str = "
    SELECT sql FROM sqlite_master WHERE name LIKE 'valir%'
    UNION ALL
    SELECT 'INSERT INTO valir_outbox_identity VALUES (1, ' || quote(id) || ')' FROM valir_outbox_identity
    UNION ALL
    SELECT 'INSERT INTO valir_outbox VALUES (' || seq || ', ' || quote(namespace) || ', ' || quote(id)
        || ', ' || format || ', ' || size || ', ' || quote(parcel) || ', ' || quote(created_at)
        || ', ' || marked || ', ' || quote(error) || ')' FROM valir_outbox";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The jobs that the checks ask for by id.
    pub ids: BTreeMap<String, JobId>,
    redis: BTreeMap<String, Key>,
    sqlite: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Key {
    ttl_ms: Option<u64>,
    command: String,
    values: Vec<String>,
}

impl Snapshot {
    /// What does not change by itself.
    pub fn without_ttls(mut self) -> Self {
        self.redis.retain(|_, key| key.ttl_ms.is_none());
        self
    }
}

pub struct Stores {
    pub redis: Server,
    pub database: SqlitePool,
    _folder: TempDir,
}

impl Stores {
    pub async fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}/outbox?mode=rwc", folder.path().display());
        let database = SqlitePool::connect(&url).await.unwrap();
        Self { redis: Server::with(&[]), database, _folder: folder }
    }

    pub async fn holding(snapshot: &Snapshot) -> Self {
        let stores = Self::empty().await;
        let bytes = |text: &String| percent_decode_str(text).collect::<Vec<u8>>();
        for (name, Key { ttl_ms, command, values }) in &snapshot.redis {
            let values: Vec<_> = values.iter().map(bytes).collect();
            stores.redis.query::<()>(redis::cmd(command).arg(bytes(name)).arg(values));
            if let Some(ttl) = ttl_ms {
                stores.redis.query::<()>(redis::cmd("PEXPIRE").arg(bytes(name)).arg(ttl));
            }
        }
        let statements = AssertSqlSafe(snapshot.sqlite.join(";\n"));
        sqlx::raw_sql(statements).execute(&stores.database).await.unwrap();
        stores
    }

    pub async fn snapshot(&self) -> Snapshot {
        let text = |bytes: &Vec<u8>| percent_encode(bytes, ESCAPED).to_string();
        let read = |key| {
            let (name, ttl, command, values): (_, i64, _, Vec<_>) =
                redis::from_redis_value(key).unwrap();
            let values = values.iter().map(text).collect();
            (text(&name), Key { ttl_ms: ttl.try_into().ok(), command, values })
        };
        let keys: Vec<redis::Value> = self.redis.call(&["EVAL", DUMP, "0"]);
        Snapshot {
            ids: BTreeMap::new(),
            redis: keys.into_iter().map(read).collect(),
            sqlite: sqlx::query_scalar(DUMP_SQL).fetch_all(&self.database).await.unwrap(),
        }
    }
}
