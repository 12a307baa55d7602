//! `ContextLayer`, and a server that shuts down with its worker.

use std::{future::pending, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, request::Parts},
    routing,
};
use futures_util::future::join_all;
use tokio::{sync::Semaphore, time::Instant};
use valir::{ContextLayer, JobResult, Valir, context, job, testing};
use valir_tests::{eventually, soon};

use valir_tests::http::{get, host, listen};

#[context(isolate)]
struct Tenant(u32);

#[context(shared)]
struct Locale(String);

#[job(queue = "web")]
async fn echo(n: u32) -> JobResult<u32> {
    Ok(n)
}

fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

fn tenant_of(request: &Parts) -> Result<Tenant, StatusCode> {
    header(request, "tenant")
        .and_then(|id| id.parse().ok())
        .map(Tenant)
        .ok_or(StatusCode::FORBIDDEN)
}

fn app(valir: &Valir) -> Router {
    let valir = valir.clone();
    let handler = || async move {
        tokio::task::yield_now().await;
        valir.enqueue(Echo { n: Tenant::current().unwrap().0 }).await.unwrap();
    };
    Router::new()
        .route("/", routing::get(handler))
        .layer(ContextLayer::new(tenant_of))
        .layer(ContextLayer::new(|request| header(request, "locale").map(|it| Locale(it.into()))))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_requests_jobs_carry_its_own_contexts() {
    let valir = Valir::in_memory();
    let address = host(app(&valir)).await;
    let request = async |n| {
        let (tenant, locale) = (format!("tenant: {n}"), format!("locale: l{n}"));
        let headers = [&*tenant, &*locale];
        get(address, "/", &headers[..=n % 2]).await.unwrap().0
    };
    assert_eq!(join_all((0..40_usize).map(request)).await, [200; 40]);

    let jobs = testing::stored::<Echo>(&valir).await;
    assert_eq!(jobs.len(), 40);
    for stored in jobs {
        let (n, locale) = (stored.job.n, stored.context::<Locale>().map(|it| it.0.clone()));
        assert_eq!(stored.context::<Tenant>().unwrap().0, n);
        assert_eq!(locale, (n % 2 == 1).then(|| format!("l{n}")));
    }
}

#[tokio::test]
async fn an_error_is_the_response_and_the_handler_does_not_run() {
    let valir = Valir::in_memory();
    let address = host(app(&valir)).await;
    assert_eq!(get(address, "/", &["tenant: seven"]).await.unwrap().0, 403);
    assert!(testing::enqueued::<Echo>(&valir).await.is_empty());
}

#[tokio::test]
async fn stopping_the_worker_closes_the_port_and_lets_requests_finish() {
    let worker = Valir::in_memory().worker().queues(["web"]).start().await.unwrap();
    let (entered, gate) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let signals = (entered.clone(), gate.clone());
    let slow = || async move {
        signals.0.add_permits(1);
        signals.1.acquire().await.unwrap().forget();
        "finished"
    };
    let (listener, address) = listen().await;
    let serving = worker.serve(listener, Router::new().route("/", routing::get(slow)));
    let stopping = async {
        entered.acquire().await.unwrap().forget();
        worker.stop().await.unwrap();
        eventually("it is closed", async || get(address, "/other", &[]).await.is_err()).await;
        gate.add_permits(1);
    };
    let (served, response, ()) =
        soon(async { tokio::join!(serving, get(address, "/", &[]), stopping) }).await;
    served.unwrap();
    assert_eq!(response.unwrap(), (200, "finished".into()));
}

#[tokio::test]
async fn a_server_that_fails_stops_the_worker_and_its_error_is_returned() {
    let valir = Valir::in_memory();
    let worker = valir.worker().queues(["web"]).start().await.unwrap();
    let error = soon(worker.run_beside(|_| async { Err("the port is taken") })).await.unwrap_err();
    assert_eq!(error.to_string(), "the server failed: the port is taken");
    assert!(valir.workers().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_ends_is_given_up_at_the_timeout() {
    let worker = Valir::in_memory().worker().queues(["web"]).start().await.unwrap();
    let start = Instant::now();
    let (served, _) =
        tokio::join!(worker.run_beside(|_| pending::<Result<(), String>>()), worker.stop());
    served.unwrap();
    assert_eq!(start.elapsed().as_secs(), 25);
}
