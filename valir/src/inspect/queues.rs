//! Queues and subscriptions, with who serves them.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::{try_join, try_join_all};

use super::Inspector;
use crate::model::{Error, QueueStats, WorkerInfo, delivery_name};

/// One queue at a glance.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueSummary {
    /// Its name.
    pub name: String,
    /// Its jobs by state.
    pub stats: QueueStats,
    /// How long its oldest ready job has been due, if it has one.
    pub oldest: Option<Duration>,
    /// How many live workers serve it.
    pub workers: usize,
}

impl QueueSummary {
    /// Whether it has ready jobs, and no worker to run them.
    pub fn is_unserved(&self) -> bool {
        self.workers == 0 && self.stats.ready > 0
    }
}

/// One subscription to a topic.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubscriptionSummary {
    /// The topic.
    pub topic: String,
    /// The subscription's name.
    pub name: String,
    /// Where its events wait. A broadcast handler has no queue.
    pub queue: Option<QueueSummary>,
}

impl Inspector {
    /// Every queue that has a job, is paused, or is served by a live worker, by name.
    pub async fn queues(&self) -> Result<Vec<QueueSummary>, Error> {
        let (names, workers) = self.names().await?;
        self.summarize(names, &workers).await
    }

    /// These queues, whether or not they are in use.
    pub async fn named_queues(&self, names: &[String]) -> Result<Vec<QueueSummary>, Error> {
        self.summarize(names.into(), &self.valir.workers().await?).await
    }

    /// Every subscription, by topic.
    pub async fn subscriptions(&self) -> Result<Vec<SubscriptionSummary>, Error> {
        let (outline, workers) =
            try_join(self.valir.backend().outline(), self.valir.workers()).await?;
        let all =
            || outline.topics.iter().flat_map(|(topic, all)| all.iter().map(move |it| (topic, it)));
        let names = all().map(|(topic, it)| delivery_name(topic, &it.name)).collect();
        let queues = self.summarize(names, &workers).await?;
        let summaries = all().zip(queues).map(|((topic, it), queue)| SubscriptionSummary {
            topic: topic.clone(),
            name: it.name.clone(),
            queue: (!it.broadcast).then_some(queue),
        });
        Ok(summaries.collect())
    }

    /// Of one queue, or of all.
    pub(super) async fn counts(
        &self,
        queue: Option<&str>,
    ) -> Result<Vec<(String, QueueStats)>, Error> {
        let names = match queue {
            Some(queue) => vec![queue.into()],
            None => self.names().await?.0,
        };
        let queues = self.summarize(names, &[]).await?;
        Ok(queues.into_iter().map(|queue| (queue.name, queue.stats)).collect())
    }

    async fn names(&self) -> Result<(Vec<String>, Vec<WorkerInfo>), Error> {
        let partitions = self.partitions().await?;
        let stored = try_join_all(partitions.iter().map(|partition| partition.queues()));
        let (stored, workers) = try_join(stored, self.valir.workers()).await?;
        let served = workers.iter().flat_map(|worker| worker.queues.iter().cloned());
        let names: BTreeSet<_> = stored.into_iter().flatten().chain(served).collect();
        Ok((names.into_iter().collect(), workers))
    }

    async fn summarize(
        &self,
        names: Vec<String>,
        workers: &[WorkerInfo],
    ) -> Result<Vec<QueueSummary>, Error> {
        let backlogs = self.valir.backend().backlogs(&names).await?;
        let summaries = names.into_iter().zip(backlogs).map(|(name, backlog)| QueueSummary {
            workers: workers.iter().filter(|worker| worker.queues.contains(&name)).count(),
            oldest: (backlog.stats.ready > 0).then_some(backlog.oldest),
            stats: backlog.stats,
            name,
        });
        Ok(summaries.collect())
    }
}
