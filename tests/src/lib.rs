//! What the tests stand on: private servers, both backends, and ways to wait for a condition.

#![allow(clippy::missing_panics_doc, reason = "a panic is how a test fails")]

mod server;
mod store;
mod wait;

pub use server::Server;
pub use store::Store;
pub use wait::{PATIENCE, eventually, soon};
