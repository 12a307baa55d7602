//! The outbox in traces and in metrics.

use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
    routing,
};
use sqlx::SqlitePool;
use tempfile::TempDir;
use tracing::{Instrument, info_span};
use valir_telemetry_tests::{Ship, Shipped};
use valir_tests::{Server, http};

use crate::{
    collector::find,
    service::{LEASE, Service, connect},
    traces::{request, summary},
};

async fn database(folder: &TempDir) -> (String, SqlitePool) {
    let url = format!("sqlite://{}?mode=rwc", folder.path().join("shop.db").display());
    let pool = SqlitePool::connect(&url).await.unwrap();
    valir::outbox::migrate(&pool).await.unwrap();
    (url, pool)
}

#[tokio::test]
async fn one_trace_covers_a_request_its_row_the_job_elsewhere_and_that_jobs_event() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let (valir, (url, pool)) = (connect(&server).await, database(&folder).await);
    let order = || async move {
        let mut tx = pool.begin().await.unwrap();
        let id = valir.enqueue(Ship { address: String::new() }).in_tx(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        id.to_string()
    };
    let traced = |request: Request, next: Next| {
        next.run(request).instrument(info_span!("GET /orders", otel.kind = "server"))
    };
    let app =
        Router::new().route("/orders", routing::get(order)).layer(middleware::from_fn(traced));
    let (_, id) = http::get(http::host(app).await, "/orders", &[]).await.unwrap();
    // Only the row can have carried the trace to a process that starts now.
    let _service = Service::relaying(&server, LEASE, Some(&url)).await;

    let row =
        find("the request", |span| span.name == "GET /orders").await.child("enqueue orders").await;
    let run = row.child("process orders").await;
    let publish = run.child("publish order.shipped").await;
    let delivery = publish.child("process order.shipped").await;
    assert_eq!(
        [&row, &run, &publish, &delivery].map(|it| &it.service),
        ["web", "worker", "worker", "worker"]
    );
    assert_eq!([&row, &run].map(|span| span.says("messaging.message.id")), [&id, &id]);
}

#[tokio::test]
async fn an_event_in_the_outbox_keeps_its_trace() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let (valir, (url, pool)) = (connect(&server).await, database(&folder).await);
    let _service = Service::relaying(&server, LEASE, Some(&url)).await;
    let mut tx = pool.begin().await.unwrap();
    let (root, _) =
        request(async { valir.publish(Shipped(String::new())).in_tx(&mut tx).await.unwrap() })
            .await;
    tx.commit().await.unwrap();

    let delivery = root.child("publish order.shipped").await.child("process order.shipped").await;
    assert_eq!(summary(&delivery), "worker consumer valir process process order.shipped");
}

#[tokio::test]
async fn the_lag_grows_while_redis_is_away_and_marked_rows_are_counted() {
    let (mut server, folder) = (Server::start(), TempDir::new().unwrap());
    let (valir, (url, pool)) = (connect(&server).await, database(&folder).await);
    let service = Service::relaying(&server, LEASE, Some(&url)).await;
    let gauge = |name| format!(r#"valir_outbox_{name}{{namespace="shop"}}"#);
    service.counts(&gauge("marked_rows"), 0).await;

    server.kill();
    let mut tx = pool.begin().await.unwrap();
    valir.enqueue(Ship { address: String::new() }).in_tx(&mut tx).await.unwrap();
    sqlx::query("UPDATE valir_outbox SET parcel = x'ff'").execute(&mut *tx).await.unwrap();
    valir.enqueue(Ship { address: String::new() }).in_tx(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    service.shows(&gauge("lag_seconds"), |lag| lag > 1.0).await;

    server.restart();
    service.counts(&gauge("lag_seconds"), 0).await;
    service.counts(&gauge("marked_rows"), 1).await;
}
