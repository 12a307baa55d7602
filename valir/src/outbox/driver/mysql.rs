//! MySQL and MariaDB.

use sqlx::{MySql, MySqlConnection, error::DatabaseError, mysql::MySqlQueryResult};

use super::{Dialect, Vendor, admit};
use crate::outbox::MYSQL_SQL;

admit!(MySql, MySqlConnection);

impl Vendor for MySql {
    const DIALECT: &'static Dialect = &Dialect {
        schema: MYSQL_SQL,
        schema_lock: "",
        text: ("X'", "'"),
        before_bytes: "",
        age: "TIMESTAMPDIFF(MICROSECOND, created_at, UTC_TIMESTAMP(6))",
        limit: ("", ""),
        // To delete most of a table it would scan it, and wait for each open transaction's rows.
        delete: "DELETE valir_outbox FROM valir_outbox FORCE INDEX (PRIMARY)",
        unless_taken: "ON DUPLICATE KEY UPDATE one = 1",
    };

    fn is_missing_table(error: &dyn DatabaseError) -> bool {
        error.code().is_some_and(|code| code == "42S02")
    }

    fn rows_affected(result: &MySqlQueryResult) -> u64 {
        result.rows_affected()
    }
}
