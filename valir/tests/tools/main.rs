//! The dashboard in a real browser, and the real `valir` binary, both on a real Redis.
//!
//! They are tests of this package, since Cargo builds a binary only for its own package's tests.

mod command;
mod dashboard;
mod scene;
