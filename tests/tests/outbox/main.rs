//! The outbox, on PostgreSQL, MariaDB and SQLite.

#[macro_use]
mod database;

mod commits;
mod events;
mod faults;
mod marked;
mod options;
mod scene;
mod schema;
