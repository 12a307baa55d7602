//! One action on many jobs, in steps that can be watched and stopped.

use std::{collections::VecDeque, fmt};

use super::{
    Filter, Inspector, State,
    walk::{SEARCH_STEP, Walk},
};
use crate::{
    backend::{
        Amendment,
        inspect::{First, MOST_AMENDED, Shelf},
    },
    model::{Error, JobId},
};

/// What to do with jobs. Those that it does not apply to are left alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// As [`JobRef::retry`](crate::JobRef::retry): for dead letters and scheduled jobs.
    Retry,
    /// As [`JobRef::cancel`](crate::JobRef::cancel): for waiting and running jobs.
    Cancel,
    /// As [`JobRef::delete`](crate::JobRef::delete): for any job.
    Delete,
}

impl Action {
    fn applies_to(self, place: Shelf) -> bool {
        let is_dead = matches!(place, Shelf::Dead | Shelf::Cause(_));
        match self {
            Self::Retry => is_dead || matches!(place, Shelf::Scheduled | Shelf::Pending),
            Self::Cancel => !is_dead,
            Self::Delete => true,
        }
    }
}

/// An action that has not been carried out yet. Dropping it stops it where it is.
///
/// ```
/// use valir::inspect::{Action, Filter, State};
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = valir::Valir::in_memory();
/// let mut bulk = valir.inspect().bulk(Action::Retry, Filter::new().state(State::Dead)).await?;
/// while bulk.step().await? {
///     println!("{} of {}", bulk.examined(), bulk.total());
/// }
/// # Ok(()) }
/// ```
#[must_use = "nothing changes until it is stepped or finished"]
pub struct Bulk {
    inspector: Inspector,
    source: Source,
    amendment: Amendment,
    /// Jobs that were found, and are still to be changed.
    found: VecDeque<JobId>,
    total: u64,
    examined: u64,
    changed: u64,
}

enum Source {
    Search(Box<(Filter, Walk)>),
    Purge(String),
    Spent,
}

impl Inspector {
    /// Prepares `action` for the jobs that `filter` chooses. Dead letters go oldest first.
    pub async fn bulk(&self, action: Action, filter: Filter) -> Result<Bulk, Error> {
        let mut shelves = filter.shelves();
        shelves.retain(|shelf| action.applies_to(*shelf));
        let walk = Walk::plan(self, &filter, &shelves, First::Oldest).await?;
        Ok(Bulk::new(self, action, walk.total, Source::Search(Box::new((filter, walk)))))
    }

    /// Prepares `action` for these jobs.
    pub fn bulk_by_id(&self, action: Action, ids: impl IntoIterator<Item = JobId>) -> Bulk {
        let found: VecDeque<_> = ids.into_iter().collect();
        let total = found.len() as u64;
        Bulk { found, examined: total, ..Bulk::new(self, action, total, Source::Spent) }
    }

    /// Prepares a [purge](crate::Queue::purge) of `queue`.
    pub async fn purge(&self, queue: &str) -> Result<Bulk, Error> {
        let total = self.valir.queue(queue).len().await?;
        Ok(Bulk::new(self, Action::Cancel, total, Source::Purge(queue.into())))
    }
}

impl Bulk {
    fn new(inspector: &Inspector, action: Action, total: u64, source: Source) -> Self {
        let amendment = match action {
            Action::Retry => Amendment::Retry,
            Action::Cancel => Amendment::Cancel,
            Action::Delete => Amendment::Delete,
        };
        let (inspector, found) = (inspector.clone(), VecDeque::new());
        Self { inspector, source, amendment, found, total, examined: 0, changed: 0 }
    }

    /// How many jobs there were to look at when it was prepared.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Whether it looks into jobs to choose among them, so that it may change far fewer than that.
    pub fn searches(&self) -> bool {
        matches!(&self.source, Source::Search(search) if search.0.searches())
    }

    /// How many jobs it is done with. Jobs that come meanwhile can take this past the total.
    pub fn examined(&self) -> u64 {
        self.examined - self.found.len() as u64
    }

    /// How many jobs it has changed.
    pub fn changed(&self) -> u64 {
        self.changed
    }

    /// Does a few milliseconds of the work, and returns whether more is left. After an error it
    /// can be called again.
    pub async fn step(&mut self) -> Result<bool, Error> {
        if self.found.is_empty() || self.must_look_first() {
            self.advance().await?;
            if self.must_look_first() {
                return Ok(true);
            }
        }
        if let Some(partition) = self.found.front().map(|id| id.partition()) {
            let together = self.found.iter().take_while(|id| id.partition() == partition);
            let ids: Vec<_> = together.take(MOST_AMENDED).copied().collect();
            let partition = self.inspector.valir.backend().partition(partition);
            self.changed += partition.amend_all(&ids, self.amendment).await?;
            self.found.drain(..ids.len());
        }
        Ok(!self.found.is_empty() || !matches!(self.source, Source::Spent))
    }

    /// Does the rest, and returns how many jobs it has changed in all.
    pub async fn finish(mut self) -> Result<u64, Error> {
        while self.step().await? {}
        Ok(self.changed)
    }

    /// Removing a ready job can make a held one ready, which nobody chose.
    fn must_look_first(&self) -> bool {
        matches!(&self.source, Source::Search(search) if search.0.state == Some(State::Ready))
    }

    async fn advance(&mut self) -> Result<(), Error> {
        let more = match &mut self.source {
            Source::Search(search) => {
                let (filter, walk) = &mut **search;
                let met = walk.step(&self.inspector, SEARCH_STEP).await?;
                self.examined += met.len() as u64;
                let chosen = met.iter().filter(|job| filter.matches(job, &self.inspector));
                self.found.extend(chosen.map(|job| job.record.id));
                if filter.state == Some(State::Ready) {
                    // Those that came later stand behind the others.
                    self.found.truncate(self.total.try_into().unwrap_or(usize::MAX));
                }
                !walk.is_over()
            }
            Source::Purge(queue) => {
                let (purged, more) = self.inspector.valir.backend().purge_some(queue).await?;
                self.examined += purged;
                self.changed += purged;
                more
            }
            Source::Spent => false,
        };
        // Producers that keep going must not keep this going.
        if !more || self.examined > self.total.saturating_mul(2) + SEARCH_STEP as u64 {
            self.source = Source::Spent;
        }
        Ok(())
    }
}

impl fmt::Debug for Bulk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bulk")
            .field("total", &self.total)
            .field("examined", &self.examined())
            .field("changed", &self.changed)
            .finish_non_exhaustive()
    }
}
