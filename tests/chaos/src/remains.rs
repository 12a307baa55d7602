//! What is left in Redis and the outbox once the work is done.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::Commands;
use serde::Deserialize;
use sqlx::SqlitePool;
use valir::{Queue, Valir};
use valir_tests::{Node, Server};

use crate::{
    actor::KEPT,
    history::{Entry, History, MILLISECOND, sleep},
    jobs::{QUEUES, SUBSCRIPTIONS, TOPIC},
};

/// For a backlog that does not shrink, and for rows and keys that do not go.
const PATIENCE: Duration = Duration::from_secs(20);

/// What a namespace with live workers and subscriptions keeps, however many jobs it has run.
const FIXTURES: &[&str] = &["meta", "topics", "workers", "alive", "steps", "wake:", "history:"];

fn queues(valir: &Valir) -> impl Iterator<Item = Queue> {
    let subscriptions = SUBSCRIPTIONS.map(|name| valir.subscription(TOPIC, name));
    QUEUES.map(|name| valir.queue(name)).into_iter().chain(subscriptions)
}

/// Waits for the relays, and writes down the rows that they leave, marked or not.
pub async fn drain_outbox(database: &SqlitePool, history: &History) -> Result<()> {
    let began = Instant::now();
    loop {
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM valir_outbox");
        match count.fetch_one(database).await {
            Ok(0) => return Ok(()),
            rows if began.elapsed() > PATIENCE => {
                history.write(&Entry::Leaked(format!("{} rows of the outbox", rows?)));
                return Ok(());
            }
            _ => sleep(200 * MILLISECOND).await,
        }
    }
}

/// Returns once no job waits or runs.
pub async fn drain(valir: &Valir, limit: Instant) -> Result<()> {
    let (mut least, mut since) = (u64::MAX, Instant::now());
    loop {
        let mut busy = Vec::new();
        for queue in queues(valir) {
            let stats = queue.stats().await?;
            busy.extend((stats.waiting() + stats.running > 0).then_some((queue, stats)));
        }
        let left = busy.iter().map(|(_, stats)| stats.waiting() + stats.running).sum();
        if left == 0 {
            return Ok(());
        } else if left < least {
            (least, since) = (left, Instant::now());
        }
        let moves = since.elapsed() < PATIENCE && Instant::now() < limit;
        let busy: Vec<_> = busy.iter().map(|(queue, stats)| (queue.name(), stats)).collect();
        ensure!(moves, "jobs are stuck: {busy:?}");
        sleep(200 * MILLISECOND).await;
    }
}

/// Writes down the expired jobs and the dead letters, and deletes those.
pub async fn take_stock(valir: &Valir, history: &History) -> Result<()> {
    #[derive(Default, Deserialize)]
    struct Numbered {
        n: u64,
    }
    for queue in queues(valir) {
        history.write(&Entry::Expired(queue.stats().await?.expired));
        while let letters = queue.dead().await?
            && !letters.is_empty()
        {
            for letter in letters {
                let (id, name) = (letter.envelope.id, letter.envelope.name);
                let Numbered { n } =
                    serde_json::from_slice(&letter.envelope.payload).unwrap_or_default();
                history.write(&Entry::Dead { name, n });
                ensure!(valir.job(id).delete().await?, "dead letter {id} cannot be deleted");
            }
        }
    }
    Ok(())
}

pub async fn find_leaks(server: &Server, history: &History) -> Result<()> {
    let began = Instant::now();
    loop {
        let primaries = server.nodes.iter().filter(|node| node.is_primary());
        let leaks = primaries.map(leaks_on).collect::<Result<Vec<_>>>()?.concat();
        if leaks.is_empty() || began.elapsed() > PATIENCE / 4 {
            for key in leaks {
                history.write(&Entry::Leaked(key));
            }
            return Ok(());
        }
        sleep(500 * MILLISECOND).await;
    }
}

fn leaks_on(node: &Node) -> Result<Vec<String>> {
    let mut redis = redis::Client::open(("127.0.0.1", node.port()))?.get_connection()?;
    let keys: Vec<Vec<u8>> = redis.keys("*")?;
    // A pipeline may not be empty.
    let mut asking = redis::pipe();
    asking.ping().ignore();
    for key in &keys {
        asking.ttl(key);
    }
    let ttls: Vec<i64> = asking.query(&mut redis)?;

    let mut leaks = Vec::new();
    for (key, ttl) in keys.iter().zip(ttls) {
        let text = key.escape_ascii().to_string();
        let name = text.split_once("}:").map_or(&*text, |(_, name)| name);
        let expires = ttl != -1 && ttl <= KEPT.as_secs().cast_signed();
        if name == "counts" {
            // Anything else there corrects the length of a list, and the lists are gone.
            let fields: Vec<String> = redis.hkeys(key)?;
            let drifted = fields.iter().filter(|field| !field.starts_with("expired:"));
            leaks.extend(drifted.map(|field| format!("{text}, field {field}")));
        } else if !expires && !FIXTURES.iter().any(|fixture| name.starts_with(fixture)) {
            leaks.push(text);
        }
    }
    Ok(leaks)
}
