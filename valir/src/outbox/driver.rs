//! The three databases, through `sqlx`.

#[cfg(feature = "outbox-mysql")]
mod mysql;
#[cfg(feature = "outbox-postgres")]
mod postgres;
#[cfg(feature = "outbox-sqlite")]
mod sqlite;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use sqlx::{
    AssertSqlSafe, ColumnIndex, Decode, Encode, Executor, IntoArguments, QueryBuilder, Type,
    database::HasStatementCache, error::DatabaseError,
};
use tokio::{sync::Notify, time::timeout};

use super::database::{Database, Dialect, Row};
use crate::{client::in_tx::NewRow, model::Error};

/// Without a limit, a connection that has gone silent would stop the relay for good.
const PATIENCE: Duration = Duration::from_mins(1);

/// What `sqlx` has no common form for.
trait Vendor: sqlx::Database + HasStatementCache {
    const DIALECT: &'static Dialect;

    fn is_missing_table(error: &dyn DatabaseError) -> bool;

    fn rows_affected(result: &Self::QueryResult) -> u64;

    /// See [`Database::listen`].
    fn listen<'a>(_pool: &'a sqlx::Pool<Self>, _commits: &'a Notify) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// A type that `DB` takes and gives.
trait Value<'a, DB: sqlx::Database>: Type<DB> + Encode<'a, DB> + Decode<'a, DB> {}

impl<'a, DB: sqlx::Database, T: Type<DB> + Encode<'a, DB> + Decode<'a, DB>> Value<'a, DB> for T {}

fn failure<DB: Vendor>(error: sqlx::Error) -> Error {
    match error.as_database_error() {
        Some(error) if DB::is_missing_table(error) => Error::NoOutbox,
        _ => Error::Database { cause: Arc::new(error) },
    }
}

async fn answer<DB: Vendor, T>(call: BoxFuture<'_, sqlx::Result<T>>) -> Result<T, Error> {
    let answer = timeout(PATIENCE, call).await;
    answer.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()))).map_err(failure::<DB>)
}

/// The values are bound, so that no payload is in the text of a statement, which may be logged.
async fn insert<DB: Vendor>(
    connection: &mut DB::Connection,
    namespace: &str,
    rows: &[NewRow],
) -> Result<(), Error>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    DB::Arguments: IntoArguments<DB>,
    for<'a> i64: Value<'a, DB>,
    for<'a> &'a str: Value<'a, DB>,
    for<'a> &'a [u8]: Value<'a, DB>,
{
    let mut insert =
        QueryBuilder::<DB>::new("INSERT INTO valir_outbox (namespace, id, format, size, parcel) ");
    insert.push_values(rows, |mut values, row| {
        values
            .push_bind(namespace)
            .push_bind(row.id.to_string().as_str())
            .push_bind(row.format)
            .push_bind(i64::try_from(row.parcel.len()).unwrap_or(i64::MAX))
            .push_bind(row.parcel.as_slice());
    });
    // A statement for each size of batch would push the application's own out of the cache.
    let query = insert.build().persistent(rows.len() == 1);
    query.execute(connection).await.map(drop).map_err(failure::<DB>)
}

struct Driver<DB: Vendor>(sqlx::Pool<DB>);

#[async_trait]
impl<DB: Vendor> Database for Driver<DB>
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    Fetched<DB>: Row,
{
    fn dialect(&self) -> &'static Dialect {
        DB::DIALECT
    }

    async fn query(&self, sql: String) -> Result<Vec<Box<dyn Row>>, Error> {
        let rows = answer::<DB, _>(self.0.fetch_all(AssertSqlSafe(sql))).await?;
        Ok(rows.into_iter().map(|row| Box::new(Fetched::<DB>(row)) as _).collect())
    }

    async fn execute(&self, sql: String) -> Result<u64, Error> {
        let result = answer::<DB, _>(self.0.execute(AssertSqlSafe(sql))).await?;
        Ok(DB::rows_affected(&result))
    }

    async fn listen(&self, commits: &Notify) {
        DB::listen(&self.0, commits).await;
    }
}

struct Fetched<DB: Vendor>(DB::Row);

impl<DB: Vendor> Row for Fetched<DB>
where
    usize: ColumnIndex<DB::Row>,
    for<'a> i64: Value<'a, DB>,
    for<'a> &'a str: Value<'a, DB>,
    for<'a> Vec<u8>: Value<'a, DB>,
{
    fn number(&self, column: usize) -> Result<i64, Error> {
        sqlx::Row::try_get(&self.0, column).map_err(failure::<DB>)
    }

    fn text(&self, column: usize) -> Result<&str, Error> {
        sqlx::Row::try_get(&self.0, column).map_err(failure::<DB>)
    }

    fn bytes(&self, column: usize) -> Result<Vec<u8>, Error> {
        sqlx::Row::try_get(&self.0, column).map_err(failure::<DB>)
    }
}

/// Lets a vendor's pool, connection and transactions into the public API.
macro_rules! admit {
    ($vendor:ty, $connection:ty) => {
        #[diagnostic::do_not_recommend]
        impl crate::outbox::Pool for sqlx::Pool<$vendor> {
            fn into_database(self) -> std::sync::Arc<dyn super::Database> {
                std::sync::Arc::new(super::Driver(self))
            }
        }

        admit!($vendor: $connection, sqlx::Transaction<'_, $vendor>, sqlx::pool::PoolConnection<$vendor>);
    };
    ($vendor:ty: $($writer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl crate::outbox::Connection for $writer {
            fn insert<'a>(
                &'a mut self,
                namespace: &'a str,
                rows: &'a [super::NewRow],
            ) -> super::BoxFuture<'a, Result<(), crate::model::Error>> {
                Box::pin(super::insert::<$vendor>(self, namespace, rows))
            }
        }
    )*};
}

use admit;
