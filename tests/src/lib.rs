//! What the tests stand on: private servers, both backends, ways to wait for a condition, and ways
//! to break connections and processes.

#![allow(clippy::missing_panics_doc, reason = "a panic is how a test fails")]

mod certificates;
mod database;
pub mod http;
mod journal;
mod process;
mod proxy;
mod resp;
mod server;
mod store;
mod wait;

pub use certificates::Certificates;
pub use database::Daemon;
pub use journal::Journal;
pub use process::{Process, Signal, exit_with_parent};
pub use proxy::{Network, Proxy, Reply};
pub use resp::read_message;
pub use server::{Migration, Node, Server, Setup, Topology};
pub use store::Store;
pub use wait::{PATIENCE, eventually, next_second, soon};
