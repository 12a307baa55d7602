//! Several handlers for one job.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use valir::{JobContext, JobError, JobResult, JobStatus, job};
use valir_tests::{Store, on_both_backends};

use crate::stage::{HOUR, Log, Stage, assert_mentions};

const QUEUE: &str = "chains";

/// What a step does on its first attempt. On later ones it succeeds.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Act {
    Succeed,
    Fail,
    Panic,
    GiveUp,
    RetryIn(Duration),
    AwaitCancel,
}

impl Act {
    async fn perform(self, step: &str, job: &JobContext, log: &Log) -> Result<(), JobError> {
        let first = !log.lines().iter().any(|line| line == step);
        log.note(step);
        match if first { self } else { Self::Succeed } {
            Self::Succeed => Ok(()),
            Self::Fail => Err(JobError::new(format!("{step} broke"))),
            Self::Panic => panic!("{step} blew up"),
            Self::GiveUp => Err(JobError::permanent("hopeless")),
            Self::RetryIn(delay) => Err(JobError::retry_in(delay, "busy")),
            Self::AwaitCancel => {
                job.cancelled().await;
                Err(JobError::new("cancelled"))
            }
        }
    }
}

/// Makes a job whose steps `a`, `b` and `c` each perform their act. `a` returns its output.
macro_rules! three_steps {
    ($module:ident, $job:ident, $on_error:tt) => {
        mod $module {
            use super::{Act, JobContext, JobResult, Log, job};

            #[job(queue = "chains", backoff = "1ms", output = u32, on_error = $on_error)]
            pub struct $job {
                pub acts: [Act; 3],
            }

            #[job(handles = $job, order = 1)]
            async fn a(it: $job, job: &JobContext, log: &Log) -> JobResult<u32> {
                it.acts[0].perform("a", job, log).await?;
                Ok(42)
            }

            #[job(handles = $job, order = 2)]
            async fn b(it: $job, job: &JobContext, log: &Log) -> JobResult {
                Ok(it.acts[1].perform("b", job, log).await?)
            }

            #[job(handles = $job, order = 3)]
            async fn c(it: $job, job: &JobContext, log: &Log) -> JobResult {
                Ok(it.acts[2].perform("c", job, log).await?)
            }
        }
        use $module::$job;
    };
}

three_steps!(stopping, Stopping, "stop");
three_steps!(continuing, Continuing, "continue");

#[job(queue = "chains")]
async fn middle(log: &Log) -> JobResult<String> {
    log.note("middle");
    Ok("from the middle".into())
}

#[job(handles = Middle, order = 10)]
async fn zebra(log: &Log) -> JobResult<String> {
    log.note("zebra");
    Ok("from the end".into())
}

#[job(handles = Middle, order = 10)]
async fn aardvark(log: &Log) {
    log.note("aardvark");
}

#[job(handles = Middle, order = 9)]
async fn nine(log: &Log) {
    log.note("nine");
}

#[job(handles = Middle, order = -1)]
async fn opening(log: &Log) {
    log.note("opening");
}

#[job(queue = "chains", handlers(linked, "elsewhere"))]
struct Incomplete;

#[job(handles = Incomplete)]
async fn linked(log: &Log) {
    log.note("linked");
}

on_both_backends!(
    handlers_run_by_order_then_by_name_and_the_last_gives_the_result,
    a_retry_skips_handlers_that_succeeded_and_keeps_their_output,
    continue_runs_every_handler_and_retries_only_those_that_failed,
    continue_reports_every_error,
    continue_does_not_repeat_a_permanent_failure_while_others_retry,
    continue_waits_for_the_longest_delay_that_a_handler_asks_for,
    a_retried_dead_letter_resumes_at_the_handler_that_failed,
    a_chain_that_a_shutdown_interrupts_resumes_on_the_next_worker,
    a_cancelled_chain_starts_no_further_handler,
    a_job_waits_while_a_handler_that_it_names_is_not_linked,
    invoke_runs_the_whole_chain_once,
);

async fn handlers_run_by_order_then_by_name_and_the_last_gives_the_result(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let handle = valir.enqueue(Middle).track().await.unwrap();
    assert_eq!(handle.result().await.unwrap(), "from the end");
    assert_eq!(log.lines(), ["opening", "middle", "nine", "aardvark", "zebra"]);
}

async fn a_retry_skips_handlers_that_succeeded_and_keeps_their_output(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let acts = [Act::Succeed, Act::Fail, Act::Panic];
    let handle = valir.enqueue(Stopping { acts }).track().await.unwrap();
    assert_eq!(handle.result().await.unwrap(), 42);
    assert_eq!(log.lines(), ["a", "b", "b", "c", "c"]);
}

async fn continue_runs_every_handler_and_retries_only_those_that_failed(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue(Continuing { acts: [Act::Panic, Act::Succeed, Act::Fail] }).await.unwrap();
    assert_eq!(stage.finished().await, ["a", "b", "c", "a", "c"]);
}

async fn continue_reports_every_error(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let acts = [Act::Fail, Act::Succeed, Act::Panic];
    let handle = valir.enqueue(Continuing { acts }).max_attempts(1).track().await.unwrap();
    assert_mentions(&handle.result().await.unwrap_err(), &["a: a broke", "c: panicked: c blew up"]);
}

async fn continue_does_not_repeat_a_permanent_failure_while_others_retry(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let acts = [Act::Succeed, Act::GiveUp, Act::Fail];
    let handle = valir.enqueue(Continuing { acts }).track().await.unwrap();
    assert_mentions(&handle.result().await.unwrap_err(), &["b: hopeless"]);
    assert_eq!(log.lines(), ["a", "b", "c", "c"]);

    assert!(valir.job(handle.id()).retry().await.unwrap());
    assert_eq!(handle.result().await.unwrap(), 42);
    assert_eq!(log.lines(), ["a", "b", "c", "c", "b"]);
}

async fn continue_waits_for_the_longest_delay_that_a_handler_asks_for(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let acts = [Act::RetryIn(HOUR), Act::RetryIn(2 * HOUR), Act::Fail];
    let id = stage.valir.enqueue(Continuing { acts }).await.unwrap().id;
    stage.reaches(id, JobStatus::Scheduled).await;
    let job = stage.valir.job(id).details().await.unwrap().unwrap();
    assert!(job.scheduled_for >= job.envelope.created_at + 2 * HOUR);
}

async fn a_retried_dead_letter_resumes_at_the_handler_that_failed(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let acts = [Act::Succeed, Act::GiveUp, Act::Succeed];
    let handle = stage.valir.enqueue(Stopping { acts }).track().await.unwrap();
    assert_mentions(&handle.result().await.unwrap_err(), &["b: hopeless"]);
    assert_eq!(stage.log.lines(), ["a", "b"]);

    assert!(stage.valir.job(handle.id()).retry().await.unwrap());
    assert_eq!(handle.result().await.unwrap(), 42);
    assert_eq!(stage.log.lines(), ["a", "b", "b", "c"]);
}

async fn a_chain_that_a_shutdown_interrupts_resumes_on_the_next_worker(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.worker().drain_on_shutdown(false).start().await.unwrap();
    let acts = [Act::Succeed, Act::AwaitCancel, Act::Succeed];
    let handle = stage.valir.enqueue(Stopping { acts }).max_attempts(1).track().await.unwrap();
    stage.log.seen("b").await;
    assert_eq!(worker.stop().await.unwrap().interrupted, 1);

    stage.start().await;
    assert_eq!(handle.result().await.unwrap(), 42);
    assert_eq!(stage.log.lines(), ["a", "b", "b", "c"]);
}

async fn a_cancelled_chain_starts_no_further_handler(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let acts = [Act::AwaitCancel, Act::Succeed, Act::Succeed];
    let id = stage.valir.enqueue(Continuing { acts }).await.unwrap().id;
    stage.log.seen("a").await;
    assert!(stage.valir.job(id).cancel().await.unwrap());
    assert_eq!(stage.finished().await, ["a"]);
}

async fn a_job_waits_while_a_handler_that_it_names_is_not_linked(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.start().await;
    let id = stage.valir.enqueue(Incomplete).await.unwrap().id;
    stage.reaches(id, JobStatus::Unhandled).await;
    assert_eq!(stage.valir.job(id).details().await.unwrap().unwrap().envelope.attempts, 0);
    assert_mentions(&worker.invoke(Incomplete).await.unwrap_err(), &["elsewhere", "chains.rs"]);
    assert!(stage.log.lines().is_empty());
}

async fn invoke_runs_the_whole_chain_once(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.start().await;
    let job = || Stopping { acts: [Act::Succeed, Act::Fail, Act::Succeed] };
    assert_mentions(&worker.invoke(job()).await.unwrap_err(), &["b broke"]);
    assert_eq!(worker.invoke(job()).await.unwrap(), 42);
    assert_eq!(stage.finished().await, ["a", "b", "a", "b", "c"]);
}
