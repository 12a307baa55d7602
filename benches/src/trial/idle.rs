//! The requests that a worker sends while its queues are empty.

use std::{future::ready, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::StreamExt;
use tokio::time::sleep;

use super::{Bench, Sample, worker};
use crate::tally::Tally;

/// Past start-up, and halfway between the ticks of anything that runs once a second.
const START_UP: Duration = Duration::from_millis(500);
const WINDOW: Duration = Duration::from_secs(4);

pub async fn measure(bench: &Bench) -> Result<Sample> {
    let tally = Arc::new(Tally::new(0, &bench.setup));
    let requests = worker::during(bench, worker::IDLE_CONCURRENCY, &tally, async {
        sleep(START_UP).await;
        // Unlike Redis's counters, MONITOR tells a client's commands from a script's.
        let commands = bench.redis.get_async_monitor().await?.into_on_message::<String>();
        let requests =
            commands.take_until(sleep(WINDOW)).filter(|line| ready(!line.contains(" lua] ")));
        Ok(requests.count().await)
    })
    .await?;

    Ok(Sample { figures: vec![requests as f64 / WINDOW.as_secs_f64()], busy: WINDOW })
}
