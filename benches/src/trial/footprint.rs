//! The memory that waiting jobs take, found as what Redis gets back when they are deleted.

use anyhow::{Context, Result};
use redis::InfoDict;

use super::{Bench, Feed, Sample, enqueue};

pub async fn measure(bench: &Bench, feed: Feed) -> Result<Sample> {
    let busy = enqueue::fill(bench, feed).await?;

    let mut redis = bench.redis.get_multiplexed_async_connection().await?;
    // In one transaction, scripts and client buffers weigh the same on both sides and cancel out.
    let (full, empty): (InfoDict, InfoDict) = redis::pipe()
        .atomic()
        .cmd("INFO")
        .arg("memory")
        .cmd("FLUSHALL")
        .arg("SYNC")
        .ignore()
        .cmd("INFO")
        .arg("memory")
        .query_async(&mut redis)
        .await?;

    let freed = used_memory(&full)? - used_memory(&empty)?;
    Ok(Sample { figures: vec![freed / bench.jobs as f64], busy })
}

fn used_memory(info: &InfoDict) -> Result<f64> {
    info.get("used_memory").context("INFO has no used_memory")
}
