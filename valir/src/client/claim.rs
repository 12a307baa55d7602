//! A job in the hands of a consumer that is not a worker.

use std::{fmt, sync::Arc, time::Duration};

use tracing::Instrument;

use super::{Planned, Queue, Valir};
use crate::{
    backend::{Disposal, Fate, LeaseId, Names, Patience, QueueWant, Settlement, Term, Want},
    model::{Envelope, Error, Output, Record, Verdict, trace},
};

/// One job, leased by [`Queue::claim`].
///
/// Nothing renews the lease. If it expires, or the claim is dropped and it then expires, the job
/// is delivered again, and this claim's methods fail with [`Error::LeaseLost`].
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = valir::Valir::in_memory();
/// let queue = valir.queue("images");
/// queue.enqueue_raw("resize", "cat.png").await?;
///
/// while let Some(claim) = queue.claim("resizer-1", Duration::from_secs(30)).await? {
///     assert_eq!(claim.envelope().payload, b"cat.png");
///     claim.complete().await?;
/// }
/// # Ok(()) }
/// ```
#[must_use = "a claim that is not settled runs again when its lease expires"]
pub struct Claim {
    valir: Valir,
    lease: LeaseId,
    record: Record,
    envelope: Envelope,
}

impl Claim {
    pub(super) async fn next(
        queue: &Queue,
        consumer: &str,
        lease: Duration,
    ) -> Result<Option<Self>, Error> {
        let wanted = QueueWant { queue: queue.name.clone(), room: 1, parked: Names::All };
        let want = Want {
            room: 1,
            run: 0,
            queues: vec![wanted],
            term: term(lease)?,
            leads: Arc::default(),
        };
        loop {
            let span = trace::claim(consumer);
            let claiming = queue.valir.backend().exchange(&[], Some(&want), Patience::Brief);
            let exchanged = claiming.instrument(span.clone()).await;
            let mut claimed = exchanged.inspect_err(|error| trace::fail(&span, error))?.claimed;
            claimed.note_in(&span);
            // There may be no worker to do this. After an error, the next claim tries again.
            let planned = claimed.unplanned
                && matches!(queue.valir.plan_ticks().await, Ok(Planned::Some | Planned::All));
            if let Some(mut granted) = claimed.leases.pop()
                && let Some(record) = granted.records.pop()
            {
                let envelope = Envelope::new(&record, &queue.name, lease);
                return Ok(Some(Self {
                    valir: queue.valir.clone(),
                    lease: granted.id,
                    record,
                    envelope,
                }));
            }
            if !planned && !claimed.more && claimed.next_due != Some(Duration::ZERO) {
                return Ok(None);
            }
        }
    }

    /// The job.
    pub fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    /// A number that grows with each delivery of this job.
    pub fn fencing_token(&self) -> u64 {
        self.lease.fencing_token()
    }

    /// Makes the lease last until `lease` from now.
    pub async fn extend(&self, lease: Duration) -> Result<(), Error> {
        let renewal =
            self.valir.backend().renew(std::slice::from_ref(&self.lease), term(lease)?).await?;
        self.unless_lost(&renewal.lost)
    }

    /// The job succeeded.
    pub async fn complete(self) -> Result<(), Error> {
        self.settle(Fate::success(&self.record, Output::default)).await
    }

    /// Uses an attempt: the job is retried after its backoff, or dead-lettered after its last.
    pub async fn fail(mut self, reason: impl Into<String>) -> Result<(), Error> {
        let (notes, retry) =
            (self.record.notes.take().unwrap_or_default(), self.record.body.head().retry);
        self.settle(Fate::failure(&self.record, retry, Verdict::Retry, notes, reason.into())).await
    }

    /// Gives the job back without using an attempt. With no delay it keeps its place in the queue.
    pub async fn release(mut self, delay: Duration) -> Result<(), Error> {
        let disposal = if delay.is_zero() {
            Disposal::HandBack { notes: None }
        } else {
            let notes = self.record.notes.take().unwrap_or_default();
            Disposal::Retry { delay, attempts: self.record.attempts, notes }
        };
        self.settle(Fate::new(self.record.id, disposal)).await
    }

    async fn settle(&self, fate: Fate) -> Result<(), Error> {
        let mut settlement = Settlement::new(self.lease.clone());
        settlement.add(fate);
        let (span, all) = (trace::complete(&[(&*self.lease.queue, 1)].into_iter()), [settlement]);
        let settling = self.valir.backend().exchange(&all, None, Patience::Brief);
        let settled = settling.instrument(span.clone()).await;
        settled.and_then(|it| self.unless_lost(&it.lost)).inspect_err(|it| trace::fail(&span, it))
    }

    fn unless_lost(&self, lost: &[u64]) -> Result<(), Error> {
        if lost.is_empty() { Ok(()) } else { Err(Error::LeaseLost(self.record.id)) }
    }
}

fn term(lease: Duration) -> Result<Term, Error> {
    if lease.is_zero() {
        return Err(Error::Invalid("a lease must not be zero".into()));
    }
    Ok(Term::Fixed(lease))
}

impl fmt::Debug for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Claim").field(&self.envelope).finish()
    }
}
