//! Many tenants at once: each run sees exactly its own context.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use futures_util::future::try_join_all;
use tokio::task::yield_now;
use valir::{JobContext, JobResult, Valir, job, scoped, with_current_context};
use valir_tests::{Server, Store, eventually};

use crate::stage::{RequestId, Stage, Tenant};

const TENANTS: u32 = 1000;
/// Each request is two jobs, the second enqueued by the first.
const REQUESTS: u32 = 50_000;

#[derive(Default)]
struct Tally {
    finished: AtomicU32,
    interrupted: AtomicU32,
    confused: AtomicU32,
}

struct Schema(u32);

#[scoped]
async fn schema(tenant: &Tenant) -> Schema {
    yield_now().await;
    Schema(tenant.0)
}

/// Every third request has no id, so that one left over from another run would show.
fn contexts_of(request: u32) -> (Option<Tenant>, Option<RequestId>) {
    (Some(Tenant(request % TENANTS)), (!request.is_multiple_of(3)).then_some(RequestId(request)))
}

fn in_scope() -> (Option<Tenant>, Option<RequestId>) {
    (Tenant::current(), RequestId::current())
}

#[job(queue = "tenants", backoff = "1ms")]
async fn serve(
    request: u32,
    nested: bool,
    schema: &Schema,
    job: &JobContext,
    valir: &Valir,
    tally: &Tally,
) -> JobResult {
    let before = in_scope();
    let after = if request.is_multiple_of(10) {
        tokio::spawn(with_current_context(async { in_scope() })).await?
    } else {
        yield_now().await;
        in_scope()
    };
    let own = contexts_of(request);
    if before != own || after != own || schema.0 != request % TENANTS {
        tally.confused.fetch_add(1, Relaxed);
    }

    if job.attempt() == 1 && request % 37 < 2 {
        tally.interrupted.fetch_add(1, Relaxed);
        // This unwinds out of another tenant's scope, and prints nothing.
        let panic = || std::panic::resume_unwind(Box::new("blew up"));
        return if request.is_multiple_of(37) {
            Tenant(TENANTS).sync_scope(panic)
        } else {
            Err("no".into())
        };
    }
    if !nested {
        valir.enqueue(Serve { request, nested: true }).await?;
    }
    tally.finished.fetch_add(1, Relaxed);
    Ok(())
}

async fn each_of_100_000_jobs_of_1_000_tenants_sees_its_own_context(store: &Store) {
    let (stage, tally) = (Stage::new(store, "tenants").await, Arc::new(Tally::default()));
    for _ in 0..2 {
        stage.worker().shared_state(tally.clone()).start().await.unwrap();
    }
    let producer = |tenant| {
        let valir = stage.valir.clone();
        tokio::spawn(Tenant(tenant).scope(async move {
            let requests = (tenant..REQUESTS).step_by(TENANTS as usize).map(|request| {
                let enqueue = valir.enqueue(Serve { request, nested: false });
                contexts_of(request).1.into_iter().fold(enqueue, valir::Enqueue::context)
            });
            valir.enqueue_batch(requests).await.unwrap();
        }))
    };
    try_join_all((0..TENANTS).map(producer)).await.unwrap();

    // In stages, so that only a stall runs out of patience.
    for goal in (0..=2 * REQUESTS).step_by(5000) {
        eventually("more jobs finish", async || tally.finished.load(Relaxed) >= goal).await;
    }
    stage.finished().await;
    assert_eq!(tally.confused.load(Relaxed), 0);
    assert_eq!(tally.finished.load(Relaxed), 2 * REQUESTS);
    let troubled = (0..REQUESTS).filter(|request| request % 37 < 2).count();
    assert_eq!(tally.interrupted.load(Relaxed) as usize, 2 * troubled);
}

mod each_of_100_000_jobs_of_1_000_tenants_sees_its_own_context {
    use super::{
        Server, Store, each_of_100_000_jobs_of_1_000_tenants_sees_its_own_context as test,
    };

    #[tokio::test(flavor = "multi_thread", worker_threads = 4)]
    async fn memory() {
        test(&Store::Memory).await;
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 4)]
    async fn redis() {
        test(&Store::Redis(Server::start())).await;
    }
}
