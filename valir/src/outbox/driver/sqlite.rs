//! SQLite.

use sqlx::{Sqlite, SqliteConnection, error::DatabaseError, sqlite::SqliteQueryResult};

use super::{Dialect, Vendor, admit};
use crate::outbox::SQLITE_SQL;

admit!(Sqlite, SqliteConnection);

impl Vendor for Sqlite {
    const DIALECT: &'static Dialect = &Dialect {
        schema: SQLITE_SQL,
        schema_lock: "",
        text: ("CAST(X'", "' AS TEXT)"),
        before_bytes: "",
        age: "CAST((julianday('now') - julianday(created_at)) * 86400e6 AS INTEGER)",
        limit: ("", ""),
        delete: "DELETE FROM valir_outbox",
        unless_taken: "ON CONFLICT DO NOTHING",
    };

    fn is_missing_table(error: &dyn DatabaseError) -> bool {
        error.message().starts_with("no such table")
    }

    fn rows_affected(result: &SqliteQueryResult) -> u64 {
        result.rows_affected()
    }
}
