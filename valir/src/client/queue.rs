//! One queue, by its name.

use std::{ops::Deref, sync::Arc, time::Duration};

use super::{Claim, Draft, Enqueue, Valir};
use crate::{
    backend::Flow,
    model::{Error, JobDetails, JobStatus, QueueStats, trace::Sending},
};

/// Counts, pauses and empties a queue, and is the layer under the macros.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = valir::Valir::in_memory();
/// let queue = valir.queue("images");
/// queue.enqueue_raw("resize", r#"{"image":7}"#).await?;
/// assert_eq!(queue.stats().await?.ready, 1);
/// assert_eq!(queue.purge().await?, 1);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Queue {
    pub(super) valir: Valir,
    pub(super) name: Arc<str>,
    /// What is wrong with the name, which each call reports.
    checked: Result<(), Error>,
}

impl Queue {
    pub(super) fn new(valir: &Valir, name: &str, checked: Result<(), Error>) -> Self {
        Self { valir: valir.clone(), name: name.into(), checked }
    }

    /// The queue's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many jobs are in each state.
    pub async fn stats(&self) -> Result<QueueStats, Error> {
        self.valir.backend().stats(self.checked_name()?).await
    }

    /// For how long the first of its ready jobs has been due. Zero if none is ready.
    pub async fn oldest_wait(&self) -> Result<Duration, Error> {
        let backlogs = self.valir.backend().backlogs(&[self.checked_name()?.into()]).await?;
        Ok(backlogs.first().map_or(Duration::ZERO, |backlog| backlog.oldest))
    }

    /// How many jobs are waiting: ready, scheduled or held.
    pub async fn len(&self) -> Result<u64, Error> {
        Ok(self.stats().await?.waiting())
    }

    /// Whether no job is waiting.
    pub async fn is_empty(&self) -> Result<bool, Error> {
        Ok(self.len().await? == 0)
    }

    /// Stops every worker from claiming its jobs. Those already claimed still run.
    pub async fn pause(&self) -> Result<(), Error> {
        self.valir.backend().set_flow(self.checked_name()?, Flow::Paused).await
    }

    /// Undoes [`pause`](Self::pause).
    pub async fn resume(&self) -> Result<(), Error> {
        self.valir.backend().set_flow(self.checked_name()?, Flow::Open).await
    }

    /// Cancels every waiting job, and returns how many. Running jobs and dead letters stay.
    ///
    /// It works in small steps, so jobs that are enqueued meanwhile may go too.
    pub async fn purge(&self) -> Result<u64, Error> {
        // Producers that keep going must not keep this going.
        let (at_start, mut purged) = (self.len().await?, 0);
        loop {
            let (step, more) = self.valir.backend().purge_some(&self.name).await?;
            purged += step;
            if !more || purged > at_start.saturating_mul(2) {
                return Ok(purged);
            }
        }
    }

    /// The first page of dead letters, newest first.
    pub async fn dead(&self) -> Result<DeadLetters, Error> {
        self.dead_from(None).await
    }

    /// Makes a request to run the job `name` with an encoded payload, without its type.
    pub fn enqueue_raw(&self, name: impl Into<String>, payload: impl Into<Vec<u8>>) -> Enqueue {
        let name = name.into();
        let span = Sending::enqueue(Some(&name));
        Enqueue::new(self.valir.clone(), span, || Draft::raw(&self.name, name, payload.into()))
    }

    /// Takes the next ready job, whatever its name, for as long as `lease`. It does not wait.
    /// `consumer` names the caller in logs.
    pub async fn claim(&self, consumer: &str, lease: Duration) -> Result<Option<Claim>, Error> {
        self.checked_name()?;
        let claim = Claim::next(self, consumer, lease).await?;
        if let Some(claim) = &claim {
            tracing::debug!(consumer, job.id = %claim.envelope().id, "claimed a job");
        }
        Ok(claim)
    }

    async fn dead_from(&self, cursor: Option<u64>) -> Result<DeadLetters, Error> {
        let (records, next) = self.valir.backend().dead(self.checked_name()?, cursor).await?;
        let details = |record| JobDetails::new(record, &self.name, JobStatus::Dead);
        Ok(DeadLetters { jobs: records.iter().map(details).collect(), queue: self.clone(), next })
    }

    fn checked_name(&self) -> Result<&str, Error> {
        self.checked.clone().map(|()| &*self.name)
    }
}

/// A page of up to 100 dead letters. It is a slice of [`JobDetails`].
#[derive(Debug, Clone)]
pub struct DeadLetters {
    jobs: Vec<JobDetails>,
    queue: Queue,
    next: Option<u64>,
}

impl DeadLetters {
    /// The page of older letters, if there are any.
    pub async fn next_page(&self) -> Result<Option<Self>, Error> {
        match self.next {
            Some(cursor) => self.queue.dead_from(Some(cursor)).await.map(Some),
            None => Ok(None),
        }
    }
}

impl Deref for DeadLetters {
    type Target = [JobDetails];

    fn deref(&self) -> &[JobDetails] {
        &self.jobs
    }
}

impl IntoIterator for DeadLetters {
    type Item = JobDetails;
    type IntoIter = std::vec::IntoIter<JobDetails>;

    fn into_iter(self) -> Self::IntoIter {
        self.jobs.into_iter()
    }
}

impl<'a> IntoIterator for &'a DeadLetters {
    type Item = &'a JobDetails;
    type IntoIter = std::slice::Iter<'a, JobDetails>;

    fn into_iter(self) -> Self::IntoIter {
        self.jobs.iter()
    }
}
