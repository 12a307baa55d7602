//! What listens to Valir's spans and metrics during a run. Nothing leaves the process, so a figure
//! is the cost of making them and not of sending them.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{
    error::OTelSdkResult,
    trace::{Sampler, SdkTracerProvider, SpanData, SpanExporter},
};
use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*, registry};

/// As often as the exporter does it when it serves HTTP.
const UPKEEP: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Listener {
    /// The features `otel` and `metrics` are on, and nothing is installed
    Nothing,
    /// A Prometheus recorder
    Metrics,
    /// `tracing_subscriber`'s text format, at info level
    Logs,
    /// OpenTelemetry at info level, sampling one trace in a hundred
    OtelSampled,
    /// OpenTelemetry at info level, sampling every trace
    Otel,
}

impl Listener {
    pub fn install(self) -> Result<()> {
        match self {
            Self::Nothing => {}
            Self::Metrics => {
                let recorder = PrometheusBuilder::new().install_recorder()?;
                std::thread::spawn(move || {
                    loop {
                        std::thread::sleep(UPKEEP);
                        recorder.run_upkeep();
                    }
                });
            }
            Self::Logs => fmt().with_writer(std::io::sink).finish().try_init()?,
            Self::OtelSampled => trace(0.01)?,
            Self::Otel => trace(1.0)?,
        }
        Ok(())
    }
}

fn trace(share: f64) -> Result<()> {
    let sampler = Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(share)));
    let provider =
        SdkTracerProvider::builder().with_sampler(sampler).with_batch_exporter(Discard).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("bench"));
    Ok(registry().with(layer.with_filter(LevelFilter::INFO)).try_init()?)
}

#[derive(Debug)]
struct Discard;

impl SpanExporter for Discard {
    async fn export(&self, _: Vec<SpanData>) -> OTelSdkResult {
        Ok(())
    }
}
