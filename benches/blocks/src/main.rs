//! Sets Valir's policy, cache, lock and limiter beside the crates that a user would otherwise add.

mod cache;
mod lock;
mod meter;
mod policy;
mod table;

use std::{alloc::System, thread::available_parallelism};

use anyhow::Result;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use valir::Valir;
use valir_tests::Server;

use crate::{meter::Meter, table::Table};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

// One thread, so that a call's time is its own work and not the scheduler's choice of core.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let server = Server::start();
    let meter = Meter::new(&server.url())?;
    println!(
        "\nRedis {} on loopback, {} cores, one runtime thread, medians of {}. Figures are per call.\n",
        meter.info::<String>("server", "redis_version")?,
        available_parallelism()?,
        table::ROUNDS,
    );
    let table = Table::start(meter);
    // First, while no other thread exists to allocate.
    policy::rows(&table).await?;
    let valir = Valir::connect(server.url()).await?;
    cache::rows(&table, &valir).await?;
    lock::rows(&table, &valir, &server.url()).await
}
