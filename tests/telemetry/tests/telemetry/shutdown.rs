//! A signal ends the server first, and then the worker.

use valir_telemetry_tests::Linger;
use valir_tests::{Server, Signal, http::get, soon};

use crate::service::{LEASE, Service, connect};

#[tokio::test]
async fn on_sigterm_requests_finish_with_the_workers_help_and_then_it_stops() {
    let server = Server::start();
    let (valir, mut service) = (connect(&server).await, Service::start(&server, LEASE).await);
    valir.enqueue(Linger).await.unwrap();
    service.process.says("lingering").await;

    let web = service.web;
    let signal = async {
        service.process.says("outlasting").await;
        service.process.signal(Signal::SIGTERM);
    };
    let (response, ()) = soon(async { tokio::join!(get(web, "/outlast", &[]), signal) }).await;
    assert_eq!(response.unwrap(), (200, "shipped".into()));

    assert!(service.process.exited().await.success());
    assert_eq!(valir.queue("orders").stats().await.unwrap().ready, 1, "it was handed back");
    assert!(valir.workers().await.unwrap().is_empty());
}
