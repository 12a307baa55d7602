//! What `--json` prints. Scripts depend on these names. Times are RFC 3339, and durations seconds.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    inspect::{Content, Form, JobReport, JobSummary, KeyInfo, QueueSummary, Wait},
    words::{Words, utc},
};

/// A `Value` would round a payload's large numbers, so whatever has one is a struct.
#[derive(Serialize)]
pub(super) struct Job<'a> {
    #[serde(flatten)]
    facts: Value,
    payload: Data<'a>,
}

#[derive(Serialize)]
pub(super) struct Report<'a> {
    #[serde(flatten)]
    job: Job<'a>,
    #[serde(flatten)]
    facts: Value,
    contexts: std::collections::BTreeMap<&'a str, Data<'a>>,
    progress: Option<Data<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Data<'a> {
    Json(&'a RawValue),
    Other(&'a str),
}

fn data(content: &Content) -> Data<'_> {
    let json = serde_json::from_str(&content.text).ok().filter(|_| content.form == Form::Json);
    json.map_or(Data::Other(&content.text), Data::Json)
}

pub(super) fn job(job: &JobSummary) -> Job<'_> {
    let facts = json!({
        "id": job.id,
        "name": job.name,
        "queue": job.queue,
        "state": job.status.words(),
        "priority": job.priority,
        "attempts": job.attempts,
        "max_attempts": job.max_attempts,
        "enqueued_at": utc(job.enqueued_at),
        "time": utc(job.time),
        "worker": job.worker,
        "key": job.key.as_ref().map(key),
        "error": job.error,
        "payload_form": format!("{:?}", job.payload.form).to_lowercase(),
        "payload_size": job.payload.size,
    });
    Job { facts, payload: data(&job.payload) }
}

pub(super) fn report(report: &JobReport) -> Report<'_> {
    let steps = report.steps.iter().map(|step| json!({ "name": step.name, "done": step.is_done }));
    let facts = json!({
        "waits": report.waits.iter().map(wait).collect::<Value>(),
        "errors": report.errors,
        "crashes": report.crashes,
        "steps": steps.collect::<Value>(),
        "earlier_calls": report.earlier_calls,
        "idempotency_key": report.idempotency_key.as_ref().map(|key| &key.text),
    });
    Report {
        job: job(&report.summary),
        facts,
        contexts: report
            .contexts
            .iter()
            .map(|(name, value)| (name.as_str(), data(value)))
            .collect(),
        progress: report.progress.as_ref().map(data),
    }
}

fn wait(wait: &Wait) -> Value {
    let mut value = match wait {
        Wait::Delay { until } => json!({ "reason": "delay", "until": utc(*until) }),
        Wait::Backoff { until } => json!({ "reason": "backoff", "until": utc(*until) }),
        Wait::Window { until, .. } => json!({ "reason": "window", "until": utc(*until) }),
        Wait::Key { permits, ahead, holder, .. } => {
            json!({ "reason": "key", "permits": permits, "ahead": ahead, "holder": holder })
        }
        Wait::Paused => json!({ "reason": "paused" }),
        Wait::NoWorker => json!({ "reason": "no_worker" }),
        Wait::Unhandled => json!({ "reason": "unhandled" }),
        Wait::Turn { .. } => json!({ "reason": "turn" }),
    };
    value["text"] = wait.words().into();
    value
}

fn key(key: &KeyInfo) -> Value {
    json!({ "kind": key.kind, "owner": key.owner, "value": key.value })
}

pub(super) fn queue(queue: &QueueSummary) -> Value {
    let stats = &queue.stats;
    json!({
        "queue": queue.name,
        "ready": stats.ready,
        "unhandled": stats.unhandled,
        "scheduled": stats.scheduled,
        "held": stats.held,
        "running": stats.running,
        "dead": stats.dead,
        "expired": stats.expired,
        "paused": stats.paused,
        "oldest": queue.oldest.map(|oldest| oldest.as_secs_f64()),
        "workers": queue.workers,
    })
}
