//! What an open dashboard costs a worker that is going flat out.
//!
//! A page refreshes every three seconds, which is lost in the noise of any one drain. So here it
//! is refreshed far more often, and the loss is scaled to one refresh in three seconds.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use tokio::task::block_in_place;
use valir::{Valir, job};

use crate::site::Site;

const JOBS: u64 = 500_000;
const PAIRS: usize = 7;
const REFRESH: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(10);

#[job(queue = "drain")]
async fn nothing(_n: u64, runs: &AtomicU64) {
    runs.fetch_add(1, Relaxed);
}

/// The drain's time, and how often `page` was fetched meanwhile.
async fn drain(site: &Site, valir: &Valir, page: Option<&str>) -> Result<(Duration, u32)> {
    valir.enqueue_batch((0..JOBS).map(|n| Nothing { n })).await?;
    let (runs, is_over) = (Arc::new(AtomicU64::new(0)), AtomicBool::new(false));
    let start = Instant::now();
    let worker = valir.worker().queues(["drain"]).shared_state(runs.clone()).start().await?;
    let watch = || {
        let mut fetches = 0;
        while let Some(page) = page.filter(|_| !is_over.load(Relaxed)) {
            site.get(page)?;
            fetches += 1;
            std::thread::sleep(PAUSE);
        }
        anyhow::Ok(fetches)
    };
    let (time, fetches) = block_in_place(|| {
        std::thread::scope(|scope| {
            let watcher = scope.spawn(watch);
            while runs.load(Relaxed) < JOBS {
                std::thread::sleep(Duration::from_millis(1));
            }
            is_over.store(true, Relaxed);
            (start.elapsed(), watcher.join())
        })
    });
    worker.stop().await?;
    Ok((time, fetches.map_err(|_| anyhow!("the watcher panicked"))??))
}

pub async fn measure(site: &Site, valir: &Valir) -> Result<()> {
    println!(
        "\n| open page | drain alone, jobs/s | with it refreshed flat out | refreshes/s | loss at one refresh in 3 s |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for page in ["overview", "jobs"] {
        let mut pairs = Vec::new();
        for _ in 0..PAIRS {
            let (alone, _) = drain(site, valir, None).await?;
            let (watched, fetches) = drain(site, valir, Some(page)).await?;
            let (alone, watched) = (alone.as_secs_f64(), watched.as_secs_f64());
            let loss = (watched - alone) / f64::from(fetches) / REFRESH.as_secs_f64();
            pairs.push([
                JOBS as f64 / alone,
                JOBS as f64 / watched,
                f64::from(fetches) / watched,
                100.0 * loss,
            ]);
        }
        let [alone, watched, refreshes, loss] = std::array::from_fn(|column| {
            pairs.sort_by(|a, b| a[column].total_cmp(&b[column]));
            pairs[PAIRS / 2][column]
        });
        println!("| `{page}` | {alone:.0} | {watched:.0} | {refreshes:.0} | {loss:.2}% |");
    }
    Ok(())
}
