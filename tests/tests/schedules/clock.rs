//! What these tests share: a job, and a record of its runs.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use valir::{JobContext, JobId, JobResult, Schedule, ScheduleInfo, Valir, Worker, context, job};
use valir_tests::{Store, eventually};

pub const HOUR: Duration = Duration::from_hours(1);
pub const OFTEN: Duration = Duration::from_millis(20);

#[context(isolate)]
pub struct Tenant(pub u32);

/// Fails if its text says so.
#[job(queue = "ticks", backoff = "1h")]
pub async fn ring(text: String, runs: &Runs, job: &JobContext) -> JobResult {
    runs.note(&text, job).await;
    if text == "fail" { Err("as the test asked".into()) } else { Ok(()) }
}

pub fn ringing(text: &str) -> Ring {
    Ring { text: text.into() }
}

#[derive(Debug, Clone)]
pub struct Run {
    pub id: JobId,
    pub text: String,
    pub tenant: Option<u32>,
    pub tick: SystemTime,
    pub started: SystemTime,
}

#[derive(Clone, Default)]
pub struct Runs {
    started: watch::Sender<Vec<Run>>,
    held: watch::Sender<bool>,
}

impl Runs {
    pub async fn note(&self, text: &str, job: &JobContext) {
        let (tenant, started) = (Tenant::current().map(|it| it.0), SystemTime::now());
        let run = Run { id: job.id(), text: text.into(), tenant, tick: job.enqueued_at(), started };
        self.started.send_modify(|runs| runs.push(run));
        if *self.held.borrow() {
            self.held.subscribe().wait_for(|held| !held).await.unwrap();
        }
    }

    /// While it is true, no run ends.
    pub fn hold(&self, held: bool) {
        self.held.send_replace(held);
    }

    pub fn is_holding_one(&self) -> bool {
        self.held.receiver_count() > 0
    }

    pub fn all(&self) -> Vec<Run> {
        self.started.borrow().clone()
    }

    pub fn ticks(&self) -> Vec<SystemTime> {
        self.all().iter().map(|run| run.tick).collect()
    }

    pub async fn reach(&self, count: usize) -> Vec<Run> {
        self.started.subscribe().wait_for(|runs| runs.len() >= count).await.unwrap().clone()
    }
}

pub struct Clock {
    pub valir: Valir,
    pub runs: Runs,
}

impl Clock {
    pub async fn new(store: &Store) -> Self {
        Self { valir: store.connect().await, runs: Runs::default() }
    }

    pub async fn start(&self) -> Worker {
        self.serve("ticks").await
    }

    pub async fn serve(&self, queue: &str) -> Worker {
        self.valir.worker().queues([queue]).state(self.runs.clone()).start().await.unwrap()
    }

    /// The schedule "bell", with a job and no timing.
    pub fn bell(&self) -> Schedule {
        self.valir.schedule("bell").job(ringing("ding"))
    }

    /// The only schedule.
    pub async fn info(&self) -> ScheduleInfo {
        let [info] = self.valir.schedules(None).await.unwrap().try_into().unwrap();
        info
    }

    /// The only schedule, once it has a tick that is still to come.
    pub async fn caught_up(&self) -> ScheduleInfo {
        let is_ahead = async || {
            let info = self.info().await;
            info.tick.is_some() && info.next_tick > Some(SystemTime::now())
        };
        eventually("the next tick is still to come", is_ahead).await;
        self.info().await
    }

    pub async fn waiting(&self) -> u64 {
        self.valir.queue("ticks").len().await.unwrap()
    }
}

/// A whole second, since the stores keep no nanoseconds.
pub fn ago(span: Duration) -> SystemTime {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    SystemTime::UNIX_EPOCH + Duration::from_secs(now.as_secs()) - span
}
