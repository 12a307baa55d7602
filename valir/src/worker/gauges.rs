//! Keeps the gauges of a worker's queues and outboxes up to date.

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use metrics::{Label, Unit};
use tokio::time::sleep;

use super::presence::Presence;
use crate::{
    backend::Backlog,
    model::QueueStats,
    outbox::Outbox,
    run::{Host, series},
};

const PERIOD: Duration = Duration::from_secs(5);

const JOBS: &str = "valir_queue_jobs";
const OLDEST: &str = "valir_queue_oldest_wait_seconds";
const PAUSED: &str = "valir_queue_paused";
const LAG: &str = "valir_outbox_lag_seconds";
const MARKED: &str = "valir_outbox_marked_rows";

pub(super) fn of_queues(
    host: &Arc<Host>,
    presence: &Arc<Presence>,
) -> impl Future<Output = ()> + use<> {
    metrics::describe_gauge!(JOBS, Unit::Count, "A queue's jobs, by state");
    metrics::describe_gauge!(
        OLDEST,
        Unit::Seconds,
        "For how long the first ready job has been due"
    );
    metrics::describe_gauge!(PAUSED, "1 while a queue is paused");
    series::announce(host, &presence.queues());

    let (host, presence) = (host.clone(), presence.clone());
    async move {
        loop {
            let queues = presence.queues();
            // While the store is away, they keep their last values.
            let backlogs = host.valir.detached().backlogs(&queues).await.unwrap_or_default();
            for (queue, backlog) in queues.iter().zip(backlogs) {
                set(series::labels(&host, queue), backlog);
            }
            sleep(PERIOD).await;
        }
    }
}

/// Of several databases: the longest lag, and all the marked rows.
#[expect(clippy::cast_precision_loss, reason = "no table holds 2^53 rows")]
pub(super) async fn of_outboxes(host: Arc<Host>, outboxes: Vec<Outbox>) {
    if outboxes.is_empty() {
        return;
    }
    metrics::describe_gauge!(
        LAG,
        Unit::Seconds,
        "The age of the oldest row that waits for a relay"
    );
    metrics::describe_gauge!(MARKED, Unit::Count, "Outbox rows that could not be relayed");
    let labels = [("namespace", host.valir.config().store.namespace.clone())];
    loop {
        if let Ok(all) = try_join_all(outboxes.iter().map(Outbox::stats)).await {
            metrics::gauge!(LAG, &labels)
                .set(all.iter().map(|it| it.lag).max().unwrap_or_default());
            metrics::gauge!(MARKED, &labels)
                .set(all.iter().map(|it| it.marked).sum::<u64>() as f64);
        }
        sleep(PERIOD).await;
    }
}

#[expect(clippy::cast_precision_loss, reason = "no queue holds 2^53 jobs")]
fn set(labels: Vec<Label>, Backlog { stats, oldest }: Backlog) {
    let QueueStats { ready, unhandled, scheduled, held, running, dead, paused, .. } = stats;
    for (state, jobs) in [
        ("ready", ready.saturating_sub(unhandled)),
        ("unhandled", unhandled),
        ("scheduled", scheduled),
        ("held", held),
        ("running", running),
        ("dead", dead),
    ] {
        metrics::gauge!(JOBS, [&labels[..], &[Label::new("state", state)]].concat())
            .set(jobs as f64);
    }
    metrics::gauge!(PAUSED, labels.clone()).set(u8::from(paused));
    metrics::gauge!(OLDEST, labels).set(oldest);
}
