//! Writing requests to an outbox, in the caller's transaction. No store is asked anything.

use futures_util::future::BoxFuture;
use tokio::sync::Notify;

use super::{Batch, Enqueue, JobHandle, Publish, TrackedBatch, TrackedEnqueue, Valir};
use crate::model::{Error, EventId, JobId, Parcel, Payload, Submission, trace::Receipt};

/// Well within what each database allows a statement.
const MOST_ROWS: usize = 1000;
const MOST_BYTES: usize = 1 << 20;

/// Tells this process's relays that a commit may follow soon.
pub(crate) static WRITTEN: Notify = Notify::const_new();

/// What `in_tx` writes to: an `sqlx::Transaction`, or the connection inside one.
///
/// On a connection with no transaction open, each statement commits by itself.
#[diagnostic::on_unimplemented(
    message = "`in_tx` needs an `sqlx` transaction, and the feature `outbox-postgres`, `outbox-mysql` or `outbox-sqlite` of the crate `valir`",
    label = "`{Self}` is not a transaction or a connection, or its database's feature is off",
    note = "run, for example, `cargo add valir --features outbox-postgres`; Valir uses `sqlx` 0.9"
)]
pub trait Connection: Send {
    #[doc(hidden)]
    fn insert<'a>(
        &'a mut self,
        namespace: &'a str,
        rows: &'a [NewRow],
    ) -> BoxFuture<'a, Result<(), Error>>;
}

#[diagnostic::do_not_recommend]
impl<C: Connection> Connection for &mut C {
    fn insert<'a>(
        &'a mut self,
        namespace: &'a str,
        rows: &'a [NewRow],
    ) -> BoxFuture<'a, Result<(), Error>> {
        C::insert(self, namespace, rows)
    }
}

pub struct NewRow {
    pub id: JobId,
    pub format: i64,
    pub parcel: Vec<u8>,
}

impl NewRow {
    fn new(id: JobId, parcel: &Parcel) -> Self {
        Self { id, format: Parcel::FORMAT, parcel: parcel.stored() }
    }
}

async fn write(valir: &Valir, tx: &mut dyn Connection, mut rows: &[NewRow]) -> Result<(), Error> {
    while !rows.is_empty() {
        let mut bytes = 0;
        let fits = |row: &&NewRow| {
            bytes += row.parcel.len();
            bytes <= MOST_BYTES
        };
        let (chunk, rest) =
            rows.split_at(rows.iter().take(MOST_ROWS).take_while(fits).count().max(1));
        tx.insert(&valir.config().store.namespace, chunk).await?;
        rows = rest;
    }
    WRITTEN.notify_waiters();
    Ok(())
}

async fn write_jobs(
    valir: &Valir,
    tx: &mut dyn Connection,
    jobs: Vec<Submission>,
) -> Result<Vec<JobId>, Error> {
    let row = |job| NewRow::new(JobId::new(), &Parcel::job(job));
    let rows: Vec<_> = jobs.into_iter().map(row).collect();
    write(valir, tx, &rows).await?;
    Ok(rows.iter().map(|row| row.id).collect())
}

impl<T: Payload> Receipt for JobHandle<T> {
    fn id(&self) -> Option<JobId> {
        Some(JobHandle::id(self))
    }
}

// These futures are boxed so that a `tx` of the wrong type is one error, and not another at `await`.

impl<T: 'static> Enqueue<T> {
    /// Writes the job to the [outbox](crate::outbox), so that it exists if and only if `tx`
    /// commits. It keeps the id that this returns, unless a key merges it into another job.
    ///
    /// Its delay and its windows start when it is relayed, and no `max_len` holds it back.
    pub fn in_tx(self, tx: &mut impl Connection) -> BoxFuture<'_, Result<JobId, Error>> {
        Box::pin(self.span.clone().over(async move {
            let (valir, job) = self.finish()?;
            Ok(write_jobs(&valir, tx, vec![job]).await?[0])
        }))
    }
}

impl<T: Payload> TrackedEnqueue<T> {
    /// Like [`Enqueue::in_tx`]. The handle's [`result`](JobHandle::result) also waits for the
    /// relay, for as long as [results are kept](crate::Builder::keep_results), so ask for it only
    /// after a commit.
    pub fn in_tx(self, tx: &mut impl Connection) -> BoxFuture<'_, Result<JobHandle<T>, Error>> {
        Box::pin(self.0.span.clone().over(async move {
            let (valir, job) = self.0.finish()?;
            Ok(JobHandle::in_outbox(&valir, write_jobs(&valir, tx, vec![job]).await?[0]))
        }))
    }
}

impl<T: 'static> Batch<T> {
    /// Like [`Enqueue::in_tx`], for each job in order. If any job is invalid, none is written.
    /// After an error of the database some may have been, so roll back.
    pub fn in_tx(self, tx: &mut impl Connection) -> BoxFuture<'_, Result<Vec<JobId>, Error>> {
        Box::pin(self.span.clone().over(async move {
            let (valir, jobs) = self.finish()?;
            write_jobs(&valir, tx, jobs).await
        }))
    }
}

impl<T: Payload> TrackedBatch<T> {
    /// Like [`Batch::in_tx`], with handles as from [`TrackedEnqueue::in_tx`].
    pub fn in_tx(
        self,
        tx: &mut impl Connection,
    ) -> BoxFuture<'_, Result<Vec<JobHandle<T>>, Error>> {
        Box::pin(self.0.span.clone().over(async move {
            let (valir, jobs) = self.0.finish()?;
            let ids = write_jobs(&valir, tx, jobs).await?;
            Ok(ids.into_iter().map(|id| JobHandle::in_outbox(&valir, id)).collect())
        }))
    }
}

impl Publish {
    /// Writes the event to the [outbox](crate::outbox), so that it is published if and only if
    /// `tx` commits. It reaches the subscriptions that exist when it is relayed.
    pub fn in_tx(self, tx: &mut impl Connection) -> BoxFuture<'_, Result<EventId, Error>> {
        Box::pin(self.span.clone().over(async move {
            let id = JobId::new();
            let (valir, parcel) = self.parcel(id)?;
            write(valir, tx, &[NewRow::new(id, &parcel)]).await?;
            Ok(EventId(id))
        }))
    }
}
