//! `invoke` and `submit`: work that never is in a queue.

use std::{
    future::pending,
    io::Read,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::try_join_all};
use tokio::{sync::Barrier, task::yield_now};
use valir::{Error, JobContext, JobResult, Scope, Valir, Worker, job};
use valir_tests::{Store, on_both_backends};

use crate::stage::{Log, Stage, Tenant, User, assert_mentions};

const QUEUE: &str = "in-process";

tokio::task_local!(static CALLER: u32);

#[job(queue = "in-process", serial)]
async fn whereabouts(tenant: &Tenant) -> JobResult<(u32, Option<u32>)> {
    Ok((tenant.0, CALLER.try_with(|caller| *caller).ok()))
}

#[job(queue = "in-process", timeout = "20ms")]
async fn misbehave(panics: bool, job: &JobContext, log: &Log) {
    log.note(format!("attempt {} of {}", job.attempt(), job.max_attempts()));
    assert!(!panics, "blew up");
    pending::<()>().await;
}

async fn started(store: &Store) -> (Worker, Log) {
    let stage = Stage::new(store, QUEUE).await;
    (stage.start().await, stage.log)
}

on_both_backends!(
    invoke_runs_on_the_callers_task_with_its_context_and_waits_for_no_key,
    invoke_needs_the_contexts_that_enqueue_needs,
    invoke_turns_a_panic_or_a_timeout_into_an_error_and_does_not_retry,
    closures_run_one_at_a_time_in_order,
    concurrent_closures_run_beside_each_other_and_the_line,
    a_closure_gets_state_and_the_context_of_its_submission,
    a_closure_that_fails_or_panics_tells_its_handle_and_holds_up_no_other,
    submit_waits_while_ten_thousand_closures_are_unfinished,
    stop_signals_the_running_closure_and_runs_those_accepted,
    closures_that_outlast_the_shutdown_are_reported_and_their_handles_fail,
    a_stopped_worker_takes_no_more_work,
);

async fn invoke_runs_on_the_callers_task_with_its_context_and_waits_for_no_key(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.start().await;
    stage.queue.pause().await.unwrap();
    stage.valir.enqueue(Whereabouts).context(Tenant(7)).await.unwrap();

    let invoked = User("ada".into()).scope(worker.invoke(Whereabouts));
    assert_eq!(CALLER.scope(1, Tenant(7).scope(invoked)).await.unwrap(), (7, Some(1)));
    assert_eq!(stage.queue.len().await.unwrap(), 1);
}

async fn invoke_needs_the_contexts_that_enqueue_needs(store: &Store) {
    let (worker, _) = started(store).await;
    assert!(matches!(worker.invoke(Whereabouts).await, Err(Error::MissingContext { .. })));
}

async fn invoke_turns_a_panic_or_a_timeout_into_an_error_and_does_not_retry(store: &Store) {
    let (worker, log) = started(store).await;
    for (panics, cause) in [(true, "blew up"), (false, "timed out")] {
        let error = worker.invoke(Misbehave { panics }).await.unwrap_err();
        assert_mentions(&error, &["misbehave", cause]);
    }
    assert_eq!(log.lines(), ["attempt 1 of 1"; 2]);
}

async fn closures_run_one_at_a_time_in_order(store: &Store) {
    let (worker, log) = started(store).await;
    let mut completions = Vec::new();
    for n in 0..200 {
        let log = log.clone();
        let closure = move |_| async move {
            log.note(2 * n);
            yield_now().await;
            log.note(2 * n + 1);
        };
        completions.push(worker.submit("count", closure).await.unwrap());
    }
    try_join_all(completions).await.unwrap();
    assert_eq!(log.lines(), (0..400).map(|n| n.to_string()).collect::<Vec<_>>());
}

async fn concurrent_closures_run_beside_each_other_and_the_line(store: &Store) {
    let (worker, _) = started(store).await;
    let barrier = Arc::new(Barrier::new(3));
    let meet = || {
        let barrier = barrier.clone();
        worker.submit("meet", |_| async move { JobResult::Ok(barrier.wait().await.is_leader()) })
    };
    let requests = [meet().concurrent(), meet(), meet().concurrent()];
    let completions = try_join_all(requests.map(IntoFuture::into_future)).await.unwrap();
    let leaders = try_join_all(completions).await.unwrap();
    assert_eq!(leaders.into_iter().filter(|leads| *leads).count(), 1);
}

async fn a_closure_gets_state_and_the_context_of_its_submission(store: &Store) {
    let (worker, log) = started(store).await;
    let look = |scope: Scope| async move {
        scope.get::<Log>().await?.note(scope.get::<Tenant>().await?.0);
        JobResult::Ok(Tenant::current())
    };
    let request = || Tenant(1).sync_scope(|| worker.submit("look", look));
    assert_eq!(request().await.unwrap().await.unwrap(), Some(Tenant(1)));
    assert_eq!(request().context(Tenant(2)).await.unwrap().await.unwrap(), Some(Tenant(2)));
    assert_mentions(&worker.submit("look", look).await.unwrap().await.unwrap_err(), &["Tenant"]);
    assert_eq!(log.lines(), ["1", "2"]);
}

async fn a_closure_that_fails_or_panics_tells_its_handle_and_holds_up_no_other(store: &Store) {
    let (worker, _) = started(store).await;
    let parse = |text: &'static str| {
        worker.submit("parse", move |_| async move {
            assert!(!text.is_empty(), "blew up");
            text.parse::<u32>()
        })
    };
    let (failed, panicked, fine) = (parse("x").await, parse("").await, parse("7").await);
    assert_eq!(fine.unwrap().await.unwrap(), 7);
    assert_mentions(&failed.unwrap().await.unwrap_err(), &["parse", "invalid digit"]);
    assert_mentions(&panicked.unwrap().await.unwrap_err(), &["parse", "blew up"]);
}

async fn submit_waits_while_ten_thousand_closures_are_unfinished(store: &Store) {
    let (worker, log) = started(store).await;
    let submit = || {
        let log = log.clone();
        worker.submit("wait", |_| async move { log.seen("go").await }).into_future()
    };
    for _ in 0..10_000 {
        drop(submit().await.unwrap());
    }
    let mut one_more = tokio::task::unconstrained(submit());
    assert!((&mut one_more).now_or_never().is_none());
    log.note("go");
    one_more.await.unwrap().await.unwrap();
}

async fn stop_signals_the_running_closure_and_runs_those_accepted(store: &Store) {
    let (worker, log) = started(store).await;
    let running = worker.submit("running", |scope: Scope| async move {
        scope.get::<Log>().await?.note("running");
        scope.cancelled().await;
        JobResult::Ok("signalled")
    });
    let running = running.await.unwrap();
    let accepted = worker.submit("accepted", |scope: Scope| async move { scope.check_cancelled() });
    let accepted = accepted.await.unwrap();
    log.seen("running").await;

    assert_eq!(worker.stop().await.unwrap().closures_dropped, 0);
    assert_eq!(running.await.unwrap(), "signalled");
    accepted.await.unwrap();
}

async fn closures_that_outlast_the_shutdown_are_reported_and_their_handles_fail(store: &Store) {
    let builder = Stage::new(store, QUEUE).await.worker();
    let worker = builder.shutdown_timeout(Duration::from_millis(400)).start().await.unwrap();
    let stuck = worker.submit("stuck", |_| pending::<()>()).await.unwrap();
    let behind = worker.submit("behind", |_| async {}).await.unwrap();

    assert_eq!(worker.stop().await.unwrap().closures_dropped, 2);
    assert!(matches!((stuck.await, behind.await), (Err(Error::Stopped), Err(Error::Stopped))));
}

async fn a_stopped_worker_takes_no_more_work(store: &Store) {
    let (worker, _) = started(store).await;
    worker.stop().await.unwrap();
    assert!(matches!(worker.submit("late", |_| async {}).await, Err(Error::Stopped)));
    assert!(matches!(worker.invoke(Misbehave { panics: true }).await, Err(Error::Stopped)));
}

/// The subscriber is this thread's, so the runtime has no other.
#[tokio::test]
async fn a_closure_logs_inside_a_span_with_its_name_and_its_worker() {
    // With a single subscriber, `tracing` lets other tests' threads disable a span for good.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(Mutex::new(file.reopen().unwrap()));
    let _subscribed = tracing::subscriber::set_default(subscriber.finish());

    let worker = Valir::in_memory().worker().without_queues().start().await.unwrap();
    let done = worker.submit("warm-cache", |_| async { tracing::info!("warming") }).await.unwrap();
    done.await.unwrap();

    let mut logged = String::new();
    file.as_file().read_to_string(&mut logged).unwrap();
    let line = logged.lines().find(|line| line.contains("warming")).unwrap();
    assert_mentions(&line, &["warm-cache", worker.id()]);
}

#[tokio::test(start_paused = true)]
async fn concurrent_closures_are_bounded_by_the_workers_concurrency() {
    let stage = Stage::new(&Store::Memory, QUEUE).await;
    let worker = stage.worker().concurrency(2).start().await.unwrap();
    for n in 0..5 {
        let log = stage.log.clone();
        let wait = worker.submit("wait", move |_| async move { log.pause_at(n).await });
        wait.concurrent().await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(stage.log.lines().len(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_closure_that_does_not_yield_is_reported_as_dropped() {
    let stage = Stage::new(&Store::Memory, QUEUE).await;
    let worker = stage.worker().shutdown_timeout(Duration::ZERO).start().await.unwrap();
    let (log, (release, released)) = (stage.log.clone(), std::sync::mpsc::channel::<()>());
    let block = move |_| async move {
        log.note("blocking");
        tokio::task::block_in_place(move || released.recv().unwrap_or_default());
    };
    worker.submit("block", block).await.unwrap();
    stage.log.seen("blocking").await;
    assert_eq!(worker.stop().await.unwrap().closures_dropped, 1);
    drop(release);
}
