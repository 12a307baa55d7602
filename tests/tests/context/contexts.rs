//! Contexts follow a job from the code that enqueues it into its run, and go nowhere else.

use valir::{Error, JobContext, JobResult, JobStatus, Valir, context, job, with_current_context};
use valir_tests::{Store, on_both_backends};

use crate::stage::{Log, RequestId, Stage, Tenant, User, assert_mentions};

const QUEUE: &str = "contexts";

type Seen = (Option<Tenant>, Option<RequestId>);

#[job(queue = "contexts")]
async fn look(tenant: Option<&Tenant>) -> JobResult<Seen> {
    assert_eq!(tenant, Tenant::current().as_ref());
    Ok((tenant.cloned(), RequestId::current()))
}

#[job(queue = "contexts", blocking)]
fn look_from_a_thread(tenant: &Tenant, valir: &Valir) -> JobResult<valir::JobId> {
    assert_eq!(Some(tenant), Tenant::current().as_ref());
    Ok(valir.enqueue(Look).track().blocking()?.id())
}

#[job(queue = "contexts")]
async fn descend(depth: u32, valir: &Valir) -> JobResult<Seen> {
    let below = match depth {
        0 => valir.enqueue(Look).track().await?,
        _ => valir.enqueue(Descend { depth: depth - 1 }).context(RequestId(depth)).track().await?,
    };
    Ok(below.result().await?)
}

#[job(queue = "contexts", max_attempts = 2, backoff = "1ms")]
async fn fail_for(tenant: &Tenant, job: &JobContext, log: &Log) -> Result<(), String> {
    log.note(format!("tenant {}, attempt {}", tenant.0, job.attempt()));
    Err("no".into())
}

#[job(queue = "contexts", requires(Tenant), max_attempts = 1)]
async fn guarded(log: &Log) {
    log.note("ran");
}

/// Written by one release, and unreadable to the next.
#[context(shared)]
struct Licence {
    #[serde(rename(serialize = "chairs"))]
    seats: u32,
    secret: String,
}

async fn seen(request: valir::Enqueue<Seen>) -> Seen {
    request.track().await.unwrap().result().await.unwrap()
}

on_both_backends!(
    a_run_sees_every_context_that_was_in_scope,
    context_is_captured_when_the_request_is_made,
    an_explicit_context_replaces_only_its_own_type,
    each_item_of_a_batch_keeps_its_own_context,
    a_run_sees_nothing_of_the_run_before_it_or_of_the_workers_start,
    context_passes_down_through_the_jobs_that_a_run_enqueues,
    a_blocking_handler_gets_its_context_and_passes_it_on,
    retries_and_dead_letters_keep_their_context,
    a_job_without_a_context_that_it_needs_is_refused,
    a_raw_job_without_a_borrowed_context_fails_and_names_it,
    a_raw_job_without_a_required_context_does_not_run,
    an_oversized_context_is_refused,
    an_undecodable_context_fails_the_job_and_names_the_field,
);

async fn a_run_sees_every_context_that_was_in_scope(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let inner = RequestId(2).scope(async { seen(valir.enqueue(Look)).await });
    assert_eq!(Tenant(1).scope(inner).await, (Some(Tenant(1)), Some(RequestId(2))));
}

async fn context_is_captured_when_the_request_is_made(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let request = Tenant(1).sync_scope(|| valir.enqueue(Look));
    assert_eq!(Tenant(2).scope(seen(request)).await, (Some(Tenant(1)), None));
}

async fn an_explicit_context_replaces_only_its_own_type(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let request = Tenant(1).sync_scope(|| RequestId(2).sync_scope(|| valir.enqueue(Look)));
    assert_eq!(seen(request.context(Tenant(3))).await, (Some(Tenant(3)), Some(RequestId(2))));
}

async fn each_item_of_a_batch_keeps_its_own_context(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let items = (0..50).map(|n| Tenant(n).sync_scope(|| valir.enqueue(Look)));
    let handles = valir.enqueue_batch(items).context(RequestId(9)).track().await.unwrap();
    for (n, handle) in (0..).zip(handles) {
        assert_eq!(handle.result().await.unwrap(), (Some(Tenant(n)), Some(RequestId(9))));
    }
}

async fn a_run_sees_nothing_of_the_run_before_it_or_of_the_workers_start(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    Tenant(9).scope(stage.worker().concurrency(1).start()).await.unwrap();
    assert_eq!(seen(stage.valir.enqueue(Look).context(Tenant(1))).await.0, Some(Tenant(1)));
    assert_eq!(seen(stage.valir.enqueue(Look)).await, (None, None));
}

async fn context_passes_down_through_the_jobs_that_a_run_enqueues(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let request = valir.enqueue(Descend { depth: 3 }).context(Tenant(7));
    assert_eq!(seen(request).await, (Some(Tenant(7)), Some(RequestId(1))));
}

async fn a_blocking_handler_gets_its_context_and_passes_it_on(store: &Store) {
    let Stage { valir, .. } = Stage::running(store, QUEUE).await;
    let parent = valir.enqueue(LookFromAThread).context(Tenant(7)).track().await.unwrap();
    let child = valir.job(parent.result().await.unwrap());
    assert_eq!(child.result::<Seen>().await.unwrap(), (Some(Tenant(7)), None));
}

async fn retries_and_dead_letters_keep_their_context(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let id = stage.valir.enqueue(FailFor).context(Tenant(7)).await.unwrap().id;
    stage.reaches(id, JobStatus::Dead).await;
    assert!(Tenant(8).scope(stage.valir.job(id).retry()).await.unwrap());
    assert_eq!(stage.finished().await, ["tenant 7, attempt 1", "tenant 7, attempt 2"].repeat(2));
}

async fn a_job_without_a_context_that_it_needs_is_refused(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let batch = [valir.enqueue(Guarded).context(Tenant(1)), valir.enqueue(Guarded)];
    for (error, name) in [
        (valir.enqueue(FailFor).await.unwrap_err(), "fail_for"),
        (valir.enqueue(Guarded).context(RequestId(1)).await.unwrap_err(), "guarded"),
        (valir.enqueue_batch(batch).await.unwrap_err(), "guarded"),
    ] {
        assert!(matches!(error, Error::MissingContext { .. }), "{error}");
        assert_mentions(&error, &[name, "Tenant"]);
    }
    assert!(queue.is_empty().await.unwrap());
}

async fn fails_for_want_of_a_tenant(store: &Store, name: &str) {
    let Stage { queue, log, .. } = Stage::running(store, QUEUE).await;
    let handle = queue.enqueue_raw(name, "{}").track().await.unwrap();
    assert_mentions(&handle.result().await.unwrap_err(), &["needs the context `Tenant`"]);
    assert!(log.lines().is_empty());
}

async fn a_raw_job_without_a_borrowed_context_fails_and_names_it(store: &Store) {
    fails_for_want_of_a_tenant(store, "fail_for").await;
}

async fn a_raw_job_without_a_required_context_does_not_run(store: &Store) {
    fails_for_want_of_a_tenant(store, "guarded").await;
}

async fn an_oversized_context_is_refused(store: &Store) {
    let Stage { valir, queue, .. } = Stage::new(store, QUEUE).await;
    let with_name_of = |bytes| valir.enqueue(Look).context(User("x".repeat(bytes)));
    let error = with_name_of(64 << 10).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { limit: 65_536, .. }), "{error}");
    assert_mentions(&error, &["context"]);
    assert!(queue.is_empty().await.unwrap());
    with_name_of(63 << 10).await.unwrap();
}

async fn an_undecodable_context_fails_the_job_and_names_the_field(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    let licence = Licence { seats: 3, secret: "hunter2".into() };
    let request = stage.valir.enqueue(FailFor).context(Tenant(1)).context(licence);
    let handle = request.track().await.unwrap();

    let error = handle.result().await.unwrap_err();
    assert_mentions(&error, &["Licence", "seats"]);
    assert!(!error.to_string().contains("hunter2"));
    let dead = stage.valir.job(handle.id()).details().await.unwrap().unwrap();
    assert_eq!(dead.errors.len(), 2, "it gets the ordinary retries");
    assert!(stage.log.lines().is_empty());
}

#[tokio::test]
async fn an_inner_scope_hides_the_outer_one_until_it_ends() {
    let nested = Tenant(1).scope(async {
        let inner = Tenant(2).scope(async { Tenant::current() }).await;
        [inner, Tenant(3).sync_scope(Tenant::current), Tenant::current()]
    });
    assert_eq!(nested.await, [2, 3, 1].map(|n| Some(Tenant(n))));
    assert_eq!(Tenant::current(), None);
}

#[tokio::test]
async fn a_spawned_task_has_the_context_only_when_it_is_carried_over() {
    let look = || async { Tenant::current() };
    let (bare, carried) =
        Tenant(1).sync_scope(|| (tokio::spawn(look()), tokio::spawn(with_current_context(look()))));
    assert_eq!((bare.await.unwrap(), carried.await.unwrap()), (None, Some(Tenant(1))));
}
