//! Valir inside a service: health, axum, and the kit for that service's own tests.

mod health;
mod idle;
mod kit;
mod outbox;
mod web;
mod workers;
