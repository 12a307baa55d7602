//! Five worker processes share two limits, and two of them are killed.
//!
//! The limits are so small that one lost permit keeps their use below 95%. The test waits for a
//! stretch of full use, so a stall of the machine only delays it.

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
const CONCURRENCY: u32 = 8;
const RATE: usize = 10;
const WINDOW: Duration = Duration::from_secs(2);
const KILLED: &str = "killed";

/// Three runs of `narrow` in a row.
const STRETCH: Duration = Duration::from_secs(3);
const FULL_USE: f64 = 0.95;

/// The journal, in the order of time.
struct Runs(Vec<Entry>);

impl Runs {
    fn read(journal: &Journal<Entry>) -> Self {
        let mut entries = journal.read();
        entries.sort_by_key(|entry| entry.3);
        Self(entries)
    }

    fn starts(&self, job: &str) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.0 == job && entry.2)
    }

    /// Each change in the number of runs of `narrow`.
    fn concurrency(&self) -> Vec<(SystemTime, u32)> {
        let mut running = HashMap::<_, u32>::new();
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
        self.0.iter().filter_map(change).collect()
    }

    /// The time from each start of `paced` to the one that needs its permit.
    fn spans(&self, since: SystemTime) -> Vec<Duration> {
        let starts: Vec<_> =
            self.starts("paced").map(|it| it.3).filter(|it| *it >= since).collect();
        starts.windows(RATE + 1).map(|it| between(it[0], it[RATE])).collect()
    }

    /// The mean share of the permits that were in use during the last [`STRETCH`].
    fn use_of_concurrency(&self, since: SystemTime) -> Option<f64> {
        let changes = self.concurrency();
        let from = Some(changes.last()?.0 - STRETCH).filter(|from| *from >= since)?;
        let busy = changes.windows(2).map(|it| between(it[0].0.max(from), it[1].0) * it[0].1);
        Some(busy.sum::<Duration>().div_duration_f64(STRETCH * CONCURRENCY))
    }

    /// The share of the rate that was reached during the last two windows.
    fn use_of_rate(&self, since: SystemTime) -> Option<f64> {
        let spans = *self.spans(since).last_chunk::<{ 2 * RATE }>()?;
        let shortest: Duration = spans.iter().map(|_| WINDOW).sum();
        Some(shortest.div_duration_f64(spans.iter().sum()))
    }
}

fn between(first: SystemTime, last: SystemTime) -> Duration {
    last.duration_since(first).unwrap_or_default()
}

async fn both_limits_are_reached(journal: &Journal<Entry>, when: &str) {
    type Measure = fn(&Runs, SystemTime) -> Option<f64>;
    let since = SystemTime::now();
    for (limit, measure) in
        [("concurrency", Runs::use_of_concurrency as Measure), ("rate", Runs::use_of_rate)]
    {
        let (mut read, mut share) = (0, 0.0);
        let is_reached = async || {
            if std::mem::replace(&mut read, journal.bytes()) < read {
                share = measure(&Runs::read(journal), since).unwrap_or_default();
            }
            share >= FULL_USE
        };
        eventually(&format!("the {limit} is reached {when}"), is_reached).await;
        println!("{limit} {when}: {:.1}%", 100.0 * share);
    }
}

#[tokio::test]
async fn five_workers_reach_their_limits_and_never_pass_them_though_two_are_killed() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let journal = Journal::<Entry>::open(folder.path().join("journal"));
    let valir = Valir::connect(server.url()).await.unwrap();
    let queue = valir.queue("default");
    // More than can run before the test gives up.
    for (name, jobs) in [("narrow", 1000), ("paced", 650)] {
        valir.enqueue_batch((0..jobs).map(|_| queue.enqueue_raw(name, "{}"))).await.unwrap();
    }
    let start = |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_limited_worker"));
        Process::start(command.env("VALIR_URL", server.url()).current_dir(&folder))
    };
    let mut workers: Vec<_> = (0..5).map(start).collect();
    both_limits_are_reached(&journal, "before the kills").await;

    for job in ["paced", "narrow"] {
        // Whoever started a run last is likely to hold permits.
        let is_alive = |id: &u32| workers.iter().any(|worker| worker.id() == *id);
        let last = Runs::read(&journal).starts(job).map(|entry| entry.1).rfind(is_alive);
        let victim = last.unwrap_or(workers[0].id());
        workers.retain(|worker| worker.id() != victim);
        journal.write(&(KILLED.into(), victim, false, SystemTime::now()));
    }
    both_limits_are_reached(&journal, "after the kills").await;

    let runs = Runs::read(&journal);
    assert_eq!(runs.concurrency().iter().map(|(_, running)| *running).max(), Some(CONCURRENCY));
    let mut spans = runs.spans(SystemTime::UNIX_EPOCH);
    spans.sort();
    // A run notes its start a moment after the worker does, and a loaded machine stretches that.
    assert!(spans[0] >= WINDOW * 9 / 10, "{} starts within {:?}", RATE + 1, spans[0]);
    assert!(spans[spans.len() / 2] >= WINDOW, "the window is too short");
}
