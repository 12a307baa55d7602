//! `jobs` and `show`.

use std::fmt::Write as _;

use super::{
    Exit, Outcome,
    arguments::Listing,
    json,
    terminal::{Rows, Terminal, note, progress},
};
use crate::{
    client::Valir,
    inspect::{JobReport, JobSummary, Wait},
    model::JobId,
    words::{self, Words, clip, tame, utc},
};

const PAGE: usize = 1000;

pub(super) async fn list(valir: &Valir, out: &Terminal, listing: &Listing) -> Outcome {
    let limit = if listing.all { usize::MAX } else { listing.limit as usize };
    let (filter, inspector) = (listing.conditions.filter(), valir.inspect());
    let (mut jobs, mut next, bar) = (Vec::new(), None, progress(0));
    loop {
        let page = inspector.jobs(&filter, next.as_ref(), limit.min(PAGE)).await?;
        jobs.extend(page.jobs);
        next = page.next;
        if next.is_none() || jobs.len() >= limit {
            break;
        }
        bar.set_length(page.total);
        bar.inc(page.examined);
    }
    drop(bar);
    let has_more = next.is_some() || jobs.len() > limit;
    jobs.truncate(limit);
    let rows = Rows {
        headings: ["ID", "NAME", "QUEUE", "STATE", ">ATTEMPTS", "WHEN", "ERROR OR PAYLOAD"],
        cells: jobs.iter().filter(|_| !out.wants_json).map(row).collect(),
        if_none: "No jobs.",
    };
    out.table(&jobs.iter().map(json::job).collect::<Vec<_>>(), &rows)?;
    if has_more {
        note(&format!("These are the first {}; `--limit` or `--all` shows more.", limit.words()));
    }
    Ok(())
}

fn row(job: &JobSummary) -> [String; 7] {
    [
        job.id.to_string(),
        job.name.clone(),
        job.queue.clone(),
        job.status.words(),
        format!("{}/{}", job.attempts, job.max_attempts),
        format!("{} {}", words::event(job), job.time.words()),
        clip(job.error.as_ref().unwrap_or(&job.payload.text), 60).into(),
    ]
}

pub(super) async fn show(valir: &Valir, out: &Terminal, id: JobId) -> Outcome {
    let Some(report) = valir.inspect().job(id).await? else {
        let status = valir.job(id).status().await?.ok_or_else(|| {
            let namespace = &valir.config().store.namespace;
            Exit::No(format!(
                "no job {id} in the namespace {namespace:?}: it has ended, or never existed"
            ))
        })?;
        let json = serde_json::json!({ "id": id, "state": status.words() });
        return out.answer(&json, &format!("id        {id}\nstate     {}", status.words()));
    };
    out.answer(&json::report(&report), describe(&report).trim_end())
}

fn describe(report: &JobReport) -> String {
    let (job, mut text) = (&report.summary, String::new());
    // Every line of a value is indented, so that none can pass for another field.
    let mut field = |name: &str, value: &str| {
        let _infallible = writeln!(text, "{name:<9} {}", value.replace('\n', "\n          "));
    };
    let time = |time| format!("{} ({})", utc(time), time.words());
    field("id", &job.id.to_string());
    field("name", &tame(&job.name, &[]));
    field("queue", &tame(&job.queue, &[]));
    field("state", &job.status.words());
    for wait in &report.waits {
        field("waiting", &wait.words());
        if let Wait::Key { holder: Some(holder), .. } = wait {
            field("holder", &holder.to_string());
        }
    }
    job.worker.iter().for_each(|worker| field("worker", worker));
    field("priority", &job.priority.to_string());
    field("attempts", &format!("{} of {} used", job.attempts, job.max_attempts));
    if report.crashes > 0 {
        field("crashes", &report.crashes.to_string());
    }
    field("enqueued", &time(job.enqueued_at));
    field(words::event(job), &time(job.time));
    report.idempotency_key.iter().for_each(|key| field("once by", &key.text));
    if report.earlier_calls > 0 {
        field("collected", &format!("{} before this call", report.earlier_calls));
    }
    for step in &report.steps {
        field("step", &format!("{}: {}", step.name, if step.is_done { "done" } else { "to do" }));
    }
    for (name, context) in &report.contexts {
        field("context", &format!("{name} {}", context.pretty()));
    }
    field("payload", &job.payload.pretty());
    report.progress.iter().for_each(|progress| field("progress", &progress.pretty()));
    for failure in &report.errors {
        field("error", &format!("attempt {}: {}", failure.attempt, failure.error));
    }
    text
}
