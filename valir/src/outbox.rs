//! The transactional outbox: jobs and events that exist if and only if a transaction commits.
//!
//! `in_tx` writes a request to a table, and a [worker](crate::WorkerBuilder::outbox) relays the
//! committed rows. It needs `sqlx`, and the feature `outbox-postgres`, `outbox-mysql` or
//! `outbox-sqlite`.
//!
//! ```standalone_crate
//! use valir::{Valir, job};
//!
//! #[job]
//! async fn ship(order: u64) {}
//!
//! # #[cfg(not(feature = "outbox-sqlite"))] fn main() {}
//! # #[cfg(feature = "outbox-sqlite")]
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! # let valir = Valir::in_memory();
//! let pool = sqlx::SqlitePool::connect("sqlite::memory:").await?;
//! valir::outbox::migrate(&pool).await?;
//!
//! let mut tx = pool.begin().await?;
//! valir.enqueue(Ship { order: 7 }).in_tx(&mut tx).await?;
//! tx.commit().await?;
//!
//! let worker = valir.worker().outbox(pool).start().await?;
//! # worker.stop().await?;
//! # Ok(()) }
//! ```

mod database;
#[cfg(any(feature = "outbox-postgres", feature = "outbox-mysql", feature = "outbox-sqlite"))]
mod driver;
mod handle;
mod loading;
mod relay;
mod service;
mod table;

use futures_util::future::BoxFuture;

pub use self::{
    database::Pool,
    handle::{MarkedRow, Outbox, Stats},
};
pub use crate::client::in_tx::Connection;
use crate::model::Error;

/// What [`migrate`] runs on PostgreSQL, for another migration tool.
pub const POSTGRES_SQL: &str = include_str!("outbox/sql/postgres.sql");
/// What [`migrate`] runs on MySQL and MariaDB, for another migration tool.
pub const MYSQL_SQL: &str = include_str!("outbox/sql/mysql.sql");
/// What [`migrate`] runs on SQLite, for another migration tool.
pub const SQLITE_SQL: &str = include_str!("outbox/sql/sqlite.sql");

/// Creates the outbox's tables, unless they exist.
///
/// Every process may call it at every start. If the tables exist, it takes no lock and needs no
/// right to change the schema.
pub fn migrate(pool: impl Pool) -> BoxFuture<'static, Result<(), Error>> {
    let database = pool.into_database();
    Box::pin(async move { table::migrate(&*database).await })
}
