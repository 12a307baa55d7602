//! Valir inside a service: health, axum, telemetry, and the kit for that service's own tests.

mod health;
mod http;
mod idle;
mod kit;
mod web;
mod workers;
