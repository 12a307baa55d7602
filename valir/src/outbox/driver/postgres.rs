//! PostgreSQL, which also tells the relay of commits.

use std::{convert::Infallible, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::{
    PgConnection, PgPool, Postgres,
    error::DatabaseError,
    postgres::{PgListener, PgPoolOptions, PgQueryResult},
};
use tokio::{sync::Notify, time::sleep};

use super::{Dialect, Vendor, admit};
use crate::outbox::POSTGRES_SQL;

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

admit!(Postgres, PgConnection);

impl Vendor for Postgres {
    const DIALECT: &'static Dialect = &Dialect {
        schema: POSTGRES_SQL,
        // Statements that are sent together are one transaction. The number spells "valir".
        schema_lock: "SELECT pg_advisory_xact_lock(508440635762);",
        text: ("convert_from(decode('", "', 'hex'), 'UTF8')"),
        before_bytes: "SET LOCAL bytea_output = hex;",
        age: "CAST(EXTRACT(EPOCH FROM clock_timestamp() - created_at) * 1000000 AS BIGINT)",
        // Given a number, and statistics from before a backlog, it expects to need every row.
        limit: ("(SELECT ", ")"),
        delete: "DELETE FROM valir_outbox",
        unless_taken: "ON CONFLICT DO NOTHING",
    };

    fn is_missing_table(error: &dyn DatabaseError) -> bool {
        error.code().is_some_and(|code| code == "42P01")
    }

    fn rows_affected(result: &PgQueryResult) -> u64 {
        result.rows_affected()
    }

    fn listen<'a>(pool: &'a PgPool, commits: &'a Notify) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let mut reported = String::new();
            loop {
                let Err(error) = listen(pool, commits).await;
                if reported != error.to_string() {
                    reported = error.to_string();
                    tracing::warn!(%error, "the outbox cannot listen for commits; it polls meanwhile");
                }
                sleep(RECONNECT_PAUSE).await;
            }
        })
    }
}

async fn listen(pool: &PgPool, commits: &Notify) -> Result<Infallible, sqlx::Error> {
    // A listener keeps its connection, which the application's pool may not be able to spare.
    let own = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
    let own = own.connect_lazy_with((*pool.connect_options()).clone());
    let mut listener = PgListener::connect_with(&own).await?;
    listener.listen("valir_outbox").await?;
    loop {
        commits.notify_one();
        // It also returns after it has reconnected.
        listener.try_recv().await?;
    }
}
