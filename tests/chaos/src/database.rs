//! The database of the outbox: one SQLite file that every process opens.

use std::{path::Path, time::Duration};

use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};

/// Far shorter than a freeze, so that a held lock is an error that writers and relays must survive.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

const SQLITE_BUSY: i32 = 5;
/// What a reader gets if a process is frozen while it updates the index of the log.
const SQLITE_PROTOCOL: i32 = 15;

pub fn open(folder: &Path) -> SqlitePool {
    let options = SqliteConnectOptions::new()
        .filename(folder.join("outbox.sqlite"))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        // Processes are killed, and never the machine.
        .synchronous(SqliteSynchronous::Off)
        .busy_timeout(BUSY_TIMEOUT);
    SqlitePool::connect_lazy_with(options)
}

/// Whether it failed only because another connection holds a lock.
pub fn is_locked(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
    // The low byte of an extended code is its primary one.
    code.is_some_and(|code| matches!(code & 0xff, SQLITE_BUSY | SQLITE_PROTOCOL))
        || matches!(error, sqlx::Error::PoolTimedOut)
}
