//! Debounce and throttle: which calls run, with what, and when.

mod bench;
mod collecting;
mod crashes;
mod handlers;
mod keys;
mod leaks;
mod model;
mod options;
mod parity;
mod pending;
mod raw;
mod retries;
mod shutdown;
mod timing;
