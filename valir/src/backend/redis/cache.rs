//! The shared layer of a cache on Redis, and the channel on which its instances hear of changes.
//!
//! A notice is an origin, `k` or `p`, and then keys or prefixes with a byte between them that no
//! text holds.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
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
                if let Ok(pubsub) = server.subscribe(&channel).await {
                    audience.connected();
                    notify.notify_one();
                    hear(pubsub, QUIET, |notice| pass_on(notice, &*audience)).await;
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
        let any_prefix = self.spread.prefix("");
        let (mut cursor, mut removed) = (0_u64, 0);
        loop {
            let mut step = Request::script(&library::CACHE_SWEEP, &any_prefix);
            step.arg(cursor).arg(&pattern).arg(any_prefix.len() + "entry:".len());
            step.arg(&self.channel).arg(notice(Origin::NOBODY, KEYS, ""));
            let values: u64;
            (cursor, values) = reply(self.redis.0.read(step).await?)?;
            removed += values;
            if cursor == 0 {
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
