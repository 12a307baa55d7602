//! Times every page and verb on a large backlog, and measures what an open dashboard costs a worker.

mod answers;
mod backlog;
mod cost;
mod site;

use std::thread::available_parallelism;

use anyhow::Result;
use valir::Valir;

use crate::site::Site;

#[tokio::main]
async fn main() -> Result<()> {
    let site = Site::start()?;
    let valir = Valir::connect(&site.url).await?;
    let samples = backlog::fill(&valir).await?;
    println!(
        "\nRedis {} on loopback, {} cores; {} waiting and {} dead jobs in {} queues.",
        site.info::<String>("server", "redis_version")?,
        available_parallelism()?,
        backlog::WAITING,
        backlog::DEAD,
        backlog::QUEUES,
    );
    answers::pages(&site, &samples)?;
    answers::verbs(&site, &samples)?;
    cost::measure(&site, &valir).await?;
    answers::bulk(&site, &samples)
}
