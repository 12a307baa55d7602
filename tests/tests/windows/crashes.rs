//! Three producers and three workers, each a process, and one of each is killed.

use std::{collections::BTreeMap, fs::File, process::Command};

use tempfile::TempDir;
use valir::Valir;
use valir_tests::{Journal, Process, Server, eventually};

use self::entry::{Entry, Key, Step};

#[path = "node/entry.rs"]
mod entry;

/// What happened under each key, in order.
fn by_key(entries: Vec<Entry>) -> BTreeMap<Key, Vec<Entry>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        keys.entry(entry.key).or_default().push(entry);
    }
    keys
}

fn check(key: Key, entries: &[Entry]) {
    let calls = |step| {
        let of_step = entries.iter().filter(|entry| entry.step == step);
        of_step.flat_map(|entry| entry.calls.clone()).collect::<Vec<_>>()
    };
    let (made, ran) = (calls(Step::Called), calls(Step::Finished));
    if key == Key::Collected {
        assert!(made.iter().all(|call| ran.contains(call)), "`collect` lost an element");
    } else {
        // The killed producer may have made one more call than it could report.
        assert!(ran.last() >= made.last(), "the last call of {key:?} did not run last");
        assert!(ran.is_sorted(), "the calls of {key:?} ran out of order");
    }

    let of_survivors = entries.iter().filter(|it| it.step != Step::Called && it.by != "doomed");
    for (entry, step) in of_survivors.zip([Step::Started, Step::Finished].iter().cycle()) {
        assert_eq!(entry.step, *step, "runs of {key:?} overlap");
    }
}

#[tokio::test]
async fn every_keys_last_call_runs_though_a_producer_and_a_worker_are_killed() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let journal = Journal::<Entry>::open(folder.path().join(entry::JOURNAL));
    let start = |name: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_window-node"));
        Process::start(command.arg(name).env("VALIR_URL", server.url()).current_dir(&folder))
    };
    let mut workers = ["doomed", "second", "third"].map(start);
    let mut producers = ["0", "1", "2"].map(start);

    workers[0].says("stuck").await;
    workers[0].kill();
    for producer in &producers {
        producer.says("under way").await;
    }
    producers[0].kill();
    let before = journal.bytes();
    eventually("the others go on", async || journal.bytes() > before + 20_000).await;
    File::create(folder.path().join(entry::STOP)).unwrap();
    for producer in &mut producers[1..] {
        assert!(producer.exited().await.success());
    }

    let queue = Valir::connect(server.url()).await.unwrap().queue("default");
    let is_empty = async || queue.stats().await.unwrap() == valir::QueueStats::default();
    eventually("every call has run", is_empty).await;
    let keys = by_key(journal.read());
    assert_eq!(keys.len(), 2 * 3 * usize::from(entry::KEYS_EACH) + 1);
    for (key, entries) in keys {
        check(key, &entries);
    }
}
