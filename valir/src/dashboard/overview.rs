//! The first page: what needs a look, the totals, and history.

use std::time::Duration;

use askama::Template;
use axum::response::Response;
use tokio::try_join;

use super::{
    chart::{Chart, charts},
    link::{Link, to},
    tables::QUEUE_HEADS,
    visit::{Visit, html},
};
use crate::{
    inspect::{Cause, QueueSummary, Span},
    model::QueueStats,
    words::{self, Words, counted},
};

/// A ready job that has waited this long is worth a word, even though workers serve its queue.
const LONG_WAIT: Duration = Duration::from_mins(5);
const MOST_ALERTS: usize = 6;
const MOST_QUEUES: usize = 8;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    visit: &'a Visit,
    alerts: Vec<Alert>,
    more_alerts: usize,
    /// For each state, how many jobs are in it.
    totals: [(&'static str, u64); 5],
    workers: usize,
    span: Span,
    steps: usize,
    charts: [Chart; 4],
    /// The longest.
    queues: Vec<QueueSummary>,
    all_queues: usize,
}

struct Alert {
    tone: &'static str,
    subject: String,
    text: String,
    link: Link,
}

pub(super) async fn page(visit: Visit) -> Response {
    let (site, is_day) = (&visit.site, visit.here.get("span") == Some("day"));
    let span = if is_day { Span::Day } else { Span::Hour };
    let page = async {
        let (mut queues, causes, history, workers) = try_join!(
            site.inspector.queues(),
            site.inspector.causes(2),
            site.inspector.history(span),
            site.valir.workers(),
        )?;
        let total = |count: fn(&QueueStats) -> u64| queues.iter().map(|it| count(&it.stats)).sum();
        let totals = [
            ("ready", total(|it| it.ready)),
            ("running", total(|it| it.running)),
            ("scheduled", total(|it| it.scheduled)),
            ("held", total(|it| it.held)),
            ("dead", total(|it| it.dead)),
        ];
        queues.sort_by_key(|queue| std::cmp::Reverse((queue.stats.ready, queue.stats.waiting())));
        let mut alerts: Vec<_> = queues.iter().filter_map(of_queue).collect();
        let more_alerts = alerts.len().saturating_sub(MOST_ALERTS);
        alerts.truncate(MOST_ALERTS);
        alerts.extend(causes.iter().map(of_cause));
        let all_queues = queues.len();
        queues.truncate(MOST_QUEUES);
        let (workers, steps, charts) = (workers.len(), history.steps.len(), charts(&history));
        let visit = &visit;
        html(&Overview {
            visit,
            alerts,
            more_alerts,
            totals,
            workers,
            span,
            steps,
            charts,
            queues,
            all_queues,
        })
    };
    visit.answer(page).await
}

fn of_queue(queue: &QueueSummary) -> Option<Alert> {
    let (stats, ready) = (&queue.stats, counted(queue.stats.ready, "ready job"));
    let (tone, list, text) = if stats.paused {
        ("warn", "ready", format!("is paused, with {ready}"))
    } else if queue.is_unserved() {
        ("bad", "ready", format!("has {ready} and no worker"))
    } else if stats.unhandled > 0 {
        let jobs = counted(stats.unhandled, "job");
        ("warn", "unhandled", format!("has {jobs} whose name no worker knows"))
    } else {
        let oldest = queue.oldest.filter(|oldest| *oldest > LONG_WAIT)?;
        ("warn", "ready", format!("is behind: the oldest of {ready} has waited {}", oldest.words()))
    };
    let link = to("jobs").with("state", list).with("queue", &queue.name);
    Some(Alert { tone, subject: queue.name.clone(), text, link })
}

fn of_cause(cause: &Cause) -> Alert {
    let error = cause.latest.error.as_deref().unwrap_or_default();
    Alert {
        tone: "bad",
        subject: counted(cause.count, "dead letter"),
        text: format!("like “{}”", words::clip(error, 110)),
        link: to("jobs").with("state", "dead").with("cause", cause.id),
    }
}
