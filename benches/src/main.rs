//! Races Valir against other Rust job queues on one private Redis.
//!
//! A *row* of the report is one *trial* under one *setup*. The *race* puts each of the row's
//! *contenders* through that trial in turn, for several rounds, and keeps the medians.

mod catalog;
mod contender;
mod options;
mod payload;
mod proxy;
mod race;
mod report;
mod row;
mod server;
mod setup;
mod tally;
#[cfg(feature = "telemetry")]
mod telemetry;
mod trial;

use anyhow::{Context, Result};
use clap::Parser;

use crate::{options::Options, race::Race, server::Server};

fn main() -> Result<()> {
    let options = Options::parse();
    let rows = options.choose(catalog::rows(options.payload))?;
    if options.list {
        report::print_catalog(&rows);
        return Ok(());
    }

    #[cfg(feature = "telemetry")]
    options.listener.install()?;
    let server = Server::start(&options.redis)?;
    let race = Race::new(&server, &options)?;
    let results = rows
        .into_iter()
        .map(|row| {
            let name = row.name.clone();
            race.run(row).with_context(|| format!("row {name} failed"))
        })
        .collect::<Result<Vec<_>>>()?;

    report::print_conditions(&server.version()?, &options);
    report::print_results(&results);
    Ok(())
}
