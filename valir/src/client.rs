//! What a producer or an operator uses: `Valir`, its requests, and handles to jobs and queues.

mod batch;
mod builder;
#[cfg(feature = "cache")]
mod cache;
#[cfg(not(feature = "cache"))]
mod cache_off;
mod claim;
mod crew;
mod draft;
mod enqueue;
mod group;
pub(crate) mod in_tx;
mod job;
mod limiter;
mod lock;
mod pending;
mod publish;
mod queue;
mod schedule;
mod submit;
mod topics;
mod turns;
mod valir;

pub use batch::{Batch, BatchItem, TrackedBatch};
pub use builder::{Builder, WhenFull};
#[cfg(feature = "cache")]
pub use cache::{Cache, CacheBuilder};
pub use claim::Claim;
pub use enqueue::{Enqueue, TrackedEnqueue};
pub use group::{Group, NewGroup};
pub use job::{JobHandle, JobRef};
pub use limiter::RateLimiter;
pub use lock::{Lock, LockGuard, LockGuards};
pub use pending::{CancelPending, Pending};
pub use publish::Publish;
pub use queue::{DeadLetters, Queue};
pub use schedule::Schedule;
pub use valir::Valir;

pub(crate) use crew::{Member, Membership};
pub(crate) use draft::{Draft, Options};
pub(crate) use publish::Outgoing;
pub(crate) use schedule::Planned;
