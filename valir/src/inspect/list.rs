//! Pages of jobs.

use std::{fmt, str::FromStr, time::SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::{
    Content, Filter, Inspector, KeyInfo,
    walk::{Place, SEARCH_STEP, Walk},
};
use crate::{
    backend::{
        LeaseId,
        inspect::{First, Listed},
    },
    model::{Error, JobId, JobStatus, Timestamp, WorkerInfo},
};

const LARGEST_PAGE: usize = 1000;
/// How much one call reads before it gives up the search for now: jobs, or 256 bytes of them.
const EFFORT: usize = 5000;
/// What a round trip counts for.
const TRIP: usize = 100;

/// A job as a list shows it. Times are on the server's clock.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its id.
    pub id: JobId,
    /// Its stored name.
    pub name: String,
    /// Its queue.
    pub queue: String,
    /// Where it is.
    pub status: JobStatus,
    /// Higher runs first.
    pub priority: i8,
    /// Attempts used so far.
    pub attempts: u32,
    /// Attempts after which it is dead-lettered.
    pub max_attempts: u32,
    /// When it was enqueued.
    pub enqueued_at: SystemTime,
    /// When it died, if it is dead; when it was claimed, if it runs; else when it is or was due.
    pub time: SystemTime,
    /// The worker that runs it, once that has said so, which takes up to a third of a lease.
    pub worker: Option<String>,
    /// The key that it is held behind, or pending under.
    pub key: Option<KeyInfo>,
    /// Its most recent error.
    pub error: Option<String>,
    /// Its payload.
    pub payload: Content,
}

/// Some of the jobs that a filter chooses.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Page {
    /// A search may bring few or none, and still have a `next`.
    pub jobs: Vec<JobSummary>,
    /// Where to go on, with the same filter and limit. `None` at the end.
    pub next: Option<Cursor>,
    /// How many jobs this call looked at.
    pub examined: u64,
    /// How many jobs all the pages together look at. Without a search, that is how many match.
    pub total: u64,
}

/// Where a page starts. It prints and parses as text that is safe in a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cursor {
    place: Place,
    /// The step from there is taken again, and what it brings up to this job is left out.
    after: Option<JobId>,
}

impl Inspector {
    /// Up to `limit` jobs (1 to 1,000), queue by queue, from the start or from a cursor.
    ///
    /// One call looks at about 5,000 jobs at most. The pages are no snapshot: a job that stays
    /// where it is comes at least once, and one that moves meanwhile may be missed.
    pub async fn jobs(
        &self,
        filter: &Filter,
        from: Option<&Cursor>,
        limit: usize,
    ) -> Result<Page, Error> {
        let limit = limit.clamp(1, LARGEST_PAGE);
        let mut walk = Walk::plan(self, filter, &filter.shelves(), First::Newest).await?;
        let mut after = from.filter(|from| walk.resume(&from.place)).and_then(|from| from.after);
        let size = if filter.searches() { SEARCH_STEP } else { (limit + 1).min(SEARCH_STEP) };
        let (mut found, mut examined, mut effort) = (Vec::new(), 0, 0);
        let next = 'walk: loop {
            let Some(place) = walk.place() else { break None };
            if effort >= EFFORT {
                break Some(Cursor { place, after: None });
            }
            let met = walk.step(self, size).await?;
            let mut last = after.take();
            let shown = last.and_then(|id| met.iter().position(|job| job.record.id == id));
            effort += TRIP;
            for job in met.into_iter().skip(shown.map_or(0, |index| index + 1)) {
                let (id, matches) = (job.record.id, filter.matches(&job, self));
                if matches && found.len() == limit {
                    break 'walk Some(Cursor { place, after: last });
                }
                (examined, last) = (examined + 1, Some(id));
                effort += 1 + job.record.body.stored().len() / 256;
                found.extend(matches.then_some(job));
            }
        };
        let runs = found.iter().any(|job| job.status == JobStatus::Running);
        let workers = if runs { self.valir.workers().await? } else { Vec::new() };
        let jobs = found.iter().map(|job| self.summary(job, &workers)).collect();
        Ok(Page { jobs, next, examined, total: walk.total })
    }

    pub(super) fn summary(&self, job: &Listed, workers: &[WorkerInfo]) -> JobSummary {
        let Listed { record, status, mark, .. } = job;
        let (head, is_running) = (record.body.head(), *status == JobStatus::Running);
        let token = LeaseId::token_in(record.id.partition(), *mark);
        let runs_it = |worker: &&WorkerInfo| is_running && worker.leases.contains(&token);
        let time =
            if is_running || *status == JobStatus::Dead { Timestamp(*mark) } else { record.due };
        JobSummary {
            id: record.id,
            name: head.name.into(),
            queue: job.queue.to_string(),
            status: *status,
            priority: record.priority,
            attempts: record.attempts,
            max_attempts: head.retry.attempts(),
            enqueued_at: record.enqueued_at.into(),
            time: time.into(),
            worker: workers.iter().find(runs_it).map(|worker| worker.id.clone()),
            key: job.key.as_ref().map(|key| self.key(key)),
            error: record.failures().pop().map(|failure| failure.error),
            payload: self.payload(&record.body, job.cut),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = (&self.place, self.after.map(|id| *id.as_bytes()));
        let bytes = postcard::to_stdvec(&parts).map_err(|_| fmt::Error)?;
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.trim()).unwrap_or_default();
        let (place, after): (_, Option<_>) = postcard::from_bytes(&bytes).map_err(|_| {
            Error::Invalid("the cursor is not one that a page gave; start from the first".into())
        })?;
        Ok(Self { place, after: after.map(JobId::from_bytes) })
    }
}
