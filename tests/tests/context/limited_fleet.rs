//! Five worker processes share two limits, and two of them are killed.

use std::{
    collections::HashMap,
    process::Command,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;
use valir::Valir;
use valir_tests::{Journal, Process, Server, eventually};

/// As `limited_worker` writes it and declares them.
type Entry = (String, u32, bool, SystemTime);
const CONCURRENCY: usize = 8;
const RATE: usize = 20;
const WINDOW: Duration = Duration::from_millis(500);
const KILLED: &str = "killed";

/// Each change in the number of runs of `narrow`.
fn concurrency(entries: &[Entry]) -> Vec<(SystemTime, usize)> {
    let mut running = HashMap::<_, usize>::new();
    let change = |(job, process, starts, time): &Entry| {
        let own = running.entry(*process).or_default();
        match job.as_str() {
            "narrow" if *starts => *own += 1,
            "narrow" => *own -= 1,
            KILLED => *own = 0,
            _ => return None,
        }
        Some((*time, running.values().sum()))
    };
    entries.iter().filter_map(change).collect()
}

#[tokio::test]
#[expect(clippy::cast_precision_loss, reason = "the counts are small")]
async fn five_workers_reach_their_limits_and_never_pass_them_though_two_are_killed() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let journal = Journal::<Entry>::open(folder.path().join("journal"));
    let valir = Valir::connect(server.url()).await.unwrap();
    let queue = valir.queue("default");
    for (name, jobs) in [("narrow", 800), ("paced", 400)] {
        valir.enqueue_batch((0..jobs).map(|_| queue.enqueue_raw(name, "{}"))).await.unwrap();
    }
    let start = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_limited_worker"));
        Process::start(command.env("VALIR_URL", server.url()).current_dir(&folder))
    };
    let mut workers: Vec<_> = (0..5).map(start).collect();

    for entries in [400, 800] {
        eventually("the work is under way", async || journal.read().len() > entries).await;
        // Whoever started a run last is likely to hold permits.
        let is_alive = |id: &u32| workers.iter().any(|worker| worker.id() == *id);
        let starters = journal.read().into_iter().filter(|entry| entry.2).map(|entry| entry.1);
        let victim = starters.rev().find(is_alive).unwrap();
        workers.retain(|worker| worker.id() != victim);
        journal.write(&(KILLED.into(), victim, false, SystemTime::now()));
    }
    let is_done = async || queue.stats().await.unwrap() == valir::QueueStats::default();
    eventually("every job has run", is_done).await;

    let entries = journal.read();
    let changes = concurrency(&entries);
    assert_eq!(changes.iter().map(|(_, running)| *running).max(), Some(CONCURRENCY));
    let mut starts: Vec<_> =
        entries.iter().filter(|it| it.0 == "paced" && it.2).map(|it| it.3).collect();
    starts.sort();
    let between =
        |first: SystemTime, last: SystemTime| last.duration_since(first).unwrap_or_default();
    let mut spans: Vec<_> = starts.windows(RATE + 1).map(|it| between(it[0], it[RATE])).collect();
    spans.sort();
    // A run notes its start a moment after the worker does, and a loaded machine stretches that.
    // One permit too many would show as starts with nothing between them.
    assert!(spans[0] >= WINDOW / 2, "{} starts within {:?}", RATE + 1, spans[0]);

    assert!(spans[spans.len() / 2] >= WINDOW, "the window is too short");

    // How fully the limits are used depends on the machine, so it is shown and not asserted.
    let before_the_kills = &changes[..changes.len() / 6];
    for (when, changes) in [("before the kills", before_the_kills), ("in all", &changes)] {
        let busy =
            changes.windows(2).map(|it| between(it[0].0, it[1].0).as_secs_f64() * it[0].1 as f64);
        let whole = between(changes[0].0, changes[changes.len() - 1].0).as_secs_f64();
        println!(
            "concurrency {when}: {:.1}%",
            100.0 * busy.sum::<f64>() / whole / CONCURRENCY as f64
        );
    }
    let mean = spans.iter().sum::<Duration>().div_f64(spans.len() as f64);
    let share = |span: Duration| 100.0 * WINDOW.div_duration_f64(span);
    let (most, median) = (share(spans[0]), share(spans[spans.len() / 2]));
    println!("rate: at most {most:.1}%, median {median:.1}%, in all {:.1}%", share(mean));
}
