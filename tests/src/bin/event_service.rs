//! A worker or a publisher for `tests/events`, with handlers that differ from that program's.
//!
//! Its arguments are a URL, a lease in seconds and a journal; then `serve` and some subscriptions,
//! or `publish` and the bounds of a range.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use valir::{JobContext, JobResult, Valir, event, event_handler};

struct Journal(valir_tests::Journal<(String, u64)>);

impl Journal {
    fn note(&self, step: &str, n: u64) {
        self.0.write(&(step.into(), n));
    }
}

#[event]
struct Renamed(u64);

#[event_handler(subscription = "old-name")]
async fn before_the_rename(event: Renamed, journal: &Journal) {
    journal.note("old", event.0);
}

#[event]
struct Tallied(u64);

#[event_handler(subscription = "tally")]
async fn before_it_was_serial(_event: Tallied) {}

#[event]
struct Shipped(u64);

#[event_handler(subscription = "warehouse")]
async fn pack(event: Shipped, journal: &Journal) {
    journal.note("pack", event.0);
}

#[event_handler(subscription = "warehouse", order = 1)]
async fn label(event: Shipped, journal: &Journal) {
    journal.note("label", event.0);
}

#[event_handler(subscription = "customs")]
async fn declare(event: Shipped, journal: &Journal) {
    journal.note("declare", event.0);
}

#[event]
struct Flashed(u64);

#[event_handler(broadcast)]
async fn flash(event: Flashed, journal: &Journal) {
    journal.note("flash", event.0);
}

/// Each thousand is a key.
#[event(key = n / 1000)]
struct Ticked {
    n: u64,
}

#[event_handler(subscription = "plain")]
async fn plain(event: Ticked, journal: &Journal) {
    // Long enough for a kill to find some running.
    tokio::time::sleep(Duration::from_millis(20)).await;
    journal.note("plain", event.n);
}

#[event_handler(subscription = "ordered", serial, backoff = "5ms")]
async fn ordered(event: Ticked, job: &JobContext, journal: &Journal) -> JobResult {
    if event.n.is_multiple_of(10) && job.attempt() == 1 {
        return Err("once".into());
    }
    journal.note("ordered", event.n);
    Ok(())
}

#[event_handler(subscription = "chained")]
async fn first(event: Ticked, journal: &Journal) {
    journal.note("first", event.n);
}

#[event_handler(subscription = "chained", order = 1)]
async fn second(event: Ticked, journal: &Journal) {
    journal.note("second", event.n);
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    let arguments: Vec<_> = std::env::args().collect();
    let [_, url, lease, journal, task, rest @ ..] = &arguments[..] else {
        anyhow::bail!("wrong arguments")
    };
    let valir = Valir::builder().lease(Duration::from_secs(lease.parse()?)).connect(url).await?;
    let journal = Journal(valir_tests::Journal::open(journal.into()));

    if task == "publish" {
        for n in rest[0].parse()?..rest[1].parse()? {
            valir.publish(Ticked { n }).await?;
            journal.note("published", n);
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    } else {
        let mut terminate = signal(SignalKind::terminate())?;
        let worker = valir.worker().queues(rest).state(journal).start().await?;
        println!("started");
        terminate.recv().await;
        worker.stop().await?;
    }
    Ok(())
}
