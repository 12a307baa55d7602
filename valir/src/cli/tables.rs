//! The verbs that print one table.

use serde_json::{Value, json};

use super::{
    Exit, Outcome, json,
    terminal::{Rows, Terminal},
};
use crate::{
    client::Valir,
    inspect::{Finding, QueueSummary, Severity},
    model::Error,
    words::{self, Words, clip, counted, utc},
};

pub(super) async fn stats(valir: &Valir, out: &Terminal, only: &[String]) -> Outcome {
    let queues = match only {
        [] => valir.inspect().queues().await?,
        only => valir.inspect().named_queues(only).await?,
    };
    let row = |queue: &QueueSummary| {
        let stats = &queue.stats;
        [
            queue.name.clone(),
            stats.ready.words(),
            queue.oldest.words(),
            stats.running.words(),
            stats.scheduled.words(),
            stats.held.words(),
            stats.dead.words(),
            queue.workers.words(),
            words::trouble(queue).unwrap_or_default().into(),
        ]
    };
    let rows = Rows {
        headings: [
            "QUEUE",
            ">READY",
            ">OLDEST",
            ">RUNNING",
            ">SCHEDULED",
            ">HELD",
            ">DEAD",
            ">WORKERS",
            "NOTE",
        ],
        cells: queues.iter().map(row).collect(),
        if_none: &format!(
            "The namespace {:?} has no jobs and no workers.",
            valir.config().store.namespace
        ),
    };
    out.table(&queues.iter().map(json::queue).collect::<Value>(), &rows)
}

pub(super) async fn errors(valir: &Valir, out: &Terminal, limit: usize) -> Outcome {
    let (mut json, mut cells) = (Vec::new(), Vec::new());
    for cause in valir.inspect().causes(limit).await? {
        let (job, error) = (&cause.latest, cause.latest.error.as_deref().unwrap_or_default());
        json.push(json!({
            "cause": cause.id.to_string(), "count": cause.count, "error": error,
            "latest": { "id": job.id, "name": job.name, "queue": job.queue, "time": utc(job.time) },
        }));
        let error = clip(error, 80).into();
        cells.push([
            cause.id.to_string(),
            cause.count.words(),
            job.time.words(),
            job.name.clone(),
            error,
        ]);
    }
    let headings = ["CAUSE", ">JOBS", "LATEST", "ITS NAME", "ITS ERROR"];
    out.table(&json, &Rows { headings, cells, if_none: "No dead letters." })
}

pub(super) async fn workers(valir: &Valir, out: &Terminal) -> Outcome {
    let (mut json, mut cells) = (Vec::new(), Vec::new());
    for it in valir.workers().await? {
        json.push(json!({
            "id": it.id, "host": it.host, "pid": it.pid, "version": it.version, "queues": it.queues,
            "running": it.running, "concurrency": it.concurrency, "stopping": it.stopping,
            "started_at": utc(it.started_at), "seen_at": utc(it.seen_at),
        }));
        let stopping = if it.stopping { " (stopping)" } else { "" };
        cells.push([
            format!("{}{stopping}", it.id),
            format!("{} on {}", it.pid, it.host),
            format!("{}/{}", it.running, it.concurrency),
            it.started_at.words(),
            it.queues.join(", "),
        ]);
    }
    let headings = ["WORKER", "PROCESS", ">RUNNING", "STARTED", "QUEUES"];
    out.table(&json, &Rows { headings, cells, if_none: "No live workers." })
}

pub(super) async fn schedules(valir: &Valir, out: &Terminal) -> Outcome {
    let (mut json, mut cells, mut after) = (Vec::new(), Vec::new(), None::<String>);
    while let page @ [.., last] = &valir.schedules(after.as_deref()).await?[..] {
        after = Some(last.name.clone());
        for it in page {
            json.push(json!({
                "name": it.name, "timing": it.timing.to_string(), "missed": it.missed.to_string(),
                "job": it.job, "queue": it.queue, "declared": it.is_declared, "tick": it.tick,
                "next_tick": it.next_tick.map(utc), "last_tick": it.last_tick.map(utc),
            }));
            let (next, last) = (it.next_tick.words(), it.last_tick.words());
            cells.push([
                it.name.clone(),
                it.timing.to_string(),
                it.job.clone(),
                it.queue.clone(),
                next,
                last,
            ]);
        }
    }
    let headings = ["SCHEDULE", "WHEN", "JOB", "QUEUE", "NEXT", "LAST"];
    out.table(&json, &Rows { headings, cells, if_none: "No schedules." })
}

pub(super) async fn subscriptions(valir: &Valir, out: &Terminal) -> Outcome {
    let (mut json, mut cells) = (Vec::new(), Vec::new());
    for it in valir.inspect().subscriptions().await? {
        let queue = it.queue.as_ref();
        json.push(json!({ "topic": it.topic, "name": it.name, "queue": queue.map(json::queue) }));
        cells.push([
            it.topic.clone(),
            it.name.clone(),
            queue.map(|queue| queue.stats.waiting()).words(),
            queue.map(|queue| queue.stats.dead).words(),
            queue.map(|queue| queue.workers).words(),
            queue.map_or(Some("broadcast"), words::trouble).unwrap_or_default().into(),
        ]);
    }
    let headings = ["TOPIC", "SUBSCRIPTION", ">WAITING", ">DEAD", ">WORKERS", "NOTE"];
    out.table(&json, &Rows { headings, cells, if_none: "No subscriptions." })
}

pub(super) async fn groups(valir: &Valir, out: &Terminal) -> Outcome {
    let (mut json, mut cells, mut after) = (Vec::new(), Vec::new(), None);
    while let page @ [.., last] = &valir.groups(after).await?[..] {
        after = Some(last.id);
        for it in page {
            json.push(json!({
                "id": it.id, "name": it.name, "created_at": utc(it.created_at), "pending": it.pending(),
                "succeeded": it.succeeded, "failed": it.failed, "cancelled": it.cancelled,
            }));
            let [a, b, c, d] =
                [it.pending(), it.succeeded, it.failed, it.cancelled].map(|it| it.words());
            cells.push([
                it.id.to_string(),
                it.name.clone().unwrap_or_default(),
                a,
                b,
                c,
                d,
                it.created_at.words(),
            ]);
        }
    }
    let headings = ["GROUP", "NAME", ">TO DO", ">SUCCEEDED", ">FAILED", ">CANCELLED", "CREATED"];
    out.table(&json, &Rows { headings, cells, if_none: "No groups are under way." })
}

pub(super) async fn doctor(connected: Result<Valir, Error>, out: &Terminal) -> Outcome {
    let findings = match connected {
        Err(Error::UnsuitableServer(detail)) => {
            vec![Finding { check: "version", severity: Severity::Fault, detail, remedy: None }]
        }
        connected => connected?.inspect().doctor().await?,
    };
    let (mut json, mut cells) = (Vec::new(), Vec::new());
    for Finding { check, severity, detail, remedy } in &findings {
        let status = format!("{severity:?}").to_lowercase();
        json.push(json!({ "check": check, "status": status, "detail": detail, "remedy": remedy }));
        cells.push([(*check).into(), status, detail.clone()]);
        cells.extend(
            remedy.iter().map(|remedy| [String::new(), String::new(), format!("→ {remedy}")]),
        );
    }
    out.table(&json, &Rows { headings: ["CHECK", "STATUS", "FINDING"], cells, if_none: "" })?;
    match findings.iter().filter(|finding| finding.severity == Severity::Fault).count() {
        0 => Ok(()),
        faults => Err(Exit::No(format!("found {}", counted(faults as u64, "fault")))),
    }
}
