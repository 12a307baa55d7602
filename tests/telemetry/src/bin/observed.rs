//! A service with a worker, which exports its spans and serves its metrics.
//!
//! Its arguments are the URLs of Redis and of the collector, its lease in milliseconds, and
//! perhaps the URL of an SQLite database whose outbox it relays.

use std::{net::SocketAddr, time::Duration};

use axum::{Router, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use valir::Valir;
use valir_telemetry_tests::{Ship, export_spans};
use valir_tests::{exit_with_parent, http};

fn main() {
    exit_with_parent();
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    export_spans("worker", &arguments[1]);
    let lease = Duration::from_millis(arguments[2].parse().unwrap());
    tokio::runtime::Runtime::new().unwrap().block_on(serve(&arguments[0], lease, arguments.get(3)));
}

async fn serve(redis: &str, lease: Duration, database: Option<&String>) {
    let metrics = serve_metrics().await;
    let valir = Valir::builder().namespace("shop").lease(lease).connect(redis).await.unwrap();
    let mut worker = valir.worker();
    if let Some(url) = database {
        worker = worker.outbox(sqlx::SqlitePool::connect(url).await.unwrap());
    }
    let worker = worker.start().await.unwrap();

    // A request that needs the worker after the signal has come.
    let own = valir.clone();
    let outlast = || async move {
        println!("outlasting");
        let ready = own.health().tagged("ready");
        while ready.check().await.get("shutdown").unwrap().detail.is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let job = own.enqueue(Ship { address: String::new() }).track().await.unwrap();
        job.result().await.unwrap();
        "shipped"
    };
    let app = Router::new().route("/outlast", get(outlast));
    let (listener, web) = http::listen().await;
    println!("listening {web} {metrics} .");
    worker.serve(listener, app).await.unwrap();
}

/// The exporter does not say which port it was given, so this chooses one.
async fn serve_metrics() -> SocketAddr {
    loop {
        let address = http::listen().await.1;
        if PrometheusBuilder::new().with_http_listener(address).install().is_ok() {
            return address;
        }
    }
}
