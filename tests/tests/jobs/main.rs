//! The contract for plain jobs: what holds on both backends while nothing crashes.

mod batches;
mod by_id;
mod failures;
mod idempotency;
mod order;
mod probe;
mod queues;
mod raw;
mod rig;
mod shutdown;
mod verdicts;
