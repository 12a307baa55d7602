//! What scraping a worker's Prometheus endpoint gives.

use std::time::Duration;

use valir_telemetry_tests::{Charge, Doze, Linger, Ship};
use valir_tests::{Server, eventually, http::get};

use crate::service::{LEASE, Service, connect};

const ORDERS: &str = r#"namespace="shop",queue="orders""#;

impl Service {
    pub async fn scrape(&self) -> String {
        get(self.metrics, "/metrics", &[]).await.unwrap().1
    }

    /// Waits until the series has a value that `fits`.
    pub async fn shows(&self, series: &str, fits: impl Fn(f64) -> bool) {
        eventually(&format!("{series} fits"), async || {
            let page = self.scrape().await;
            let value =
                page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok());
            value.is_some_and(&fits)
        })
        .await;
    }

    pub async fn counts(&self, series: &str, count: u32) {
        self.shows(series, |value| (value - f64::from(count)).abs() < 0.1).await;
    }

    async fn counts_jobs(&self, job: &str, outcome: &str, count: u32) {
        let series = format!(r#"valir_jobs_total{{{ORDERS},job="{job}",outcome="{outcome}"}}"#);
        self.counts(&series, count).await;
    }
}

#[tokio::test]
async fn jobs_are_counted_by_outcome_under_labels_that_no_producer_can_add_to() {
    let server = Server::start();
    let (valir, service) = (connect(&server).await, Service::start(&server, LEASE).await);
    let queue = valir.queue("orders");
    valir.enqueue_batch((0..40).map(|n| Ship { address: n.to_string() })).await.unwrap();
    queue.enqueue_raw("dispatch", r#"{"address":""}"#).await.unwrap();
    valir.enqueue(Charge).await.unwrap();
    valir.enqueue(Doze { millis: 0 }).await.unwrap();
    valir
        .enqueue_batch((0..25).map(|n| queue.enqueue_raw(format!("made-up-{n}"), "1")))
        .await
        .unwrap();
    valir.enqueue(Charge).queue("made-up").await.unwrap();
    let lingering = valir.enqueue(Linger).await.unwrap();
    service.process.says("lingering").await;
    valir.job(lingering.id).cancel().await.unwrap();

    for (job, outcome, count) in [
        ("ship", "succeeded", 41),
        ("ship", "dead", 0),
        ("charge", "retried", 1),
        ("charge", "dead", 1),
        ("doze", "snoozed", 1),
        ("linger", "cancelled", 1),
        ("linger", "retried", 0),
        ("(unknown)", "unhandled", 25),
    ] {
        service.counts_jobs(job, outcome, count).await;
    }
    let delivery = r#"queue="mail@order.shipped",job="mail@order.shipped",outcome="succeeded""#;
    service.counts(&format!(r#"valir_jobs_total{{namespace="shop",{delivery}}}"#), 41).await;
    for (state, count) in [("ready", 0), ("unhandled", 25), ("scheduled", 1), ("dead", 1)] {
        service.counts(&format!(r#"valir_queue_jobs{{{ORDERS},state="{state}"}}"#), count).await;
    }
    let page = service.scrape().await;
    assert!(page.contains("# HELP valir_jobs_total") && !page.contains("made-up"), "{page}");
}

#[tokio::test]
async fn a_backlog_shows_its_depth_and_age_and_then_its_wait_and_run_times() {
    let server = Server::start();
    let valir = connect(&server).await;
    let (queue, start) = (valir.queue("orders"), std::time::Instant::now());
    queue.pause().await.unwrap();
    valir.enqueue_batch([Doze { millis: 100 }, Doze { millis: 100 }]).await.unwrap();
    let aged = async || queue.oldest_wait().await.unwrap() > Duration::from_millis(500);
    eventually("they have waited", aged).await;

    let service = Service::start(&server, LEASE).await;
    let between = |least: f64, jobs: f64| {
        move |seconds| seconds >= least * jobs && seconds <= start.elapsed().as_secs_f64() * jobs
    };
    service.counts(&format!(r#"valir_queue_jobs{{{ORDERS},state="ready"}}"#), 2).await;
    service.counts(&format!("valir_queue_paused{{{ORDERS}}}"), 1).await;
    service.shows(&format!("valir_queue_oldest_wait_seconds{{{ORDERS}}}"), between(0.5, 1.0)).await;

    queue.resume().await.unwrap();
    for (metric, least) in [("valir_job_wait_seconds", 0.5), ("valir_job_run_seconds", 0.1)] {
        let series = |part| format!(r#"{metric}_{part}{{{ORDERS},job="doze"}}"#);
        service.counts(&series("count"), 2).await;
        service.shows(&series("sum"), between(least, 2.0)).await;
    }
}

#[tokio::test]
async fn a_lease_that_a_frozen_worker_lost_is_counted_once() {
    let (server, lease) = (Server::start(), Duration::from_secs(3));
    let mut service = Service::start(&server, lease).await;
    let valir = valir::Valir::builder().namespace("shop").lease(lease);
    let valir = valir.connect(server.url()).await.unwrap();
    let lost = format!("valir_leases_lost_total{{{ORDERS}}}");
    valir.enqueue(Linger).await.unwrap();
    service.process.says("lingering").await;
    service.counts(&lost, 0).await;

    service.process.freeze();
    let queue = valir.queue("orders");
    eventually("another has the job", async || {
        queue.claim("thief", LEASE * 9).await.unwrap().is_some()
    })
    .await;
    service.process.thaw();
    service.counts_jobs("linger", "cancelled", 1).await;
    // Its refused result is settled before this job is.
    let after = valir.enqueue(Ship { address: String::new() }).track().await.unwrap();
    after.result().await.unwrap();
    service.counts(&lost, 1).await;
}
