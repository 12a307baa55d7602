//! Middleware wraps each run, and has the last word on its outcome.

use std::sync::{Arc, Mutex};

use valir::{JobContext, JobError, Middleware, Next, Outcome};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::{Fail, Note},
    rig::{Rig, becomes, dead_letter},
};

on_both_backends!(
    the_first_middleware_is_outermost_around_typed_and_raw_jobs,
    middleware_can_refuse_a_job_or_forgive_its_error,
    a_panic_in_middleware_is_a_failed_attempt,
);

struct Label(&'static str, Arc<Mutex<Vec<String>>>);

impl Middleware for Label {
    async fn call<'a>(&'a self, job: &'a JobContext, next: Next<'a>) -> Outcome {
        self.1.lock().unwrap().push(format!("{} before {}", self.0, job.name()));
        let outcome = next.run().await;
        self.1.lock().unwrap().push(format!("{} after {}", self.0, outcome.is_ok()));
        outcome
    }
}

async fn the_first_middleware_is_outermost_around_typed_and_raw_jobs(store: &Store) {
    let (rig, seen) = (Rig::on(store).await, Arc::new(Mutex::default()));
    rig.put(Fail { n: 0 }).await;
    rig.send(rig.queue.enqueue_raw("raw", "")).await;
    let worker = rig.worker().concurrency(1).handle_raw("raw", |_, _| async {});
    let worker = worker.middleware(Label("outer", seen.clone()));
    worker.middleware(Label("inner", seen.clone())).start().await.unwrap();
    rig.idle().await;

    let expected = [
        ["outer before fail", "inner before fail", "inner after false", "outer after false"],
        ["outer before raw", "inner before raw", "inner after true", "outer after true"],
    ];
    assert_eq!(*seen.lock().unwrap(), expected.concat());
}

async fn overrule(job: &JobContext, next: Next<'_>) -> Outcome {
    if job.name() == "note" {
        return Err(JobError::permanent("notes are not allowed"));
    }
    next.run().await.or(Ok(()))
}

async fn middleware_can_refuse_a_job_or_forgive_its_error(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().middleware(overrule).start().await.unwrap();

    let refused = dead_letter(&rig.put(Note { n: 0 }).await).await;
    assert_eq!(refused.error(), Some("notes are not allowed"));
    becomes(&rig.put(Fail { n: 1 }).await, None).await;
    assert_eq!(rig.probe.numbers(), [1]);
}

async fn insist(_: &JobContext, next: Next<'_>) -> Outcome {
    assert!(next.run().await.is_ok(), "it had to succeed");
    Ok(())
}

async fn a_panic_in_middleware_is_a_failed_attempt(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().concurrency(1).middleware(insist).start().await.unwrap();

    let job = rig.send(rig.valir.enqueue(Fail { n: 0 }).max_attempts(1)).await;
    assert_eq!(dead_letter(&job).await.error(), Some("panicked: it had to succeed"));
    becomes(&rig.put(Note { n: 1 }).await, None).await;
}
