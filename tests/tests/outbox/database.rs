//! A new, empty database of any of the three kinds.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, MySql, MySqlPool, PgPool, Postgres, Sqlite, SqlitePool, Transaction,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tempfile::TempDir;
use valir_tests::Daemon;

static POSTGRES: LazyLock<Daemon> =
    LazyLock::new(|| Daemon::postgres(&["--fsync=off", "--max-connections=1000"]));
static MARIADB: LazyLock<Daemon> = LazyLock::new(|| {
    Daemon::mariadb(&["--innodb-flush-log-at-trx-commit=0", "--max-connections=1000"])
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MySql,
    Sqlite,
}

pub enum Any<P, M, S> {
    Postgres(P),
    MySql(M),
    Sqlite(S),
}

pub type Tx =
    Any<Transaction<'static, Postgres>, Transaction<'static, MySql>, Transaction<'static, Sqlite>>;

/// The same code, on whichever of the three types `$any` holds.
macro_rules! with {
    ($any:expr, |$it:pat_param| $code:expr) => {
        match $any {
            $crate::database::Any::Postgres($it) => $code,
            $crate::database::Any::MySql($it) => $code,
            $crate::database::Any::Sqlite($it) => $code,
        }
    };
}

/// Writes a request in an open transaction.
macro_rules! write_in {
    ($tx:expr, $request:expr) => {{
        let request = $request;
        with!(&mut $tx, |tx| request.in_tx(tx).await)
    }};
}

/// Writes a request in a transaction of its own, and commits that.
macro_rules! commit {
    ($database:expr, $request:expr) => {{
        let mut tx = $database.begin().await;
        let written = write_in!(tx, $request).unwrap();
        tx.commit().await;
        written
    }};
}

/// Makes a test of each `async fn name(kind: Kind)`, for each database.
macro_rules! on_databases {
    ($($name:ident),* $(,)?) => {
        on_databases!([postgres = Postgres, mysql = MySql, sqlite = Sqlite]: $($name),*);
    };
    ($kinds:tt: $($name:ident),* $(,)?) => {$(
        mod $name {
            on_databases!(@tests $name $kinds);
        }
    )*};
    (@tests $name:ident [$($test:ident = $kind:ident),*]) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            valir_tests::soon(Box::pin(super::$name($crate::database::Kind::$kind))).await;
        }
    )*};
}

pub struct Database {
    pub pool: Any<PgPool, MySqlPool, SqlitePool>,
    pub url: String,
    _folder: TempDir,
}

impl Database {
    pub async fn empty(kind: Kind) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let create = || sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")));
        let folder = TempDir::new().unwrap();
        let (pool, url) = match kind {
            Kind::Postgres => {
                let server = format!("postgres://postgres@127.0.0.1:{}", POSTGRES.port());
                create().execute(&PgPool::connect(&server).await.unwrap()).await.unwrap();
                let url = format!("{server}/{name}");
                (Any::Postgres(PgPool::connect(&url).await.unwrap()), url)
            }
            Kind::MySql => {
                let server = format!("mysql://root@127.0.0.1:{}", MARIADB.port());
                create().execute(&MySqlPool::connect(&server).await.unwrap()).await.unwrap();
                let url = format!("{server}/{name}");
                (Any::MySql(MySqlPool::connect(&url).await.unwrap()), url)
            }
            Kind::Sqlite => {
                let url = format!("sqlite://{}/{name}?mode=rwc", folder.path().display());
                let options = (url.parse::<SqliteConnectOptions>().unwrap())
                    .journal_mode(SqliteJournalMode::Wal)
                    .synchronous(SqliteSynchronous::Off)
                    .busy_timeout(Duration::from_secs(30));
                (Any::Sqlite(SqlitePool::connect_with(options).await.unwrap()), url)
            }
        };
        Self { pool, url, _folder: folder }
    }

    pub async fn migrated(kind: Kind) -> Self {
        let database = Self::empty(kind).await;
        database.migrate().await;
        database
    }

    pub async fn migrate(&self) {
        with!(&self.pool, |pool| valir::outbox::migrate(pool).await.unwrap());
    }

    pub async fn begin(&self) -> Tx {
        match &self.pool {
            Any::Postgres(pool) => Any::Postgres(pool.begin().await.unwrap()),
            Any::MySql(pool) => Any::MySql(pool.begin().await.unwrap()),
            Any::Sqlite(pool) => Any::Sqlite(pool.begin().await.unwrap()),
        }
    }

    pub async fn execute(&self, sql: &str) {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        with!(&self.pool, |pool| sql.execute(pool).await.map(drop).unwrap());
    }

    pub async fn numbers(&self, sql: &str) -> Vec<i64> {
        let sql = AssertSqlSafe(sql);
        with!(&self.pool, |pool| sqlx::query_scalar(sql).fetch_all(pool).await.unwrap())
    }

    pub async fn rows(&self) -> i64 {
        self.numbers("SELECT COUNT(*) FROM valir_outbox").await[0]
    }

    /// Makes each `DELETE` fail, which stops a relay between its two steps.
    pub async fn forbid_deletes(&self) {
        let trigger = "CREATE TRIGGER forbid BEFORE DELETE ON valir_outbox FOR EACH ROW";
        self.execute(&match self.pool {
            Any::Postgres(_) => format!(
                "CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''forbidden''; END';
                 {trigger} EXECUTE FUNCTION forbid()"
            ),
            Any::MySql(_) => format!("{trigger} SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'forbidden'"),
            Any::Sqlite(_) => format!("{trigger} BEGIN SELECT RAISE(ABORT, 'forbidden'); END"),
        })
        .await;
    }

    pub async fn allow_deletes(&self) {
        let table = if matches!(self.pool, Any::Postgres(_)) { "ON valir_outbox" } else { "" };
        self.execute(&format!("DROP TRIGGER forbid {table}")).await;
    }
}

impl Tx {
    pub async fn commit(self) {
        with!(self, |tx| tx.commit().await.unwrap());
    }

    pub async fn rollback(self) {
        with!(self, |tx| tx.rollback().await.unwrap());
    }
}
