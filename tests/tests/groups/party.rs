//! What these tests share: members, a callback, and a record of the runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use valir::{
    Enqueue, GroupProgress, JobContext, JobError, JobResult, NewGroup, Queue, Valir, Worker,
    context, job,
};
use valir_tests::{Store, eventually};

pub const HOUR: Duration = Duration::from_hours(1);

#[context(isolate)]
pub struct Tenant(pub u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Deed {
    Succeed,
    FailOnce,
    Die,
    /// Adds two members that do so with one less, down to 0.
    Branch(u8),
    WaitForCancel,
    CancelGroup,
}

#[job(queue = "party", backoff = "1ms")]
pub async fn member(deed: Deed, log: &Log, job: &JobContext) -> JobResult {
    log.note("member");
    match deed {
        Deed::FailOnce if job.attempt() == 1 => return Err("the first attempt".into()),
        Deed::Die => return Err(JobError::permanent("as the test asked").into()),
        Deed::Branch(depth @ 1..) => {
            job.group().ok_or("no group")?.add_all(doing([Deed::Branch(depth - 1); 2])).await?;
        }
        Deed::WaitForCancel => {
            job.cancelled().await;
            job.check_cancelled()?;
        }
        Deed::CancelGroup => drop(job.group().ok_or("no group")?.cancel().await?),
        _ => {}
    }
    Ok(())
}

pub fn doing(deeds: impl IntoIterator<Item = Deed>) -> impl Iterator<Item = Member> {
    deeds.into_iter().map(|deed| Member { deed })
}

/// Notes its word, its tenant, and how many members had not ended when it ran.
#[job(queue = "party")]
pub async fn callback(word: String, log: &Log, job: &JobContext) -> JobResult {
    let pending = job.group().ok_or("no group")?.progress().await?.pending();
    let tenant = Tenant::current().map(|it| format!(" for {}", it.0)).unwrap_or_default();
    log.note(&format!("{}{tenant} with {pending} pending", word.trim()));
    Ok(())
}

pub const SUCCESS: &str = "success with 0 pending";
pub const FINISH: &str = "finish with 0 pending";

#[derive(Clone, Default)]
pub struct Log(watch::Sender<Vec<String>>);

impl Log {
    pub fn note(&self, text: &str) {
        self.0.send_modify(|all| all.push(text.into()));
    }

    pub fn all(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    pub async fn reach(&self, count: usize) {
        self.0.subscribe().wait_for(|all| all.len() >= count).await.unwrap();
    }
}

pub struct Party {
    pub valir: Valir,
    pub queue: Queue,
    pub log: Log,
}

impl Party {
    pub async fn new(store: &Store) -> Self {
        Self::around(store.connect().await)
    }

    pub fn around(valir: Valir) -> Self {
        Self { queue: valir.queue("party"), valir, log: Log::default() }
    }

    pub async fn start(&self) -> Worker {
        self.valir.worker().queues(["party"]).state(self.log.clone()).start().await.unwrap()
    }

    /// With both callbacks.
    pub fn group(&self) -> NewGroup {
        let callback = |word: &str| Callback { word: word.into() };
        self.valir.group().on_success(callback("success")).on_finish(callback("finish"))
    }

    pub fn request(&self, deed: Deed) -> Enqueue {
        self.valir.enqueue(Member { deed })
    }

    /// The callbacks that ran, sorted, once nothing is left to run.
    pub async fn callbacks(&self) -> Vec<String> {
        let is_idle =
            async || self.queue.stats().await.is_ok_and(|it| it.waiting() + it.running == 0);
        eventually("nothing is left to run", is_idle).await;
        let mut callbacks = self.log.all();
        callbacks.retain(|text| text != "member");
        callbacks.sort();
        callbacks
    }
}

/// Total, succeeded, failed and cancelled.
pub fn counts(progress: &GroupProgress) -> [u64; 4] {
    [progress.total, progress.succeeded, progress.failed, progress.cancelled]
}
