//! `capture` and `rehydrate` bridge another library's ambient state.

use valir::{JobContext, JobError, JobResult, Next, Outcome, Valir, context, job};
use valir_tests::{Store, on_both_backends};

use crate::stage::{Log, Stage, assert_mentions};

const QUEUE: &str = "hooks";

tokio::task_local!(static LOCALE: String);

#[context(shared, capture = read_locale, rehydrate = with_locale)]
struct Locale(String);

fn read_locale() -> Option<Locale> {
    LOCALE.try_with(|tag| Locale(tag.clone())).ok()
}

async fn with_locale(locale: Locale, next: Next<'_>) -> Outcome {
    if locale.0.is_empty() {
        return Err(JobError::permanent("no such locale"));
    }
    LOCALE.scope(locale.0, next.run()).await
}

fn ambient() -> String {
    read_locale().map_or_else(|| "none".into(), |locale| locale.0)
}

#[job(queue = "hooks")]
async fn greet(children: u32, valir: &Valir, log: &Log) -> JobResult {
    log.note(ambient());
    if children > 0 {
        valir.enqueue(Greet { children: children - 1 }).await?;
    }
    Ok(())
}

on_both_backends!(
    ambient_state_is_captured_restored_and_passed_on,
    a_job_with_nothing_to_capture_runs_without_the_hook,
    an_explicit_context_comes_before_the_captured_one,
    middleware_sees_what_the_hook_restored,
    a_hook_that_fails_keeps_the_handler_from_running,
    invoke_and_submit_restore_ambient_state,
);

async fn ambient_state_is_captured_restored_and_passed_on(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    LOCALE.sync_scope("fr".into(), || stage.valir.enqueue(Greet { children: 1 })).await.unwrap();
    assert_eq!(stage.finished().await, ["fr", "fr"]);
}

async fn a_job_with_nothing_to_capture_runs_without_the_hook(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue(Greet { children: 0 }).await.unwrap();
    assert_eq!(stage.finished().await, ["none"]);
}

async fn an_explicit_context_comes_before_the_captured_one(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let request = LOCALE.sync_scope("fr".into(), || stage.valir.enqueue(Greet { children: 0 }));
    request.context(Locale("de".into())).await.unwrap();
    assert_eq!(stage.finished().await, ["de"]);
}

async fn middleware_sees_what_the_hook_restored(store: &Store) {
    async fn note_locale(job: &JobContext, next: Next<'_>) -> Outcome {
        job.scope().get::<Log>().await?.note(format!("around {}", ambient()));
        next.run().await
    }
    let stage = Stage::new(store, QUEUE).await;
    stage.worker().middleware(note_locale).start().await.unwrap();
    stage.valir.enqueue(Greet { children: 0 }).context(Locale("fr".into())).await.unwrap();
    assert_eq!(stage.finished().await, ["around fr", "fr"]);
}

async fn a_hook_that_fails_keeps_the_handler_from_running(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let request = valir.enqueue(Greet { children: 0 }).context(Locale(String::new()));
    let error = request.track().await.unwrap().result().await.unwrap_err();
    assert_mentions(&error, &["no such locale"]);
    assert!(log.lines().is_empty());
}

async fn invoke_and_submit_restore_ambient_state(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.start().await;
    Locale("de".into()).scope(worker.invoke(Greet { children: 0 })).await.unwrap();
    assert_eq!(stage.log.lines(), ["de"]);

    let look = |_| async { JobResult::Ok(ambient()) };
    let done = LOCALE.sync_scope("fr".into(), || worker.submit("look", look)).await.unwrap();
    assert_eq!(done.await.unwrap(), "fr");
}
