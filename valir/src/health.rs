//! Liveness and readiness.

mod checks;
mod report;

use std::{collections::BTreeSet, fmt, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};

use self::checks::{BUILT_IN, Examination, Finding, Limits, Probe};
pub use self::report::{CheckReport, HealthReport, HealthStatus};
use crate::{client::Valir, outbox::Pool};

impl Valir {
    /// Checks of the store, of the workers that this client started, and of work that nobody does.
    pub fn health(&self) -> Health {
        let built_in = |&(name, tags, probe, worst): &(&str, &[&str], _, _)| Check {
            name: name.into(),
            tags: tags.iter().map(ToString::to_string).collect(),
            probe: Source::BuiltIn(probe),
            worst,
        };
        Health {
            valir: self.clone(),
            checks: BUILT_IN.iter().map(built_in).collect(),
            timeout: Duration::from_secs(2),
            limits: Limits {
                ignored_queues: BTreeSet::new(),
                outboxes: Vec::new(),
                outbox_lag: Duration::from_mins(1),
            },
        }
    }
}

/// A set of health checks.
///
/// | check | tags | reports |
/// | --- | --- | --- |
/// | `workers` | `live`, `ready` | unhealthy if a worker of this client has failed or does not answer |
/// | `shutdown` | `ready` | unhealthy while one of them is stopping |
/// | `store` | `ready` | unhealthy if Redis cannot be reached, degraded if it is full |
/// | `outbox` | `ready`, `work` | degraded if rows have waited for over a minute, or are marked |
/// | `queues` | `ready`, `work` | degraded if jobs wait that no live worker can run |
/// | `subscriptions` | `ready`, `work` | degraded if no live worker serves one |
///
/// ```
/// # #[tokio::main] async fn main() {
/// # let valir = valir::Valir::in_memory();
/// let health = valir.health().with_check("mail", ["ready"], || async { Err("no route") });
/// assert!(health.tagged("live").check().await.is_ok());
/// assert!(!health.tagged("ready").check().await.is_ok());
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Health {
    valir: Valir,
    checks: Vec<Check>,
    timeout: Duration,
    limits: Limits,
}

#[derive(Clone)]
struct Check {
    name: String,
    tags: Vec<String>,
    probe: Source,
    /// Its status if it fails or does not answer.
    worst: HealthStatus,
}

#[derive(Clone)]
enum Source {
    BuiltIn(Probe),
    Own(Arc<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>),
}

impl Health {
    /// Only the checks that have this tag.
    pub fn tagged(&self, tag: &str) -> Self {
        let mut tagged = self.clone();
        tagged.checks.retain(|check| check.tags.iter().any(|own| own == tag));
        tagged
    }

    /// Adds a check of your own, in place of any with this name. An error makes it unhealthy.
    pub fn with_check<F, E>(
        self,
        name: &str,
        tags: impl IntoIterator<Item: Into<String>>,
        check: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: fmt::Display,
    {
        let call = move || check().map(|checked| checked.map_err(|it| it.to_string())).boxed();
        let mut health = self.without(name);
        health.checks.push(Check {
            name: name.into(),
            tags: tags.into_iter().map(Into::into).collect(),
            probe: Source::Own(Arc::new(call)),
            worst: HealthStatus::Unhealthy,
        });
        health
    }

    /// Drops the check with this name. A service that only writes to an outbox is ready
    /// `without("store")`.
    pub fn without(mut self, name: &str) -> Self {
        self.checks.retain(|check| check.name != name);
        self
    }

    /// Expects no worker on this queue, as when it is read with [`claim`](crate::Queue::claim).
    pub fn ignore_queue(mut self, queue: impl Into<String>) -> Self {
        self.limits.ignored_queues.insert(queue.into());
        self
    }

    /// Checks this [outbox](crate::outbox) as well as those that this client's workers relay.
    pub fn outbox(mut self, pool: impl Pool) -> Self {
        self.limits.outboxes.push(self.valir.outbox(pool));
        self
    }

    /// How long a row may wait in an outbox. The default is a minute.
    pub fn max_outbox_lag(mut self, lag: Duration) -> Self {
        self.limits.outbox_lag = lag;
        self
    }

    /// How long each check may take. They run at once. The default is 2 seconds, and those that
    /// can at worst degrade the report get a quarter of it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Runs the checks. If there are none, as after a misspelt tag, the report is unhealthy.
    pub async fn check(&self) -> HealthReport {
        let examination = Examination::new(&self.valir, &self.limits);
        let checks = join_all(self.checks.iter().map(|check| self.run(check, &examination))).await;
        let status = checks.iter().map(|check| check.status).max();
        HealthReport { status: status.unwrap_or(HealthStatus::Unhealthy), checks }
    }

    async fn run(&self, check: &Check, examination: &Examination<'_>) -> CheckReport {
        let probe = async {
            match &check.probe {
                Source::BuiltIn(probe) => probe(examination).await.map_err(|it| it.to_string()),
                Source::Own(call) => call().await.map(|()| None),
            }
        };
        // A check that cannot fail the probe must not make it late: Kubernetes waits one second.
        let limit = self.timeout / if check.worst == HealthStatus::Degraded { 4 } else { 1 };
        let late = |_| Err(format!("no answer within {limit:?}"));
        let found = tokio::time::timeout(limit, probe).await.unwrap_or_else(late);
        let found = found.unwrap_or_else(|detail| Some(Finding { status: check.worst, detail }));
        CheckReport {
            name: check.name.clone(),
            tags: check.tags.clone(),
            status: found.as_ref().map_or(HealthStatus::Healthy, |found| found.status),
            detail: found.map(|found| found.detail),
        }
    }
}

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.checks.iter().map(|check| &check.name).collect();
        f.debug_tuple("Health").field(&names).finish()
    }
}
