//! Claiming, slots, lease keeping and shutdown.
//!
//! One task, the dispatcher, talks to the backend. It puts what it claims on the board, from which
//! long-lived slot tasks take jobs and to which they return their fates. The keeper renews leases
//! from a thread of its own.

mod admission;
mod beside;
mod board;
mod broadcasts;
mod builder;
mod closures;
mod dispatcher;
mod errand;
#[cfg(feature = "metrics")]
mod gauges;
mod handle;
mod history;
mod keeper;
mod launch;
mod ledger;
mod life;
mod pace;
mod planner;
mod presence;
mod signals;
mod slot;
mod solitude;
mod subscriptions;
mod supply;
mod trip;

pub use builder::WorkerBuilder;
pub use closures::{Completion, Submit};
pub use handle::Worker;
pub use life::Shutdown;

pub(crate) use presence::relayed_outboxes;
