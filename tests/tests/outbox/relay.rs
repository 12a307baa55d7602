//! A process that only relays, and links none of the tests' handlers. Its arguments are the URLs of
//! Redis and of the database.

use std::time::Duration;

use sqlx::{MySqlPool, PgPool, SqlitePool};
use valir::{Valir, event, event_handler};

#[event(topic = "refunded")]
struct Refunded {}

/// A subscription that the writers do not know of.
#[event_handler(subscription = "ledger", serial)]
async fn book(_event: Refunded) {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    tracing_subscriber::fmt().init();
    let [_, redis, database] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("give the URLs of Redis and of the database");
    };
    let valir = Valir::builder().lease(Duration::from_millis(200)).connect(redis).await?;
    let worker = valir.worker().without_queues();
    let worker = match database.split(':').next() {
        Some("postgres") => worker.outbox(PgPool::connect(database).await?),
        Some("mysql") => worker.outbox(MySqlPool::connect(database).await?),
        _ => worker.outbox(SqlitePool::connect(database).await?),
    };
    Ok(worker.run().await?)
}
