//! The jobs in the fixture. Their names, queues and fields are part of it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use valir::{
    JobContext, JobError, Valir, WorkerBuilder, context, debounce, event, event_handler, job,
    throttle,
};

/// The recorder's worker serves this queue, and leaves it paused.
pub const STAGED: &str = "staged";
/// No worker has seen this one.
pub const WAITING: &str = "default";
/// A raw claim has this one's jobs.
pub const LEASED: &str = "leased";

/// Longer than the fixture will be in use.
pub const AGES: Duration = Duration::from_hours(24 * 365 * 70);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Recording,
    Opening,
}

/// What each run says of itself, in order.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn say(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub fn worker(valir: &Valir, phase: Phase, log: &Log) -> WorkerBuilder {
    valir.worker().state(phase).state(log.clone())
}

fn not_yet(phase: Phase) -> Result<(), JobError> {
    if phase == Phase::Recording { Err(JobError::retry_in(AGES, "not yet")) } else { Ok(()) }
}

#[context(isolate)]
pub struct Tenant(pub u64);

#[job]
pub async fn say(line: String, tenant: Option<&Tenant>, log: &Log) -> Result<usize, JobError> {
    let tenant = tenant.map(|tenant| format!(" for tenant {}", tenant.0)).unwrap_or_default();
    log.say(format!("{}{tenant}", line.trim_end()));
    Ok(line.len())
}

#[job(queue = "staged")]
pub async fn resumed(phase: &Phase, log: &Log, job: &JobContext) -> Result<(), JobError> {
    log.say(format!("attempt {} resumed at {:?}", job.attempt(), job.progress::<u8>()?));
    job.save_progress(&42).await?;
    not_yet(*phase)
}

#[job(queue = "staged")]
pub async fn doomed(phase: &Phase, log: &Log) -> Result<(), JobError> {
    log.say("dead letter");
    not_yet(*phase).map_err(|_| JobError::permanent("it was doomed"))
}

#[job(queue = "staged")]
pub struct Chain;

#[job(handles = Chain, order = 1)]
async fn first_step(log: &Log) {
    log.say("first step");
}

#[job(handles = Chain, order = 2)]
async fn second_step(phase: &Phase, log: &Log) -> Result<(), JobError> {
    log.say("second step");
    not_yet(*phase)
}

#[job(queue = "staged", rate(1, window = "1s"))]
pub async fn rated(log: &Log) {
    log.say("rated");
}

#[job(queue = "staged", every = "1h")]
async fn declared() {}

#[job(serial)]
pub async fn in_line(place: u8, log: &Log) {
    log.say(format!("in line {place}"));
}

#[job(unique(key = ()))]
pub async fn merged(call: u8, log: &Log) {
    log.say(format!("unique call {call}"));
}

#[debounce("1h", key = (), max_wait = "2h", collect = calls)]
pub async fn collected(calls: Vec<u8>, log: &Log) {
    log.say(format!("collected {calls:?}"));
}

#[throttle("1h", key = ())]
pub async fn throttled(call: u8, log: &Log) {
    log.say(format!("throttled call {call}"));
}

#[job(concurrency(1))]
pub async fn limited(place: u8, log: &Log) {
    log.say(format!("limited {place}"));
}

#[job(expires = "1ms")]
pub async fn stale(log: &Log) {
    log.say("stale");
}

#[event(topic = "happened", key = line)]
pub struct Happened {
    pub line: String,
}

#[event_handler(subscription = "listener", serial)]
async fn listen(event: Happened, log: &Log) {
    log.say(event.line);
}
