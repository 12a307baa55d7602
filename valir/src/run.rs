//! One run of one job: what a handler is given, the chain that it is part of, and what wraps it.

mod attempt;
mod chain;
#[doc(hidden)]
pub mod handler;
mod holding;
mod job_context;
mod meter;
mod middleware;
mod recurring;
mod registry;
mod scope;
mod subscribers;
mod wiring;

pub use job_context::JobContext;
pub use meter::Report;
pub use middleware::{Middleware, Next};
pub use recurring::Recurring;
pub use scope::Scope;

pub(crate) use attempt::{Ended, attempt, run_in_process};
pub(crate) use chain::{Plan, Work};
pub(crate) use holding::{Holding, Host};
pub(crate) use job_context::Started;
#[cfg(feature = "metrics")]
pub(crate) use meter::series;
pub(crate) use meter::{Conclusion, Meter, Series, Subject};
pub(crate) use middleware::{Layer, layers};
pub(crate) use registry::{RawHandler, Registry};
pub(crate) use subscribers::Subscribed;
pub(crate) use wiring::{State, Wiring};

inventory::submit!(crate::model::Linked {
    contexts: wiring::borrowed_contexts,
    subscriptions: subscribers::of_topic
});
