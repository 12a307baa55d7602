//! The contract for plain jobs: what holds on both backends while nothing crashes.

mod ages;
mod attribute;
mod batches;
mod by_id;
mod claiming;
mod codecs;
mod concurrency;
mod deploys;
mod failures;
mod idempotency;
mod limits;
mod load;
mod logs;
mod middleware;
mod names;
mod order;
mod parity;
mod probe;
mod queues;
mod raw;
mod rig;
mod shutdown;
mod startup;
mod suspects;
mod verdicts;
