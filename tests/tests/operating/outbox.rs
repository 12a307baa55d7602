//! The outbox in health checks and under `run_until_idle`.

use std::time::Duration;

use sqlx::SqlitePool;
use tempfile::TempDir;
use valir::{
    HealthStatus::{Degraded, Healthy},
    Valir, job,
};
use valir_tests::{eventually, soon};

use crate::health::{found, patient};

/// Writes the next one to the outbox.
#[job(queue = "outbox")]
async fn count_down(n: u32, valir: &Valir, pool: &SqlitePool) {
    if n > 0 {
        write(valir, pool, n - 1).await;
    }
}

async fn write(valir: &Valir, pool: &SqlitePool, n: u32) {
    let (mut tx, delay) = (pool.begin().await.unwrap(), Duration::from_hours((n % 2).into()));
    valir.enqueue(CountDown { n }).delay(delay).in_tx(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
}

async fn database(folder: &TempDir) -> SqlitePool {
    let url = format!("sqlite://{}?mode=rwc", folder.path().join("shop.db").display());
    let pool = SqlitePool::connect(&url).await.unwrap();
    valir::outbox::migrate(&pool).await.unwrap();
    pool
}

#[tokio::test]
async fn run_until_idle_relays_the_rows_that_its_own_jobs_write() {
    let (valir, folder) = (Valir::in_memory(), TempDir::new().unwrap());
    let pool = database(&folder).await;
    write(&valir, &pool, 6).await;
    let report = soon(valir.worker().state(pool.clone()).outbox(pool).run_until_idle()).await;
    assert_eq!(report.unwrap().succeeded, 7);
}

#[tokio::test]
async fn an_outbox_is_degraded_by_lag_by_marked_rows_and_by_its_database() {
    let (valir, folder) = (Valir::in_memory(), TempDir::new().unwrap());
    let pool = database(&folder).await;
    write(&valir, &pool, 0).await;
    let writer = patient(&valir).outbox(&pool);
    assert_eq!(found(&writer, "outbox").await.0, Healthy);
    let strict = writer.max_outbox_lag(Duration::from_millis(20));
    eventually("it lags", async || found(&strict, "outbox").await.1.contains("has waited")).await;

    sqlx::query("UPDATE valir_outbox SET parcel = x'ff'").execute(&pool).await.unwrap();
    let _relay = valir.worker().without_queues().outbox(&pool).start().await.unwrap();
    let own = patient(&valir);
    eventually("it is marked", async || found(&own, "outbox").await.1.contains("1 marked")).await;

    pool.close().await;
    let (status, detail) = found(&own, "outbox").await;
    assert!(status == Degraded && !detail.contains("marked"), "{detail}");
}
