//! Workers in processes of their own, which restart, die, and run different versions of the code.

use std::process::Command;

use tempfile::TempDir;
use valir::{JobContext, Timing, Valir, job};
use valir_tests::{Journal, Process, Server, Signal, eventually};

use crate::clock::{Clock, HOUR, Runs};

/// The crew's version of it recurs.
#[job(queue = "clock")]
async fn beat(runs: &Runs, job: &JobContext) {
    runs.note("beat", job).await;
}

/// The crew's version of it recurs every two hours.
#[job(queue = "versions", every = "1h")]
async fn chime() {}

struct Fleet {
    clock: Clock,
    journal: Journal<(String, u64)>,
    folder: TempDir,
    server: Server,
}

impl Fleet {
    async fn new() -> Self {
        let (server, folder) = (Server::start(), TempDir::new().unwrap());
        let builder = Valir::builder().lease(std::time::Duration::from_secs(3));
        let clock =
            Clock { valir: builder.connect(server.url()).await.unwrap(), runs: Runs::default() };
        Self { clock, journal: Journal::open(folder.path().join("journal")), folder, server }
    }

    fn start(&self, queue: &str) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crew"));
        Process::start(
            command.arg(queue).env("VALIR_URL", self.server.url()).current_dir(&self.folder),
        )
    }

    /// Their times in milliseconds, in the order in which they ran.
    fn ticks(&self, job: &str) -> Vec<u64> {
        self.journal.read().into_iter().filter(|(name, _)| name == job).map(|(_, at)| at).collect()
    }

    async fn fires(&self, job: &str, more: usize) {
        let count = self.ticks(job).len() + more;
        eventually("ticks fire", async || self.ticks(job).len() >= count).await;
    }

    async fn has_schedules(&self, count: usize) {
        let all = async || self.clock.valir.schedules(None).await.unwrap();
        eventually(&format!("there are {count} schedules"), async || all().await.len() == count)
            .await;
    }
}

async fn stop(mut workers: impl AsMut<[Process]>) {
    workers.as_mut().iter_mut().for_each(|worker| worker.signal(Signal::SIGTERM));
    for worker in workers.as_mut() {
        worker.exited().await;
    }
}

async fn after_tick(millis: u64) {
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    eventually("a tick has passed", async || now() > u128::from(millis) + 1200).await;
}

#[tokio::test]
async fn five_workers_that_all_restart_across_a_tick_run_each_tick_once() {
    let fleet = Fleet::new().await;
    for _ in 0..2 {
        let workers = ["clock"; 5].map(|queue| fleet.start(queue));
        fleet.fires("each_second", 3).await;
        stop(workers).await;
        after_tick(fleet.ticks("each_second").pop().unwrap()).await;
    }
    let (seconds, beats) = (fleet.ticks("each_second"), fleet.ticks("beat"));
    assert!(seconds.windows(2).all(|pair| pair[1] == pair[0] + 1000), "{seconds:?}");
    assert!(beats.is_sorted_by(|a, b| a < b && (b - a) % 50 == 0), "{beats:?}");
}

#[tokio::test]
async fn killing_every_worker_loses_no_tick() {
    let fleet = Fleet::new().await;
    for _ in 0..3 {
        let _killed_when_dropped = ["clock"; 2].map(|queue| fleet.start(queue));
        fleet.fires("beat", 3).await;
        fleet.fires("each_second", 2).await;
    }
    // As for any job, a kill can repeat the run that it cut short.
    let mut seconds = fleet.ticks("each_second");
    seconds.dedup();
    assert!(seconds.windows(2).all(|pair| pair[1] == pair[0] + 1000), "{seconds:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_schedule_removed_from_the_code_stops_once_no_live_worker_declares_it() {
    let fleet = Fleet::new().await;
    let mut old = fleet.start("clock");
    fleet.fires("beat", 1).await;

    // While the old version lives, the new one takes its share of the ticks.
    fleet.clock.serve("clock").await;
    eventually("a tick runs here", async || !fleet.clock.runs.all().is_empty()).await;
    old.kill();
    fleet.has_schedules(0).await;
    let queue = fleet.clock.valir.queue("clock");
    let is_idle =
        async || queue.stats().await.is_ok_and(|it| it.scheduled + it.held + it.running == 0);
    eventually("no tick is left", is_idle).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_service_that_was_only_away_makes_up_for_what_it_missed() {
    let fleet = Fleet::new().await;
    fleet.clock.start().await;
    for _ in 0..2 {
        let service = fleet.start("clock");
        fleet.fires("each_second", 2).await;
        stop([service]).await;
        fleet.has_schedules(0).await;
        after_tick(fleet.ticks("each_second").pop().unwrap()).await;
    }
    let seconds = fleet.ticks("each_second");
    assert!(seconds.windows(2).all(|pair| pair[1] == pair[0] + 1000), "{seconds:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_latest_worker_to_start_decides_the_timing_for_as_long_as_it_lives() {
    let fleet = Fleet::new().await;
    let is_every = async |hours: u32| {
        let timings =
            fleet.clock.valir.schedules(None).await.unwrap().into_iter().map(|it| it.timing);
        timings.eq([Timing::Every(hours * HOUR)])
    };
    fleet.clock.serve("versions").await;
    assert!(is_every(1).await);
    let newer = fleet.start("versions");
    eventually("the newer timing stands", async || is_every(2).await).await;
    // Time for the older worker to hear of it, and to put its own back if it is going to.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    assert!(is_every(2).await);
    stop([newer]).await;
    eventually("the older timing is back", async || is_every(1).await).await;
    fleet.clock.caught_up().await;
    assert_eq!(fleet.clock.valir.queue("versions").len().await.unwrap(), 1);
}
