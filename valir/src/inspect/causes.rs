//! Dead letters, grouped by their error.

use std::{cmp::Reverse, collections::HashMap};

use futures_util::future::try_join_all;

use super::{Inspector, JobSummary};
use crate::{
    backend::inspect::{First, Inspect, Position, Scan, Shelf},
    model::{CauseId, Error},
};

const MOST_CAUSES: usize = 1000;

/// The dead letters, of any queue and name, whose last errors are alike.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cause {
    /// For [`Filter::cause`](super::Filter::cause).
    pub id: CauseId,
    /// How many there are.
    pub count: u64,
    /// The one that died last, with its error.
    pub latest: JobSummary,
}

impl Inspector {
    /// The `limit` commonest causes of death (up to 1,000), the commonest first.
    pub async fn causes(&self, limit: usize) -> Result<Vec<Cause>, Error> {
        let partitions = self.partitions().await?;
        let mut counts = HashMap::<_, u64>::new();
        let tops = try_join_all(partitions.iter().map(|it| it.causes(MOST_CAUSES))).await?;
        for (id, count) in tops.into_iter().flatten() {
            *counts.entry(id).or_default() += count;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|(id, count)| Reverse((*count, *id)));
        counts.truncate(limit.min(MOST_CAUSES));
        let causes = counts.into_iter().map(|(id, count)| self.cause(&partitions, id, count));
        Ok(try_join_all(causes).await?.into_iter().flatten().collect())
    }

    async fn cause(
        &self,
        partitions: &[&dyn Inspect],
        id: CauseId,
        count: u64,
    ) -> Result<Option<Cause>, Error> {
        let from = &Position::default();
        let scan = Scan { shelf: Shelf::Cause(id), queue: "", first: First::Newest, from, jobs: 1 };
        let newest = try_join_all(partitions.iter().map(|partition| partition.scan(scan))).await?;
        let latest = newest.into_iter().flat_map(|stretch| stretch.jobs).max_by_key(|job| job.mark);
        Ok(latest.map(|latest| Cause { id, count, latest: self.summary(&latest, &[]) }))
    }
}
