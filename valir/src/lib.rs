//! Background work for Rust, over Redis.
//!
//! Put [`#[job]`](macro@job) on an async function, [enqueue](Valir::enqueue) the struct that it
//! generates, and a [worker](Valir::worker) finds the function and runs it. Owned parameters
//! travel with the job; borrowed ones are provided by the worker.
//!
//! ```standalone_crate
//! use valir::{Valir, job};
//!
//! struct Mailer;
//!
//! #[job(queue = "mail", max_attempts = 5)]
//! async fn send_welcome(user_id: u64, mailer: &Mailer) -> anyhow::Result<()> {
//!     println!("welcome, user {user_id}");
//!     Ok(())
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let valir = Valir::in_memory(); // or Valir::connect("redis://127.0.0.1").await?
//! valir.enqueue(SendWelcome { user_id: 42 }).await?;
//!
//! let worker = valir.worker().state(Mailer).start().await?;
//! worker.stop().await?;
//! # Ok(()) }
//! ```

// Imports point down this list, never up.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(not(feature = "dashboard"))]
mod dashboard_off;

#[cfg(feature = "dashboard")]
mod words;

pub mod testing;
#[cfg(feature = "axum")]
mod web;
#[cfg(not(feature = "axum"))]
mod web_off;

mod health;
pub mod inspect;

mod worker;

mod run;

pub mod outbox;

mod client;

mod policy;

mod backend;

mod model;

pub use valir_macros::{context, debounce, event, event_handler, job, scoped, throttle};

#[cfg(fuzzing)]
pub use crate::backend::redis::fuzzing::read_stored;
#[cfg(feature = "cache")]
pub use crate::client::{Cache, CacheBuilder};
#[cfg(feature = "dashboard")]
pub use crate::dashboard::{Access, AccessChosen, Dashboard, Guard, NoAccessChosen};
#[cfg(feature = "msgpack")]
pub use crate::model::MessagePack;
#[cfg(feature = "axum")]
pub use crate::web::{ContextLayer, ContextService, IntoContext};
pub use crate::{
    backend::redis::RedisOptions,
    client::{
        Batch, BatchItem, Builder, CancelPending, Claim, DeadLetters, Enqueue, Group, JobHandle,
        JobRef, Lock, LockGuard, LockGuards, NewGroup, Pending, Publish, Queue, RateLimiter,
        Schedule, TrackedBatch, TrackedEnqueue, Valir, WhenFull,
    },
    health::{CheckReport, Health, HealthReport, HealthStatus},
    model::{
        BoxError, Codec, Context, Debounce, Decision, Enqueued, Envelope, Error, Event,
        EventEnvelope, EventId, Failure, GroupId, GroupProgress, Job, JobDetails, JobError, JobId,
        JobResult, JobStatus, Json, Missed, Outcome, Payload, Published, QueueStats, ScheduleInfo,
        Throttle, Timing, WorkerInfo, with_current_context,
    },
    policy::{Attempts, CircuitBreaker, Policy, PolicyError},
    run::{JobContext, Middleware, Next, Report, Scope},
    worker::{Completion, Shutdown, Submit, Worker, WorkerBuilder},
};

/// What the macros' output refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use inventory;
    pub use serde;

    pub use crate::{
        model::{
            ContextSpec, ContextType, Contexts, Encoded, EventSpec, Field, HandlerLimit, JobSpec,
            Keying, Keys, LimitSpec, Location, OnError, Retry, Shape, SubscriptionSpec, Window,
            WindowKind, filled, scope,
        },
        run::{Recurring, handler::*},
    };
}
