//! What a producer or an operator uses: `Valir`, its requests, and handles to jobs and queues.

mod batch;
mod builder;
mod claim;
mod draft;
mod enqueue;
mod job;
mod pending;
mod publish;
mod queue;
mod submit;
mod topics;
mod valir;

pub use batch::{Batch, BatchItem, TrackedBatch};
pub use builder::{Builder, WhenFull};
pub use claim::Claim;
pub use enqueue::{Enqueue, TrackedEnqueue};
pub use job::{JobHandle, JobRef};
pub use pending::{CancelPending, Pending};
pub use publish::Publish;
pub use queue::{DeadLetters, Queue};
pub use valir::Valir;

pub(crate) use draft::{Draft, Options};
