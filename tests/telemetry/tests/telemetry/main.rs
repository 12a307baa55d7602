//! What a collector and a Prometheus server get from a service that uses Valir.

mod collector;
mod metrics;
mod outbox;
mod service;
mod shutdown;
mod traces;
