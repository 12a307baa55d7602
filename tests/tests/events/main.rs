//! Events: publishing, subscriptions and broadcasts, in one process and across several.

mod all_or_none;
mod audience;
mod broadcasts;
mod contexts;
mod delivery;
mod failures;
mod fleet;
mod leaks;
mod raw;
mod restarts;
mod serial;
mod service;
mod services;
#[path = "../context/stage.rs"]
#[expect(dead_code, reason = "these tests need only its log and its contexts")]
mod stage;
