//! The shared layer of a cache on Redis, and the channel on which its instances hear of changes.
//!
//! A notice is an origin, `k` or `p`, and then keys or prefixes with a byte between them that no
//! text holds.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use redis::{Cmd, Value};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Redis, format, library,
    listener::{RECHECK, hear},
    request::{self, REPLY_TIME, Request, reply},
    spread::{Spread, millis},
    topology::Node,
};
use crate::{
    backend::{
        Patience, background,
        cache::{Audience, CacheStore, Change, Changed, Condition, Entry, Origin, Write, Written},
    },
    model::Error,
};

const KEYS: u8 = b'k';
const PREFIXES: u8 = b'p';
const SEPARATOR: u8 = 0xFF;

/// About how many keys one step of a sweep looks at, or removes.
const STEP: usize = 400;

/// A silent connection is noticed within twice this, and until then stale values are served.
const QUIET: Duration = Duration::from_secs(1);

pub(super) struct RedisCache {
    redis: Redis,
    spread: Spread,
    channel: String,
    listening: OnceLock<AbortOnDropHandle<()>>,
}

impl RedisCache {
    pub fn new(redis: Redis, name: &str) -> Self {
        let kind = format!("cache:{}", format::escape(name));
        let spread = Spread::new(&redis.0.settings.namespace, &kind);
        let channel = format!("{}changes}}", spread.stem);
        Self { redis, spread, channel, listening: OnceLock::new() }
    }

    /// Each of the cache's prefixes, with the server that holds it.
    async fn shards(&self) -> Result<Vec<(String, Arc<Node>)>, Error> {
        let client = &self.redis.0;
        let locate = async |prefix: String| {
            if !client.server.is_single() {
                // It is answered only by the right server, and only while its slot is at rest.
                client.read(Request::command(Cmd::exists(&prefix))).await?;
            }
            let node = client.server.topology.primary(prefix.as_bytes()).await;
            Ok((prefix, node.map_err(|fault| client.link.unreachable(fault.cause(), true))?))
        };
        try_join_all(self.spread.prefixes().map(locate)).await
    }

    /// Removes what matches `pattern` from the server that holds `prefix`.
    async fn sweep_shard(&self, prefix: &str, pattern: &str) -> Result<u64, Error> {
        let (mut cursor, mut removed) = (0_u64, 0);
        let mut found = HashMap::<String, Vec<String>>::new();
        loop {
            let mut scan = Request::command(redis::cmd("SCAN"));
            scan.arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(STEP);
            scan.route = Some(prefix.into());
            let entries: Vec<String>;
            (cursor, entries) = reply(self.redis.0.read(scan).await?)?;
            for (own, rest) in entries.iter().filter_map(|it| it.split_at_checked(prefix.len())) {
                found
                    .entry(own.into())
                    .or_default()
                    .extend(rest.strip_prefix("entry:").map(Into::into));
            }
            let due = found.extract_if(|_, keys| cursor == 0 || keys.len() >= STEP);
            let steps: Vec<_> = due.map(|(own, keys)| self.remove(own, keys)).collect();
            removed += try_join_all(steps).await?.into_iter().sum::<u64>();
            if cursor == 0 {
                return Ok(removed);
            }
        }
    }

    async fn remove(&self, prefix: String, keys: Vec<String>) -> Result<u64, Error> {
        let mut step = Request::script(&library::CACHE_SWEEP, &prefix);
        step.arg(&self.channel).arg(notice(Origin::NOBODY, KEYS, "")).arg(keys);
        reply(self.redis.0.read(step).await?)
    }
}

#[async_trait]
impl CacheStore for RedisCache {
    async fn subscribe(&self, audience: Arc<dyn Audience>) -> Result<(), Error> {
        self.redis.check().await?;
        let (client, subscribed) = (&self.redis.0, Arc::new(Notify::new()));
        let (server, channel) = (client.server.clone(), self.channel.clone());
        let notify = subscribed.clone();
        let listening = async move {
            loop {
                if let Ok(subscription) = server.subscribe(&channel).await {
                    audience.connected();
                    notify.notify_one();
                    hear(subscription, QUIET, |notice| pass_on(notice, &*audience)).await;
                    audience.disconnected();
                }
                sleep(RECHECK).await;
            }
        };
        let task = AbortOnDropHandle::new(background::runtime()?.spawn(listening));
        self.listening.get_or_init(|| task);

        let patience = client.settings.retry_for.max(REPLY_TIME);
        timeout(patience, subscribed.notified()).await.map_err(|_| {
            let channel = &self.channel;
            Error::Redis(format!("cannot subscribe to {channel:?}; does an ACL forbid channels?"))
        })
    }

    async fn read(&self, key: &str, reserve: Option<Entry>) -> Result<Option<Entry>, Error> {
        let mut request = Request::script(&library::CACHE_READ, &self.spread.prefix(key));
        request.arg(key);
        if let Some(Entry { bytes, ttl }) = reserve {
            request.arg(&bytes[..]).arg(millis(ttl));
        }
        let [bytes, ttl] = match self.redis.0.read(request).await? {
            Value::Nil => return Ok(None),
            found => request::tuple(found)?,
        };
        let ttl = Duration::from_millis(reply(ttl)?);
        Ok(Some(Entry { bytes: request::bytes(bytes)?.into(), ttl }))
    }

    async fn write(&self, write: Write<'_>) -> Result<Written, Error> {
        let Write { key, condition, change, origin } = write;
        let script = match change {
            Change::Put(_) | Change::Add(..) => &library::CACHE_WRITE,
            Change::Expire(_) | Change::Remove => &library::CACHE_DROP,
        };
        let request = Request::script(script, &self.spread.prefix(key));
        let written =
            self.redis.0.send_once(request, self.redis.0.deadline(Patience::Brief), |request| {
                request.arg(&self.channel).arg(notice(origin, KEYS, key)).arg(key);
                match condition {
                    Condition::Any => request.arg("any"),
                    Condition::Absent => request.arg("absent"),
                    Condition::Present => request.arg("present"),
                    Condition::Is(bytes) => request.arg("is").arg(&bytes[..]),
                };
                match change {
                    Change::Put(Entry { bytes, ttl }) => {
                        request.allow_time_for(bytes.len());
                        request.arg("put").arg(&bytes[..]).arg(millis(ttl))
                    }
                    Change::Add(amount, ttl) => request.arg("add").arg(amount).arg(millis(ttl)),
                    Change::Expire(ttl) => request.arg("expire").arg(millis(ttl)),
                    Change::Remove => request.arg("remove"),
                };
            });
        match reply::<String>(written.await?)?.as_str() {
            "" => Ok(Written::No),
            "+" => Ok(Written::Yes),
            sum => sum[1..].parse().map(Written::Sum).map_err(|_| request::garbled()),
        }
    }

    async fn sweep(&self, prefix: &str) -> Result<u64, Error> {
        let pattern = format!("{}??}}:entry:{}*", literal(&self.spread.stem), literal(prefix));
        let (mut shards, mut removed) = (self.shards().await?, 0);
        loop {
            let mut scanned: Vec<&Arc<Node>> = Vec::new();
            for (tag, node) in &shards {
                if !scanned.iter().any(|other| Arc::ptr_eq(node, other)) {
                    removed += self.sweep_shard(tag, &pattern).await?;
                    scanned.push(node);
                }
            }
            // Entries that changed servers meanwhile may have slipped past both scans.
            let before = std::mem::replace(&mut shards, self.shards().await?);
            if before.iter().zip(&shards).all(|((_, a), (_, b))| Arc::ptr_eq(a, b)) {
                break;
            }
        }
        // An instance may still hold an entry that Redis has evicted.
        let last = Cmd::publish(&self.channel, notice(Origin::NOBODY, PREFIXES, prefix));
        self.redis.0.read(Request::command(last)).await?;
        Ok(removed)
    }
}

fn notice(origin: Origin, kind: u8, text: &str) -> Vec<u8> {
    [&origin.0[..], &[kind], text.as_bytes()].concat()
}

/// What cannot be understood may have been about anything.
fn pass_on(notice: &[u8], audience: &dyn Audience) {
    let everything = || audience.changed(Changed::Prefix(""), Origin::NOBODY);
    let Some((origin, [kind, texts @ ..])) = notice.split_first_chunk() else {
        return everything();
    };
    for text in texts.split(|byte| *byte == SEPARATOR) {
        match (*kind, str::from_utf8(text)) {
            (KEYS, Ok(key)) => audience.changed(Changed::Key(key), Origin(*origin)),
            (PREFIXES, Ok(prefix)) => audience.changed(Changed::Prefix(prefix), Origin(*origin)),
            _ => everything(),
        }
    }
}

/// A pattern for `SCAN` that matches `text` alone.
fn literal(text: &str) -> String {
    let escape = |c| matches!(c, '*' | '?' | '[' | ']' | '\\').then_some('\\');
    text.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
}
