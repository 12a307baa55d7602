//! A stored job, as a backend hands it out.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Body, Codecs, Error, GroupId, Job, JobId, Part, Timestamp, body, limits};

#[derive(Debug, Clone)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub(crate) struct Record {
    pub id: JobId,
    pub priority: i8,
    pub tracked: bool,
    /// See [`Submission::untyped`](super::Submission::untyped).
    pub untyped: bool,
    /// Whether ending it takes nothing but deleting it.
    pub simple: bool,
    /// Whether it has been through a debounce or a throttle.
    pub windowed: bool,
    /// What the backend wants back if it succeeds, so as not to read the record again.
    pub memo: Option<Box<[u8]>>,
    /// Attempts used so far.
    pub attempts: u32,
    pub crashes: Crashes,
    pub enqueued_at: Timestamp,
    pub due: Timestamp,
    pub notes: Option<Box<Notes>>,
    /// The calls that `collect` gathered before the one in `body`.
    pub earlier: Option<Box<Calls>>,
    pub ties: Option<Box<Ties>>,
    pub body: Body,
}

/// What a worker needs to know of a job's group or schedule.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ties {
    /// The latest that it joined, or the one whose callback it is.
    pub group: Option<GroupId>,
    /// For a tick that is skipped when it is late: how long after its time it may start.
    pub grace: Option<Duration>,
}

/// Oldest first.
#[derive(Debug, Clone)]
pub(crate) struct Calls(pub Vec<Body>);

impl Record {
    pub fn blank(id: JobId) -> Self {
        Self {
            id,
            priority: 0,
            tracked: false,
            untyped: false,
            simple: false,
            windowed: false,
            memo: None,
            attempts: 0,
            crashes: Crashes::default(),
            enqueued_at: Timestamp::default(),
            due: Timestamp::default(),
            notes: None,
            earlier: None,
            ties: None,
            body: Body::default(),
        }
    }

    /// Whether it has waited longer than `expires`, or its grace, to start. One whose
    /// worker crashed may have.
    pub fn has_expired(&self, expires: Option<Duration>, now: Timestamp) -> bool {
        let grace = self.ties.as_ref().and_then(|ties| ties.grace);
        let Some(expires) = expires.into_iter().chain(grace).min() else { return false };
        let is_untouched = self.attempts == 0 && self.notes.is_none() && self.crashes.total == 0;
        // A later call that merged into it has its full time.
        is_untouched && now.since(self.due.max(self.enqueued_at)) > expires
    }

    /// Its most recent errors, oldest first.
    pub fn failures(&self) -> Vec<Failure> {
        let failures = self.notes.as_ref().map(|notes| notes.failures.clone()).unwrap_or_default();
        let mut notes = Notes { failures, ..Notes::default() };
        if self.crashes.suspicion >= Crashes::GUILTY {
            // No worker lived to write this down.
            let error = "the job kept crashing its worker, twice while it ran alone";
            notes.add_failure(self.attempts.saturating_add(1), error.into());
        }
        notes.failures
    }

    /// Every call that this job stands for, oldest first.
    pub fn calls(&self) -> impl Iterator<Item = &Body> {
        self.earlier.iter().flat_map(|calls| &calls.0).chain([&self.body])
    }

    /// Those calls as one job.
    pub fn job<J: Job>(&self, codecs: &Codecs) -> Result<J, Error> {
        // A constant, so that the rest is compiled only for a job that needs it.
        if !J::COLLECTS {
            return J::decode(&self.body.encoded(codecs));
        }
        let mut later = self.calls();
        let mut job = J::decode(&later.next().unwrap_or(&self.body).encoded(codecs))?;
        for call in later {
            job = job.absorb(J::decode(&call.encoded(codecs))?);
        }
        Ok(job)
    }
}

/// How often a job's lease expired.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Crashes {
    pub total: u8,
    /// Rises with each crash up to [`Self::SUSPECT`], and then only with crashes of runs that had
    /// their worker to themselves. A run that ends clears it.
    pub suspicion: u8,
}

impl Crashes {
    /// From here on, the job runs alone.
    pub const SUSPECT: u8 = 3;
    /// Here it is dead-lettered.
    pub const GUILTY: u8 = 5;
}

/// What earlier runs left for later ones. Only workers read it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    pub failures: Vec<Failure>,
    /// The steps of the chain that have succeeded.
    pub done: Vec<String>,
    /// What one of those steps returned.
    pub output: Option<Output>,
    /// What `save_progress` was given.
    pub progress: Option<Output>,
    /// The steps that failed permanently while others were still to be retried, with their errors.
    pub given_up: Vec<(String, String)>,
}

/// An encoded value that a run produced. No bytes at all stand for `()`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Output {
    pub codec: String,
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn encode<T: Serialize + ?Sized>(
        codecs: &Codecs,
        part: Part,
        value: &T,
        limit: usize,
    ) -> Result<Self, Error> {
        let bytes = codecs.encode(part, value)?;
        limits::check_size(part, bytes.len(), limit)?;
        Ok(Self { codec: codecs.name().into(), bytes })
    }

    pub fn decode<T: DeserializeOwned>(&self, codecs: &Codecs, part: Part) -> Result<T, Error> {
        codecs.decode(part, &self.codec, if self.bytes.is_empty() { b"null" } else { &self.bytes })
    }
}

impl Notes {
    pub fn add_failure(&mut self, attempt: u32, error: String) {
        self.failures.push(Failure { attempt, error: shortened(error) });
        self.failures.drain(..self.failures.len().saturating_sub(limits::FAILURES));
    }

    pub fn give_up(&mut self, step: &str, error: String) {
        self.given_up.push((step.into(), shortened(error)));
    }

    pub fn stored(&self) -> Vec<u8> {
        body::append(self, Vec::new())
    }
}

fn shortened(mut error: String) -> String {
    error.truncate(error.floor_char_boundary(limits::ERROR_TEXT));
    error
}

/// One failed attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Which attempt it was. The first is 1.
    pub attempt: u32,
    /// The error and its sources, cut at 8 KiB.
    pub error: String,
}

/// A job without its type: what the raw layer gives to a consumer.
#[derive(Clone)]
#[non_exhaustive]
pub struct Envelope {
    /// The job's id.
    pub id: JobId,
    /// The job's stored name.
    pub name: String,
    /// The queue that it is in.
    pub queue: String,
    /// The encoded payload.
    pub payload: Vec<u8>,
    /// Attempts used so far: 0 during the first run.
    pub attempts: u32,
    /// Attempts after which it is dead-lettered.
    pub max_attempts: u32,
    /// When it was enqueued, on the server's clock.
    pub created_at: SystemTime,
    /// How long the claim lasts unless it is extended. Zero if the job was only looked up.
    pub lease: Duration,
    /// The key that it was enqueued with.
    pub idempotency_key: Option<String>,
    /// Higher runs first.
    pub priority: i8,
}

impl Envelope {
    pub(crate) fn new(record: &Record, queue: &str, lease: Duration) -> Self {
        let head = record.body.head();
        Self {
            id: record.id,
            name: head.name.into(),
            queue: queue.into(),
            payload: record.body.payload().into(),
            attempts: record.attempts,
            max_attempts: head.retry.attempts(),
            created_at: record.enqueued_at.into(),
            lease,
            idempotency_key: head.idempotency_key.map(Into::into),
            priority: record.priority,
        }
    }
}

/// Leaves out the payload and the key, which do not belong in logs.
impl fmt::Debug for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("id", &self.id)
            .field("name", &self.name)
            .field("queue", &self.queue)
            .field("attempts", &self.attempts)
            .field("max_attempts", &self.max_attempts)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}
