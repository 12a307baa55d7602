//! The queues of one measurement: the default one, or several that take turns.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use futures_util::future::try_join_all;
use valir::{Queue, Valir};

use crate::setup::Feature;

const DEFAULT: &str = "default";

pub struct Queues {
    names: Vec<String>,
    turn: AtomicUsize,
}

impl Queues {
    pub fn new(feature: Feature) -> Self {
        let names = match feature {
            Feature::Queues(count) => (0..count).map(|number| format!("queue-{number}")).collect(),
            _ => vec![DEFAULT.to_owned()],
        };
        Self { names, turn: AtomicUsize::new(0) }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    /// The queue for the next call. A batch goes whole to one queue.
    pub fn next_name(&self) -> &str {
        &self.names[self.turn.fetch_add(1, Relaxed) % self.names.len()]
    }

    pub async fn unsettled(&self, valir: &Valir) -> Result<u64> {
        unsettled(&self.names.iter().map(|name| valir.queue(name)).collect::<Vec<_>>()).await
    }
}

pub async fn unsettled(queues: &[Queue]) -> Result<u64> {
    let all = try_join_all(queues.iter().map(Queue::stats)).await?;
    Ok(all.iter().map(|stats| stats.waiting() + stats.running).sum())
}
