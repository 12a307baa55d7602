//! What a test and its worker process share: the jobs, and the way that both export spans.

#![allow(clippy::missing_panics_doc, reason = "a panic is how a test fails")]

use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider},
};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
};
use valir::{Error, JobContext, JobError, JobResult, Valir, event, event_handler, job};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/observability.md")]
mod manual {}

/// Sends this process's spans to a collector, over OTLP.
pub fn export_spans(service: &'static str, endpoint: &str) {
    let exporter = SpanExporter::builder().with_http().with_protocol(Protocol::HttpJson);
    let exporter = exporter.with_endpoint(endpoint).build().unwrap();
    let often = BatchConfigBuilder::default().with_scheduled_delay(Duration::from_millis(20));
    let provider = SdkTracerProvider::builder()
        .with_span_processor(
            BatchSpanProcessor::builder(exporter).with_batch_config(often.build()).build(),
        )
        .with_resource(Resource::builder().with_service_name(service).build())
        .build();
    let wanted =
        Targets::new().with_default(LevelFilter::INFO).with_target("valir", LevelFilter::DEBUG);
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let subscriber = tracing_subscriber::registry().with(layer.with_filter(wanted));
    tracing::subscriber::set_global_default(subscriber).unwrap();
}

/// Publishes [`Shipped`].
#[job(queue = "orders", alias = "dispatch")]
pub async fn ship(address: String, valir: &Valir) -> Result<(), Error> {
    valir.publish(Shipped(address)).await.map(drop)
}

/// An event.
#[event(topic = "order.shipped")]
pub struct Shipped(pub String);

#[event_handler(subscription = "mail")]
async fn notify(_event: Shipped) {}

/// Always fails, and is dead after its second attempt.
#[job(queue = "orders", max_attempts = 2, backoff = "1ms")]
pub async fn charge() -> JobResult {
    Err("the card was declined".into())
}

/// Takes that long, and then snoozes for a day.
#[job(queue = "orders")]
pub async fn doze(millis: u64) -> Result<(), JobError> {
    tokio::time::sleep(Duration::from_millis(millis)).await;
    Err(JobError::snooze(Duration::from_hours(24)))
}

/// Runs until it is told to stop.
#[job(queue = "orders")]
pub async fn linger(job: &JobContext) -> Result<(), Error> {
    println!("lingering");
    job.cancelled().await;
    job.check_cancelled()
}
