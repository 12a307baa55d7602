//! Context, chains, results, work in the process, and everything that waits on a key.

mod backpressure;
mod chains;
mod contexts;
mod crowds;
mod expiry;
mod held;
mod hooks;
mod idempotency;
mod in_process;
mod limited_fleet;
mod limited_runs;
mod limits;
mod parity;
mod results;
mod scoped;
mod serial;
mod services;
mod stage;
mod tenants;
mod unique;
