//! For an application's tests: what was enqueued and published on a [`Valir::in_memory`].
//!
//! [`run_until_idle`](crate::WorkerBuilder::run_until_idle) then runs it, in virtual time.
//!
//! ```standalone_crate
//! use valir::{Valir, job, testing};
//!
//! #[job]
//! async fn send_welcome(user_id: u64) {}
//!
//! # #[tokio::main] async fn main() -> Result<(), valir::Error> {
//! let valir = Valir::in_memory();
//! valir.enqueue(SendWelcome { user_id: 42 }).await?;
//! assert_eq!(testing::enqueued::<SendWelcome>(&valir).await[0].user_id, 42);
//! assert_eq!(valir.worker().run_until_idle().await?.succeeded, 1);
//! # Ok(()) }
//! ```
//!
//! # Panics
//!
//! As an assertion does: if the client is not in memory, or what is stored does not decode.

#![allow(clippy::missing_panics_doc, reason = "the module says it once")]

use std::{marker::PhantomData, time::Duration};

use tokio::sync::mpsc;

use crate::{
    backend::{Found, memory::Memory},
    client::Valir,
    model::{Body, Context, Contexts, Error, Event, Job, JobDetails, JobStatus, Subscription},
};

/// The jobs of this type that have not ended, oldest first. Calls that a key merged are one job.
pub async fn enqueued<J: Job>(valir: &Valir) -> Vec<J> {
    let all = stored::<J>(valir).await.into_iter();
    all.filter(|it| it.details.status != JobStatus::Dead).map(|it| it.job).collect()
}

/// Like [`enqueued`], with each job's options and contexts, and with the dead letters.
pub async fn stored<J: Job>(valir: &Valir) -> Vec<Stored<J>> {
    let is_named =
        |body: &Body| body.has_name(J::SPEC.name) || J::SPEC.aliases.contains(&body.name());
    let found = memory(valir).jobs(is_named).await;
    found.into_iter().map(|found| must(Stored::new(valir, found))).collect()
}

/// Starts to record the events of this type. They are published as they would be without it.
///
/// ```
/// #[valir::event]
/// struct OrderPlaced {
///     order: u64,
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let valir = valir::Valir::in_memory();
/// let mut placed = valir::testing::published::<OrderPlaced>(&valir).await;
/// valir.publish(OrderPlaced { order: 7 }).await?;
/// assert_eq!(placed.take()[0].order, 7);
/// # Ok(()) }
/// ```
pub async fn published<E: Event>(valir: &Valir) -> Recorder<E> {
    let _in_memory = memory(valir);
    let listener =
        Subscription { name: "valir::testing".into(), broadcast: true, ..Subscription::default() };
    let events = must(valir.backend().hear_broadcasts().await);
    must(valir.subscribe(E::SPEC.topic, &listener).await);
    Recorder { valir: valir.clone(), events, event: PhantomData }
}

/// A job in the store.
#[non_exhaustive]
pub struct Stored<J> {
    /// Its payload.
    pub job: J,
    /// Its id, queue, priority, status and errors.
    pub details: JobDetails,
    /// How long after it was enqueued it is due.
    pub delay: Duration,
    contexts: Contexts,
}

impl<J: Job> Stored<J> {
    fn new(valir: &Valir, Found { record, queue, status }: Found) -> Result<Self, Error> {
        let codecs = &valir.config().codecs;
        Ok(Self {
            job: record.job(codecs)?,
            delay: record.due.since(record.enqueued_at),
            contexts: Contexts::unseal(&record.body.contexts(), codecs)?,
            details: JobDetails::new(&record, &queue, status),
        })
    }

    /// The context of this type that travels with it.
    pub fn context<T: Context>(&self) -> Option<&T> {
        self.contexts.get()
    }
}

/// Keeps the events that are [`published`].
#[must_use = "it records only while it lives"]
pub struct Recorder<E> {
    valir: Valir,
    events: mpsc::Receiver<Body>,
    event: PhantomData<fn() -> E>,
}

impl<E: Event> Recorder<E> {
    /// The events since the last call, oldest first.
    pub fn take(&mut self) -> Vec<E> {
        let heard = std::iter::from_fn(|| self.events.try_recv().ok());
        let own = heard.filter(|event| event.has_name(E::SPEC.topic));
        own.map(|event| must(event.decode(&self.valir.config().codecs))).collect()
    }
}

fn memory(valir: &Valir) -> &Memory {
    let memory = valir.backend().as_memory();
    memory.expect("`valir::testing` reads only a store in memory; use `Valir::in_memory()`")
}

fn must<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}
