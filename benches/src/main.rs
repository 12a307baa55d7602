//! Races Valir against other Rust job queues on one private Redis.
//!
//! A *row* of the report is one *trial* under one *setup*. The *race* puts each row's
//! *contenders* through its trial in turn, for several rounds, and keeps the medians.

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

use anyhow::Result;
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
    let results = race.run(rows)?;

    report::print_conditions(&server.version()?, &options);
    report::print_results(&results);
    Ok(())
}
