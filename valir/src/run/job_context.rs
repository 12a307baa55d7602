//! What a handler can know about its run, and ask of it.

use std::{
    any::TypeId,
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::OnceCell, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Holding, Host, Scope};
use crate::{
    backend::Checkpoint,
    client::Group,
    model::{
        Body, Codecs, Contexts, Envelope, Error, EventEnvelope, JobError, JobId, Notes, Output,
        Part, Record, Retry, Shared, limits,
    },
};

/// The run that a handler is in. Take it as a `&JobContext` parameter.
///
/// ```
/// use valir::{JobContext, JobResult, job};
///
/// #[job]
/// async fn export(pages: u32, job: &JobContext) -> JobResult {
///     let first = job.progress::<u32>()?.unwrap_or(0);
///     for page in first..pages {
///         job.check_cancelled()?;
///         println!("page {page}, on attempt {}", job.attempt());
///         job.save_progress(&(page + 1)).await?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct JobContext(pub(super) Arc<Run>);

pub(super) struct Run {
    pub holding: Arc<Holding>,
    pub record: Record,
    /// The job type's options, for what the record leaves open.
    fallback: &'static Retry,
    started: Started,
    pub contexts: OnceLock<Contexts>,
    /// One for each provider, made when the first is needed.
    pub services: OnceLock<Box<[OnceCell<Shared>]>>,
    /// Whether a blocking handler is running, which cannot be aborted.
    pub on_thread: AtomicBool,
    /// Whether it is its timeout alone that told it to stop.
    pub timed_out: AtomicBool,
    pub ledger: Mutex<Ledger>,
}

/// What this run adds to the job's notes.
#[derive(Default)]
pub(super) struct Ledger {
    pub done: Vec<&'static str>,
    pub given_up: Vec<(&'static str, String)>,
    pub output: Option<Box<Output>>,
    progress: Option<Box<Output>>,
    /// When the first handler was called.
    pub started: Option<Instant>,
    /// Whether the store may have been told of that.
    pub start_reported: bool,
}

/// A run that a draining worker starts is meant to finish, so the stop signal is not for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Started {
    BeforeStop,
    WhileDraining,
}

impl JobContext {
    pub(crate) fn new(
        holding: Arc<Holding>,
        record: Record,
        fallback: &'static Retry,
        started: Started,
    ) -> Self {
        Self(Arc::new(Run {
            holding,
            record,
            fallback,
            started,
            contexts: OnceLock::new(),
            services: OnceLock::new(),
            on_thread: AtomicBool::new(false),
            timed_out: AtomicBool::new(false),
            ledger: Mutex::default(),
        }))
    }

    /// For work that never was in a queue.
    pub(crate) fn in_process(host: &Arc<Host>, record: Record, contexts: Contexts) -> Self {
        const ONCE: &Retry = &Retry { max_attempts: Some(1), ..Retry::UNSET };
        let started =
            if host.stopping.is_cancelled() { Started::WhileDraining } else { Started::BeforeStop };
        let now = SystemTime::now().into();
        let record = Record { enqueued_at: now, due: now, ..record };
        let job = Self::new(Holding::new(host.clone(), None, now), record, ONCE, started);
        job.0.contexts.get_or_init(|| contexts);
        job
    }

    /// The job's id, which is the same in every attempt.
    pub fn id(&self) -> JobId {
        self.0.record.id
    }

    /// The name that the job was enqueued under.
    pub fn name(&self) -> &str {
        self.body().name()
    }

    /// The queue that it came from. Empty for `invoke` and `submit`.
    pub fn queue(&self) -> &str {
        self.0.holding.lease.as_ref().map_or("", |lease| &lease.queue)
    }

    /// Which attempt this is. The first is 1. Crashes, snoozes and shutdowns use none.
    pub fn attempt(&self) -> u32 {
        self.0.record.attempts.saturating_add(1)
    }

    /// The attempt after which a failure is dead-lettered.
    pub fn max_attempts(&self) -> u32 {
        if self.0.holding.lease.is_some() { self.retry().attempts() } else { 1 }
    }

    /// When the job was enqueued, on the server's clock.
    pub fn enqueued_at(&self) -> SystemTime {
        self.0.record.enqueued_at.into()
    }

    /// When this attempt was due, on the server's clock.
    pub fn scheduled_for(&self) -> SystemTime {
        self.0.record.due.into()
    }

    /// The [id](crate::Worker::id) of the worker that runs it.
    pub fn worker_id(&self) -> &str {
        &self.host().id
    }

    /// A number that grows with each delivery of this job. A store that refuses writes with a
    /// lower one than it has seen is safe from a frozen worker that wakes up late.
    pub fn fencing_token(&self) -> u64 {
        self.0.holding.lease.as_ref().map_or(0, crate::backend::LeaseId::fencing_token)
    }

    /// Completes when the handler should stop: the job was cancelled or timed out, its lease was
    /// lost, or the worker is shutting down.
    ///
    /// Return an error then. `Ok` always means that the job is finished.
    pub async fn cancelled(&self) {
        tokio::select! {
            () = self.stop_signal().cancelled() => {}
            () = self.0.holding.cancelled(self.id()) => {}
        }
    }

    /// Whether [`cancelled`](Self::cancelled) has fired.
    pub fn is_cancelled(&self) -> bool {
        self.0.holding.is_cancelled(self.id()) || self.was_stopped()
    }

    /// Fails once [`cancelled`](Self::cancelled) has fired, for use with `?` in a loop.
    pub fn check_cancelled(&self) -> Result<(), Error> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Stores up to 64 KiB that later runs of this job, after a failure or a crash, get from
    /// [`progress`](Self::progress).
    pub async fn save_progress<T: Serialize + Sync + ?Sized>(
        &self,
        progress: &T,
    ) -> Result<(), Error> {
        let encoded =
            Output::encode(self.codecs(), Part::Progress(self.name()), progress, limits::PROGRESS)?;
        self.0.ledger.lock().progress = Some(Box::new(encoded));
        let Some(lease) = &self.0.holding.lease else { return Ok(()) };
        let saving = self.host().valir.backend().checkpoint(
            lease,
            self.id(),
            Checkpoint::Notes(self.notes()),
        );
        if saving.await? { Ok(()) } else { Err(Error::LeaseLost(self.id())) }
    }

    /// What [`save_progress`](Self::save_progress) was last given, in this run or an earlier one.
    pub fn progress<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let saved = self.notes().progress;
        saved.map(|saved| saved.decode(self.codecs(), Part::Progress(self.name()))).transpose()
    }

    /// The group that the job is a member of, or a callback of. A member can add more.
    pub fn group(&self) -> Option<Group> {
        Some(self.host().valir.group_by_id(self.0.record.ties.as_ref()?.group?))
    }

    /// The state, contexts and scoped services of this run, for middleware and raw handlers.
    pub fn scope(&self) -> Scope {
        Scope(self.clone())
    }

    pub(crate) fn envelope(&self) -> Envelope {
        Envelope::new(&self.0.record, self.queue(), self.host().valir.config().store.lease)
    }

    pub(crate) fn event_envelope(&self, topic: &str) -> EventEnvelope {
        EventEnvelope::new(topic, &self.0.record)
    }

    /// A throttle counts from here. Simple jobs have none, and are spared the clock.
    pub(super) fn note_start(&self) {
        if !self.0.record.simple {
            self.0.ledger.lock().started.get_or_insert_with(Instant::now);
        }
    }

    pub(super) fn started(&self) -> Option<Instant> {
        (!self.0.record.simple).then(|| self.0.ledger.lock().started)?
    }

    pub(super) fn has_done_steps(&self) -> bool {
        self.0.record.notes.as_ref().is_some_and(|notes| !notes.done.is_empty())
    }

    /// The error of `step`, if it failed permanently in an earlier run.
    pub(super) fn given_up(&self, step: &str) -> Option<&str> {
        let given_up = &self.0.record.notes.as_ref()?.given_up;
        given_up.iter().find(|(name, _)| name == step).map(|(_, error)| error.as_str())
    }

    pub(super) fn host(&self) -> &Host {
        &self.0.holding.host
    }

    pub(super) fn body(&self) -> &Body {
        &self.0.record.body
    }

    pub(super) fn codecs(&self) -> &Codecs {
        &self.host().valir.config().codecs
    }

    pub(super) fn contexts(&self) -> &Contexts {
        self.0.contexts.get_or_init(Contexts::default)
    }

    pub(super) fn retry(&self) -> Retry {
        self.body().head().retry.or(*self.0.fallback)
    }

    /// Someone cancelled the job, or its lease was lost: how this run failed no longer matters.
    pub(super) fn was_taken_away(&self) -> bool {
        self.0.holding.is_cancelled(self.id()) && !self.0.timed_out.load(Ordering::Relaxed)
    }

    pub(super) fn was_stopped(&self) -> bool {
        self.stop_signal().is_cancelled()
    }

    fn stop_signal(&self) -> &CancellationToken {
        match self.0.started {
            Started::BeforeStop => &self.host().stopping,
            Started::WhileDraining => &self.host().aborting,
        }
    }

    pub(super) fn keep_output<T: Serialize + 'static>(&self, value: &T) -> Result<(), JobError> {
        if self.0.record.tracked && TypeId::of::<T>() != TypeId::of::<()>() {
            let limit = self.host().valir.config().max_payload;
            // The work is done, and doing it again would give the same result.
            let output = Output::encode(self.codecs(), Part::Result(self.name()), value, limit);
            self.0.ledger.lock().output = Some(Box::new(output.map_err(JobError::permanent)?));
        }
        Ok(())
    }

    /// What a step of this run or an earlier one returned.
    pub(crate) fn take_output(&self) -> Output {
        let earlier = || self.0.record.notes.as_ref()?.output.clone();
        self.0
            .ledger
            .lock()
            .output
            .take()
            .map(|output| *output)
            .or_else(earlier)
            .unwrap_or_default()
    }

    /// The notes that the job came with, and what this run has added.
    pub(super) fn notes(&self) -> Box<Notes> {
        let (mut notes, ledger) =
            (self.0.record.notes.clone().unwrap_or_default(), self.0.ledger.lock());
        notes.done.extend(ledger.done.iter().map(|&step| step.into()));
        ledger.given_up.iter().for_each(|(step, error)| notes.give_up(step, error.clone()));
        notes.output = ledger.output.as_deref().cloned().or(notes.output.take());
        notes.progress = ledger.progress.as_deref().cloned().or(notes.progress.take());
        notes
    }
}

impl fmt::Debug for JobContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobContext")
            .field("id", &self.id())
            .field("name", &self.name())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
