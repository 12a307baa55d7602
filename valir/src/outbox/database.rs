//! All that differs between databases. The rest of the outbox is written once, over this.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Notify;

use crate::model::Error;

/// An `sqlx::Pool`, or a reference to one, of a database whose feature is on.
#[diagnostic::on_unimplemented(
    message = "the outbox needs an `sqlx` pool, and the feature `outbox-postgres`, `outbox-mysql` or `outbox-sqlite` of the crate `valir`",
    label = "`{Self}` is not a pool, or its database's feature is off",
    note = "run, for example, `cargo add valir --features outbox-postgres`; Valir uses `sqlx` 0.9"
)]
pub trait Pool {
    #[doc(hidden)]
    fn into_database(self) -> Arc<dyn Database>;
}

#[diagnostic::do_not_recommend]
impl<P: Pool + Clone> Pool for &P {
    fn into_database(self) -> Arc<dyn Database> {
        self.clone().into_database()
    }
}

/// Statements are sent as text. A prepared one would keep the plan that it got on an empty table,
/// and the table is empty or long by turns.
#[async_trait]
pub trait Database: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    async fn query(&self, sql: String) -> Result<Vec<Box<dyn Row>>, Error>;

    /// Returns how many rows it changed.
    async fn execute(&self, sql: String) -> Result<u64, Error>;

    /// Notifies `commits` after each commit of outbox rows, and whenever it may have missed some.
    /// Returns at once if the database cannot tell, and else never.
    async fn listen(&self, commits: &Notify);
}

pub trait Row: Send + Sync {
    fn number(&self, column: usize) -> Result<i64, Error>;
    fn text(&self, column: usize) -> Result<&str, Error>;
    fn bytes(&self, column: usize) -> Result<Vec<u8>, Error>;
}

pub struct Dialect {
    pub schema: &'static str,
    /// Goes before `schema`, so that processes that migrate together do not clash.
    pub schema_lock: &'static str,
    /// Around the hexadecimal digits of some UTF-8, they make it text. No digit needs escaping.
    pub text: (&'static str, &'static str),
    /// Goes before a statement that reads bytes, so that they come in the form that `sqlx` expects.
    pub before_bytes: &'static str,
    /// A row's age in microseconds, on the database's clock.
    pub age: &'static str,
    /// Around a limit, so that the planner walks the index and does not sort the whole backlog.
    pub limit: (&'static str, &'static str),
    /// Deletes by primary key, and waits for no row that it does not name.
    pub delete: &'static str,
    /// Ends an `INSERT` that does nothing if the key is taken.
    pub unless_taken: &'static str,
}
