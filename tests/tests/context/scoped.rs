//! Scoped services live for one run.

use valir::{Error, JobContext, JobResult, job, scoped};
use valir_tests::{Store, on_both_backends};

use crate::stage::{Log, Stage, Tenant, assert_mentions};

const QUEUE: &str = "scoped";

struct Session {
    tenant: u32,
    log: Log,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.log.note(format!("close {}", self.tenant));
    }
}

#[scoped]
async fn open_session(tenant: &Tenant, log: &Log) -> JobResult<Session> {
    tokio::task::yield_now().await;
    if tenant.0 == 0 {
        return Err("no such tenant".into());
    }
    log.note(format!("open {}", tenant.0));
    Ok(Session { tenant: tenant.0, log: log.clone() })
}

struct Orders(u32);

#[scoped]
fn orders(session: &Session) -> Orders {
    Orders(session.tenant)
}

/// The tenant that a provider finds in scope, as a job that it enqueued would.
struct Ambient(Option<Tenant>);

#[scoped]
fn ambient() -> Ambient {
    Ambient(Tenant::current())
}

#[job(queue = "scoped", max_attempts = 1)]
struct Report;

#[job(handles = Report, order = 1)]
async fn prepare(log: &Log) {
    log.note("prepare");
}

#[job(handles = Report, order = 2)]
async fn read(orders: &Orders, log: &Log) {
    log.note(format!("read {}", orders.0));
}

#[job(handles = Report, order = 3, blocking)]
fn write(session: &Session) {
    session.log.note(format!("write {}", session.tenant));
}

#[job(queue = "scoped", max_attempts = 4, backoff = "1ms", timeout = "200ms")]
async fn stumble(_session: &Session, job: &JobContext) -> Result<(), String> {
    match job.attempt() {
        1 => Err("failed".into()),
        2 => panic!("panicked"),
        3 => std::future::pending().await,
        _ => Ok(()),
    }
}

on_both_backends!(
    a_service_is_built_on_first_need_shared_by_the_chain_and_dropped_after_it,
    each_run_gets_its_own_service_however_the_last_one_ended,
    a_provider_that_fails_fails_the_attempt,
    a_context_that_only_a_provider_borrows_is_required_at_enqueue,
    a_scope_builds_a_service_once_and_drops_it_with_its_last_clone,
    a_scope_keeps_the_contexts_that_it_was_made_under,
    a_scope_says_what_it_cannot_provide,
);

async fn a_service_is_built_on_first_need_shared_by_the_chain_and_dropped_after_it(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue(Report).context(Tenant(7)).await.unwrap();
    assert_eq!(stage.finished().await, ["prepare", "open 7", "read 7", "write 7", "close 7"]);
}

async fn each_run_gets_its_own_service_however_the_last_one_ended(store: &Store) {
    let stage = Stage::running(store, QUEUE).await;
    stage.valir.enqueue(Stumble).context(Tenant(7)).await.unwrap();
    assert_eq!(stage.finished().await, ["open 7", "close 7"].repeat(4));
}

async fn a_provider_that_fails_fails_the_attempt(store: &Store) {
    let Stage { valir, log, .. } = Stage::running(store, QUEUE).await;
    let handle = valir.enqueue(Report).context(Tenant(0)).track().await.unwrap();
    assert_mentions(&handle.result().await.unwrap_err(), &["read", "no such tenant"]);
    assert_eq!(log.lines(), ["prepare"]);
}

async fn a_context_that_only_a_provider_borrows_is_required_at_enqueue(store: &Store) {
    let error = store.connect().await.enqueue(Report).await.unwrap_err();
    assert!(matches!(error, Error::MissingContext { context, .. } if context == "Tenant"));
}

async fn a_scope_builds_a_service_once_and_drops_it_with_its_last_clone(store: &Store) {
    let stage = Stage::new(store, QUEUE).await;
    let worker = stage.start().await;
    let scope = Tenant(7).sync_scope(|| worker.scope());
    let clone = scope.clone();
    let (session, orders) = tokio::join!(scope.get::<Session>(), clone.get::<Orders>());
    assert_eq!((session.unwrap().tenant, orders.unwrap().0), (7, 7));

    drop(scope);
    assert_eq!(stage.log.lines(), ["open 7"]);
    drop(clone);
    assert_eq!(stage.log.lines(), ["open 7", "close 7"]);
}

async fn a_scope_keeps_the_contexts_that_it_was_made_under(store: &Store) {
    let worker = Stage::new(store, QUEUE).await.start().await;
    let scope = Tenant(7).sync_scope(|| worker.scope());
    assert_eq!(Tenant(8).scope(scope.get::<Tenant>()).await.unwrap(), &Tenant(7));
    assert_eq!(Tenant(8).scope(scope.get::<Ambient>()).await.unwrap().0, Some(Tenant(7)));
}

async fn a_scope_says_what_it_cannot_provide(store: &Store) {
    let scope = Stage::new(store, QUEUE).await.start().await.scope();
    assert!(matches!(scope.get::<u8>().await, Err(Error::NotProvided("u8"))));
    assert!(matches!(scope.get::<Orders>().await, Err(Error::MissingContext { .. })));
}
