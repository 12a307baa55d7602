//! A private Redis, and ways to put jobs into each state.

use std::time::Duration;

use valir::{
    Enqueue, JobContext, JobId, JobResult, JobStatus, QueueStats, Valir, Worker, context, job,
};
use valir_tests::{Server, eventually};

pub const HOUR: Duration = Duration::from_hours(1);

#[context(isolate)]
pub struct Tenant(pub u32);

#[job(queue = "ledger", serial(key = account))]
pub async fn post(_account: u32) {}

#[job(queue = "imports", backoff = "1h")]
pub struct Import {
    pub file: String,
}

#[job(handles = Import, order = 1)]
async fn download(_import: Import) {}

#[job(handles = Import, order = 2)]
async fn parse(_import: Import, job: &JobContext) -> JobResult {
    job.save_progress(&"row 120").await?;
    Err("row 121 has no price".into())
}

pub struct Scene {
    pub server: Server,
    pub valir: Valir,
}

impl Scene {
    pub async fn new() -> Self {
        let server = Server::with(&[]);
        let builder = Valir::builder().lease(Duration::from_secs(6));
        Self { valir: builder.connect(server.url()).await.unwrap(), server }
    }

    pub fn note(&self, queue: &str, n: u32) -> Enqueue {
        self.valir.queue(queue).enqueue_raw("note", format!(r#"{{"n":{n}}}"#))
    }

    pub async fn ready(&self, queue: &str, count: u32) -> Vec<JobId> {
        let all = self.valir.enqueue_batch((0..count).map(|n| self.note(queue, n))).await;
        all.unwrap().iter().map(|job| job.id).collect()
    }

    /// The request must be the only ready job of `queue`.
    pub async fn bury(&self, queue: &str, request: Enqueue, error: &str) -> JobId {
        let id = request.max_attempts(1).await.unwrap().id;
        let claim = self.valir.queue(queue).claim("test", HOUR).await.unwrap().unwrap();
        claim.fail(error).await.unwrap();
        id
    }

    pub async fn dead(&self, queue: &str, errors: &[&str]) -> Vec<JobId> {
        let mut ids = Vec::new();
        for (n, error) in (0..).zip(errors) {
            ids.push(self.bury(queue, self.note(queue, n), error).await);
        }
        ids
    }

    /// A worker whose `note` jobs run until they are cancelled.
    pub async fn busy_worker(&self, queue: &str) -> Worker {
        let wait = async |_, job: JobContext| {
            job.cancelled().await;
            job.check_cancelled()
        };
        let worker = self.valir.worker().name("busy").queues([queue]).handle_raw("note", wait);
        worker.start().await.unwrap()
    }

    /// A job with a context, whose chain has failed half way and saved its progress.
    pub async fn half_done(&self) -> JobId {
        let request = self.valir.enqueue(Import { file: "prices.csv".into() }).context(Tenant(7));
        let id = request.await.unwrap().id;
        self.valir.worker().queues(["imports"]).start().await.unwrap();
        self.becomes(id, Some(JobStatus::Scheduled)).await;
        id
    }

    pub async fn stats(&self, queue: &str) -> QueueStats {
        self.valir.queue(queue).stats().await.unwrap()
    }

    pub async fn status(&self, id: JobId) -> Option<JobStatus> {
        self.valir.job(id).status().await.unwrap()
    }

    pub async fn becomes(&self, id: JobId, status: Option<JobStatus>) {
        eventually(&format!("the job is {status:?}"), async || self.status(id).await == status)
            .await;
    }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
