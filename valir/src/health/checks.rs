//! The checks that Valir brings.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::HealthStatus::{self, Degraded, Unhealthy};
use crate::{
    backend::Outline,
    client::Valir,
    model::{Error, delivery_name},
    outbox::{Outbox, Stats},
    worker::relayed_outboxes,
};

/// The most problems that one check spells out.
const MOST_NAMED: usize = 10;

/// Name, tags, what it does, and its status if that fails.
pub(super) const BUILT_IN: &[(&str, &[&str], Probe, HealthStatus)] = &[
    ("workers", &["live", "ready"], |it| Box::pin(it.workers()), Unhealthy),
    ("shutdown", &["ready"], |it| Box::pin(async { Ok(it.shutdown()) }), Unhealthy),
    ("store", &["ready"], |it| Box::pin(it.store()), Unhealthy),
    ("outbox", &["ready", "work"], |it| Box::pin(it.outbox()), Degraded),
    ("queues", &["ready", "work"], |it| Box::pin(it.queues()), Degraded),
    ("subscriptions", &["ready", "work"], |it| Box::pin(it.subscriptions()), Degraded),
];

pub(super) type Probe = for<'a> fn(&'a Examination<'a>) -> BoxFuture<'a, Found>;
type Found = Result<Option<Finding>, Error>;

pub(super) struct Finding {
    pub status: HealthStatus,
    pub detail: String,
}

#[derive(Clone)]
pub(super) struct Limits {
    pub ignored_queues: BTreeSet<String>,
    pub outboxes: Vec<Outbox>,
    pub outbox_lag: Duration,
}

/// One run of the checks, and what they share.
pub(super) struct Examination<'a> {
    valir: &'a Valir,
    limits: &'a Limits,
    /// With the queues that need no more workers.
    outline: OnceCell<(Outline, BTreeSet<String>)>,
}

impl<'a> Examination<'a> {
    pub fn new(valir: &'a Valir, limits: &'a Limits) -> Self {
        Self { valir, limits, outline: OnceCell::new() }
    }

    async fn workers(&self) -> Found {
        let mut failed = self.valir.crew().failed();
        for member in self.valir.crew().members() {
            if !member.pulse().await {
                failed.push(member.info().id);
            }
        }
        let problem = |id| format!("the worker {id:?} has failed, and its log says why");
        Ok(finding(Unhealthy, failed.iter().map(problem)))
    }

    fn shutdown(&self) -> Option<Finding> {
        let workers = self.valir.crew().members().into_iter().map(|member| member.info());
        let stopping = workers.filter(|worker| worker.stopping);
        finding(Unhealthy, stopping.map(|it| format!("the worker {:?} is stopping", it.id)))
    }

    async fn store(&self) -> Found {
        // It outlives this check's timeout, so that its own can replace a silent connection.
        let valir = self.valir.clone();
        let probing = tokio::spawn(async move { valir.backend().probe().await });
        match probing.await.unwrap_or(Err(Error::Stopped)) {
            // Workers still drain it.
            Err(Error::OutOfMemory) => {
                Ok(finding(Degraded, ["Redis is out of memory, and refuses new jobs".into()]))
            }
            probed => probed.map(|()| None),
        }
    }

    async fn outbox(&self) -> Found {
        let mut problems = Vec::new();
        for outbox in relayed_outboxes(self.valir).iter().chain(&self.limits.outboxes) {
            let Stats { lag, marked } = outbox.stats().await?;
            if lag > self.limits.outbox_lag {
                problems.push(format!("a row has waited for {lag:.1?}; is a worker relaying it?"));
            }
            if marked > 0 {
                problems.push(format!("{marked} marked as failed; `Outbox::marked` says why"));
            }
        }
        Ok(finding(Degraded, problems))
    }

    async fn queues(&self) -> Found {
        let (outline, served) = self.outline().await?;
        let queues: Vec<_> =
            outline.queues.difference(&self.limits.ignored_queues).cloned().collect();
        let backlogs = self.valir.backend().backlogs(&queues).await?;
        let stats = backlogs.iter().map(|backlog| backlog.stats);
        let open = queues.iter().zip(stats).filter(|(_, stats)| !stats.paused);
        let problems = open.filter_map(|(queue, stats)| {
            let (jobs, lack) = if served.contains(queue) {
                (stats.unhandled, "for a worker that knows their name")
            } else {
                (stats.waiting(), "and no worker serves it")
            };
            (jobs > 0).then(|| format!("the queue {queue:?} has {jobs} waiting {lack}"))
        });
        Ok(finding(Degraded, problems))
    }

    async fn subscriptions(&self) -> Found {
        let (outline, served) = self.outline().await?;
        let all =
            outline.topics.iter().flat_map(|(topic, all)| all.iter().map(move |it| (topic, it)));
        let unserved = all.filter(|(topic, it)| {
            !it.broadcast && !served.contains(&delivery_name(topic, &it.name))
        });
        let problems = unserved.map(|(topic, it)| {
            format!("no worker serves the subscription {:?} of {topic:?}", it.name)
        });
        Ok(finding(Degraded, problems))
    }

    async fn outline(&self) -> Result<&(Outline, BTreeSet<String>), Error> {
        let read = async || {
            let (outline, workers) =
                tokio::try_join!(self.valir.backend().outline(), self.valir.workers())?;
            let served = workers.into_iter().flat_map(|worker| worker.queues);
            Ok((outline, served.chain(self.limits.ignored_queues.iter().cloned()).collect()))
        };
        self.outline.get_or_try_init(read).await
    }
}

fn finding(status: HealthStatus, problems: impl IntoIterator<Item = String>) -> Option<Finding> {
    let mut problems = problems.into_iter();
    let mut named: Vec<_> = problems.by_ref().take(MOST_NAMED).collect();
    named
        .extend(Some(problems.count()).filter(|more| *more > 0).map(|more| format!("{more} more")));
    (!named.is_empty()).then(|| Finding { status, detail: named.join("; ") })
}
