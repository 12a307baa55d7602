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

pub use crate::{
    backend::redis::RedisOptions,
    client::{
        Batch, BatchItem, Builder, CancelPending, Claim, DeadLetters, Enqueue, JobHandle, JobRef,
        Pending, Publish, Queue, TrackedBatch, TrackedEnqueue, Valir, WhenFull,
    },
    model::{
        BoxError, Codec, Context, Debounce, Enqueued, Envelope, Error, Event, EventEnvelope,
        EventId, Failure, Job, JobDetails, JobError, JobId, JobResult, JobStatus, Json, Outcome,
        Payload, Published, QueueStats, Throttle, with_current_context,
    },
    run::{JobContext, Middleware, Next, Scope},
    worker::{Completion, Shutdown, Submit, Worker, WorkerBuilder},
};

pub use crate::{
    client::{Group, NewGroup, Schedule},
    model::{GroupId, GroupProgress, Missed, ScheduleInfo, Timing},
};

#[cfg(feature = "cache")]
pub use crate::client::{Cache, CacheBuilder};
#[cfg(feature = "dashboard")]
pub use crate::dashboard::{Access, AccessChosen, Dashboard, Guard, NoAccessChosen};
#[cfg(feature = "msgpack")]
pub use crate::model::MessagePack;
pub use crate::{
    client::{Lock, LockGuard, LockGuards, RateLimiter},
    model::Decision,
    policy::{Attempts, CircuitBreaker, Policy, PolicyError},
};

#[cfg(feature = "axum")]
pub use crate::web::{ContextLayer, ContextService, IntoContext};
pub use crate::{
    health::{CheckReport, Health, HealthReport, HealthStatus},
    model::WorkerInfo,
    run::Report,
};

#[cfg(fuzzing)]
pub use crate::backend::redis::fuzzing::read_stored;

/// What the macros' output refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use futures_util::future::BoxFuture;
    pub use inventory;
    pub use serde;

    pub use crate::{
        model::{
            ContextSpec, ContextType, Contexts, EventSpec, HandlerLimit, JobSpec, Keying, Keys,
            LimitSpec, Location, OnError, Retry, Shared, SubscriptionSpec, Window, WindowKind,
            scope,
        },
        run::{Recurring, handler::*},
    };
}
