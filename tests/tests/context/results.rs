//! Following a job from outside: its result, cancelling it, and its progress.

use std::time::Duration;

use futures_util::future::try_join_all;
use valir::{Error, JobContext, JobError, JobResult, JobStatus, Valir, job};
use valir_tests::{Store, eventually, on_both_backends};

use crate::stage::{HOUR, Log, Stage, assert_mentions};

const QUEUE: &str = "results";

#[job(queue = "results", max_attempts = 2, backoff = "1ms")]
async fn divide(a: u32, b: u32, job: &JobContext) -> Result<u32, String> {
    a.checked_div(b).ok_or_else(|| format!("division by zero on attempt {}", job.attempt()))
}

#[job(queue = "results")]
async fn pad(bytes: usize, log: &Log) -> JobResult<String> {
    log.note("padded");
    Ok("x".repeat(bytes))
}

#[job(queue = "results")]
async fn pause(log: &Log) {
    log.pause_at("paused").await;
}

#[job(queue = "results", backoff = "1ms")]
async fn linger(name: String, finishes: bool, job: &JobContext, log: &Log) -> JobResult {
    log.note(&name);
    tokio::select! {
        () = job.cancelled() => log.note(format!("{name} cancelled")),
        () = log.seen("go") => {}
    }
    Ok(if finishes { Ok(()) } else { job.check_cancelled() }?)
}

/// Gets one page further in each run, and ends each run in another way.
#[job(queue = "results", backoff = "1ms")]
async fn export(job: &JobContext, log: &Log) -> Result<u32, JobError> {
    let page = job.progress::<u32>()?.unwrap_or(0);
    log.note(format!("page {page}"));
    job.save_progress(&(page + 1)).await?;
    match page {
        0 => Err(JobError::new("failed")),
        1 => panic!("panicked"),
        2 => Err(JobError::snooze(Duration::from_millis(1))),
        3 => {
            job.cancelled().await;
            Err(JobError::new("stopped"))
        }
        _ => Ok(job.progress()?.unwrap_or(0)),
    }
}

#[job(queue = "results", max_attempts = 1)]
async fn hoard(job: &JobContext) -> Result<(), Error> {
    job.save_progress(&"x".repeat(64 << 10)).await
}

on_both_backends!(
    each_handle_gets_its_own_result,
    any_client_gets_the_result_from_the_id_before_or_after_the_run,
    the_handle_of_a_raw_job_reports_success_whatever_its_handler_returns,
    a_job_that_dies_gives_its_last_error,
    a_result_is_forgotten_after_its_time,
    waiting_for_an_untracked_job_ends_when_the_job_does,
    an_oversized_result_fails_the_job_without_running_it_again,
    a_result_of_another_type_is_a_decode_error,
    a_job_that_is_cancelled_or_purged_while_it_waits_tells_its_handle,
    cancelling_a_running_job_signals_it_alone_and_it_is_not_retried,
    a_cancelled_job_that_returns_ok_has_succeeded,
    progress_survives_failures_snoozes_and_a_change_of_worker,
    oversized_progress_is_refused,
);

async fn each_handle_gets_its_own_result(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let jobs = (0..300).map(|n| Divide { a: 3 * n, b: 3 });
    let handles = valir.enqueue_batch(jobs).track().await.unwrap();
    let results = try_join_all(handles.iter().map(valir::JobHandle::result)).await.unwrap();
    assert_eq!(results, (0..300).collect::<Vec<_>>());
}

async fn any_client_gets_the_result_from_the_id_before_or_after_the_run(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let other = match store {
        Store::Memory => stage.valir.clone(),
        Store::Redis(_) => store.connect().await,
    };
    let id = stage.valir.enqueue(Divide { a: 6, b: 3 }).track().await.unwrap().id().to_string();
    let job = other.job(id.parse().unwrap());
    let (before, _) = tokio::join!(job.result::<u32>(), stage.start());
    assert_eq!((before.unwrap(), job.result::<u32>().await.unwrap()), (2, 2));
    assert_eq!(job.status().await.unwrap(), Some(JobStatus::Succeeded));
}

async fn the_handle_of_a_raw_job_reports_success_whatever_its_handler_returns(store: &Store) {
    let Stage { valir, queue, .. } = Stage::running(store, QUEUE).await;
    let handle = queue.enqueue_raw("divide", r#"{"a":6,"b":3}"#).track().await.unwrap();
    handle.result().await.unwrap();
    assert_eq!(valir.job(handle.id()).result::<u32>().await.unwrap(), 2);
}

async fn a_job_that_dies_gives_its_last_error(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let handle = valir.enqueue(Divide { a: 1, b: 0 }).track().await.unwrap();
    let Err(Error::Failed { name, error }) = handle.result().await else { panic!("it lived") };
    assert_eq!((&*name, &*error), ("divide", "division by zero on attempt 2"));
}

async fn a_result_is_forgotten_after_its_time(store: &Store) {
    let builder = Valir::builder().keep_results(Duration::from_millis(50));
    let stage = Stage::with(store, QUEUE, builder).await;
    stage.start().await;
    let handle = stage.valir.enqueue(Divide { a: 1, b: 1 }).track().await.unwrap();
    eventually("the result is gone", async || handle.status().await.unwrap().is_none()).await;
    assert!(matches!(handle.result().await, Err(Error::NoResult(id)) if id == handle.id()));
}

async fn waiting_for_an_untracked_job_ends_when_the_job_does(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let job = valir.job(valir.enqueue(Pause).await.unwrap().id);
    log.seen("paused").await;
    let (result, ()) = tokio::join!(biased; job.result::<()>(), async { log.note("go") });
    assert!(matches!(result, Err(Error::NoResult(_))), "{result:?}");
}

async fn an_oversized_result_fails_the_job_without_running_it_again(store: &Store) {
    let stage = Stage::with(store, QUEUE, Valir::builder().max_payload(1 << 20)).await;
    stage.start().await;
    let pad = async |bytes| stage.valir.enqueue(Pad { bytes }).track().await?.result().await;
    assert_eq!(pad(1_000_000).await.unwrap().len(), 1_000_000);
    assert_mentions(&pad(1 << 20).await.unwrap_err(), &["result", "over the limit of 1048576"]);
    assert_eq!(stage.log.lines(), ["padded"; 2]);
}

async fn a_result_of_another_type_is_a_decode_error(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let id = valir.enqueue(Divide { a: 6, b: 3 }).track().await.unwrap().id();
    assert!(matches!(valir.job(id).result::<String>().await, Err(Error::Decode { .. })));
}

async fn a_job_that_is_cancelled_or_purged_while_it_waits_tells_its_handle(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let cancelled = valir.enqueue(Pause).track().await.unwrap();
    let purged = valir.enqueue(Pause).delay(HOUR).track().await.unwrap();
    let remove = async {
        assert!(cancelled.cancel().await.unwrap());
        assert_eq!(queue.purge().await.unwrap(), 1);
    };
    let ends = tokio::join!(biased; cancelled.result(), purged.result(), remove);
    assert!(matches!(ends, (Err(Error::Cancelled), Err(Error::Cancelled), ())), "{ends:?}");
    assert_eq!(purged.status().await.unwrap(), Some(JobStatus::Cancelled));
}

async fn cancelling_a_running_job_signals_it_alone_and_it_is_not_retried(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let jobs = ["a", "b"].map(|name| Linger { name: name.into(), finishes: false });
    let handles = stage.valir.enqueue_batch(jobs).track().await.unwrap();
    tokio::join!(stage.log.seen("a"), stage.log.seen("b"));

    assert!(handles[0].cancel().await.unwrap());
    assert!(matches!(handles[0].result().await, Err(Error::Cancelled)));
    stage.log.note("go");
    handles[1].result().await.unwrap();
    assert_eq!(stage.log.sorted(), ["a", "a cancelled", "b", "go"]);
    assert_eq!(stage.stats().await, valir::QueueStats::default());
}

async fn a_cancelled_job_that_returns_ok_has_succeeded(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let handle = valir.enqueue(Linger { name: "a".into(), finishes: true }).track().await.unwrap();
    log.seen("a").await;
    assert!(handle.cancel().await.unwrap());
    handle.result().await.unwrap();
    assert!(!handle.cancel().await.unwrap());
}

async fn progress_survives_failures_snoozes_and_a_change_of_worker(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let first = stage.worker().drain_on_shutdown(false).start().await.unwrap();
    let handle = stage.valir.enqueue(Export).track().await.unwrap();
    stage.log.seen("page 3").await;
    first.stop().await.unwrap();

    stage.start().await;
    assert_eq!(handle.result().await.unwrap(), 5);
    assert_eq!(stage.log.lines(), ["page 0", "page 1", "page 2", "page 3", "page 4"]);
}

async fn oversized_progress_is_refused(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let error = valir.enqueue(Hoard).track().await.unwrap().result().await.unwrap_err();
    assert_mentions(&error, &["progress", "over the limit of 65536"]);
}
