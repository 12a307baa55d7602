//! What every process writes down. All of them, and Redis, read this machine's clock.

use std::{
    ops::Range,
    path::Path,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use valir_tests::Journal;

use crate::plan::Fault;

/// A time since the epoch, or a duration.
pub type Micros = u64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000_000;

pub fn now() -> Micros {
    micros(SystemTime::now())
}

pub fn micros(time: SystemTime) -> Micros {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_micros().try_into().unwrap_or(Micros::MAX)
}

pub async fn sleep(time: Micros) {
    tokio::time::sleep(Duration::from_micros(time)).await;
}

/// One process. A restart makes another.
pub type ActorId = u32;

/// A handler. With a number, it names one piece of work that should be done once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Plain,
    Large,
    Contextual,
    Slow,
    Delayed,
    Flaky,
    Snoozed,
    Doomed,
    Cancellable,
    Idempotent,
    Tracked,
    Serial,
    Unique,
    Debounced,
    Throttled,
    Collected,
    Limited,
    Rated,
    Expiring,
    FirstStep,
    SecondStep,
    Delivery,
    SerialDelivery,
    Member,
    Callback,
    Tick,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    Call(Call),
    /// Written when it ends, and also when it begins if it takes any time.
    Run(Run),
    Blow(Blow),
    /// A dead letter that was there at the end.
    Dead {
        name: String,
        n: u64,
    },
    /// How many jobs Redis says have expired.
    Expired(u64),
    /// A key, or rows of the outbox, that outlived the work.
    Leaked(String),
    /// Something that a process saw for itself to be wrong.
    Wrong(String),
}

/// A call that got a definite answer. Any other may or may not have taken effect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub kind: Kind,
    pub numbers: Range<u64>,
    pub key: u64,
    pub route: Route,
    pub span: Range<Micros>,
    pub answer: Answer,
}

impl Call {
    pub fn size(&self) -> u64 {
        self.numbers.end - self.numbers.start
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    Direct,
    /// The call is a transaction. Relays wait for a replica as producers do, so the checker holds
    /// its jobs to all that it holds the others to.
    Outbox,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// In Redis, or by a commit.
    Stored,
    /// The error said that nothing was stored, or the transaction is rolled back.
    Refused,
    Cancelled,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Run {
    pub kind: Kind,
    pub n: u64,
    pub key: u64,
    pub by: ActorId,
    pub token: u64,
    pub attempt: u32,
    pub began: Micros,
    pub end: Option<(Micros, Outcome)>,
}

impl Run {
    /// When Redis handed the job out. The top byte of a token is its partition.
    pub fn claimed(&self) -> Micros {
        self.token % (1 << 56)
    }

    pub fn ended(&self) -> Option<Micros> {
        self.end.map(|(time, _)| time)
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.end.map(|(_, outcome)| outcome)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    Failed,
    Snoozed,
    GaveUp,
}

/// A fault as it happened. `span` starts before it and ends after it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blow {
    pub fault: Fault,
    /// `None` for Redis.
    pub victim: Option<ActorId>,
    pub span: Range<Micros>,
}

pub struct History {
    entries: Journal<Entry>,
    /// The size of each stored call again, so that it is cheap to count them during the run.
    sizes: Journal<u64>,
}

const ENTRIES: &str = "history.jsonl";

impl History {
    pub fn open(folder: &Path) -> Self {
        let (entries, sizes) = (folder.join(ENTRIES), folder.join("sizes.jsonl"));
        Self { entries: Journal::open(entries), sizes: Journal::open(sizes) }
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(ENTRIES).is_file()
    }

    pub fn write(&self, entry: &Entry) {
        self.entries.write(entry);
        if let Entry::Call(call @ Call { answer: Answer::Stored, .. }) = entry {
            self.sizes.write(&call.size());
        }
    }

    pub fn wrong(&self, what: String) {
        self.write(&Entry::Wrong(what));
    }

    pub fn read(&self) -> Vec<Entry> {
        self.entries.read()
    }

    pub fn stored(&self) -> u64 {
        self.sizes.read().iter().sum()
    }
}
