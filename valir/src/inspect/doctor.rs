//! Checks of the server and the queues, each with what to change.

use std::time::Duration;

use tokio::time::Instant;

use super::{Inspector, QueueSummary};
use crate::{
    backend::inspect::{Inspect, ServerFacts},
    model::Error,
};

const PINGS: usize = 9;
/// A lone enqueue takes one round trip, so past this a request's caller notices it.
const SLOW: Duration = Duration::from_millis(5);

/// What one check of [`Inspector::doctor`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// `version`, `eviction`, `memory`, `persistence`, `latency` or `queues`.
    pub check: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What is so.
    pub detail: String,
    /// What to change.
    pub remedy: Option<&'static str>,
}

/// How much a [`Finding`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Nothing to change.
    Ok,
    /// It works, at a risk or a cost that may be intended.
    Warning,
    /// Jobs are not being stored or run, or can be lost without any crash.
    Fault,
}

impl Inspector {
    /// Checks the server's version, eviction policy, memory, persistence and latency, and whether
    /// workers serve the queues. Partitions that agree give one finding.
    pub async fn doctor(&self) -> Result<Vec<Finding>, Error> {
        let (mut findings, mut slowest) = (Vec::new(), None);
        for partition in self.partitions().await? {
            let Some(facts) = partition.server().await? else { continue };
            let version = ok("version", format!("{} {}", facts.product, facts.version));
            for finding in [version, eviction(&facts), memory(&facts), persistence(&facts)] {
                if !findings.contains(&finding) {
                    findings.push(finding);
                }
            }
            slowest = slowest.max(Some(round_trip(partition).await?));
        }
        findings.extend(slowest.map(latency));
        let (queues, before) = (self.queues().await?, findings.len());
        findings.extend(queues.iter().filter_map(queue));
        if findings.len() == before {
            findings.push(ok("queues", "every ready job has a worker".into()));
        }
        Ok(findings)
    }
}

fn ok(check: &'static str, detail: String) -> Finding {
    Finding { check, severity: Severity::Ok, detail, remedy: None }
}

impl Finding {
    fn needs(self, severity: Severity, remedy: &'static str) -> Self {
        Self { severity, remedy: Some(remedy), ..self }
    }
}

fn eviction(facts: &ServerFacts) -> Finding {
    let found = ok("eviction", format!("`maxmemory-policy` is {}", facts.eviction));
    match facts.eviction.as_str() {
        "noeviction" => found,
        "" => ok("eviction", "the server does not tell its policy".into())
            .needs(Severity::Warning, "make sure that `maxmemory-policy` is `noeviction`"),
        _ => found
            .needs(Severity::Fault, "set `maxmemory-policy noeviction`, or Redis can delete jobs"),
    }
}

fn memory(facts: &ServerFacts) -> Finding {
    let used = facts.used_memory.div_ceil(1 << 20);
    let Some(percent) = (facts.used_memory * 100).checked_div(facts.max_memory) else {
        return ok("memory", format!("{used} MiB in use, and no `maxmemory`"));
    };
    let found = ok("memory", format!("{used} MiB in use, which is {percent}% of `maxmemory`"));
    let remedy = "raise `maxmemory`, or drain jobs and delete dead letters: at 100% enqueues fail";
    match percent {
        ..80 => found,
        80..100 => found.needs(Severity::Warning, remedy),
        _ => found.needs(Severity::Fault, remedy),
    }
}

fn persistence(facts: &ServerFacts) -> Finding {
    let found = |detail: &str| ok("persistence", detail.into());
    if facts.cannot_save {
        let remedy = "see Redis's log, and check its disk's free space and permissions";
        found("the last write to disk failed").needs(Severity::Fault, remedy)
    } else if facts.has_append_only_file {
        found("the append-only file is on")
    } else {
        found("the append-only file is off, so a crash loses every job since the last snapshot")
            .needs(Severity::Warning, "set `appendonly yes`")
    }
}

async fn round_trip(partition: &dyn Inspect) -> Result<Duration, Error> {
    let mut times = [Duration::ZERO; PINGS];
    for time in &mut times {
        let start = Instant::now();
        partition.count_pending().await?;
        *time = start.elapsed();
    }
    times.sort_unstable();
    Ok(times[PINGS / 2])
}

fn latency(median: Duration) -> Finding {
    let found = ok("latency", format!("a round trip from here takes {median:.1?}"));
    let remedy =
        "run nearer to Redis or enqueue in batches, and look in `SLOWLOG GET` for what holds it up";
    if median > SLOW { found.needs(Severity::Warning, remedy) } else { found }
}

fn queue(queue: &QueueSummary) -> Option<Finding> {
    let (name, stats) = (&queue.name, &queue.stats);
    let (detail, severity, remedy) = if stats.paused {
        (
            format!("is paused, with {} ready", stats.ready),
            Severity::Warning,
            "resume it when you can",
        )
    } else if queue.is_unserved() {
        let remedy = "start a worker that serves it, or purge it";
        (format!("has {} ready and no live worker", stats.ready), Severity::Fault, remedy)
    } else if stats.unhandled > 0 {
        let remedy = "deploy a worker with their handler, or cancel them";
        (format!("has {} whose name no worker knows", stats.unhandled), Severity::Fault, remedy)
    } else {
        return None;
    };
    Some(ok("queues", format!("{name:?} {detail}")).needs(severity, remedy))
}
