//! A producer, if its name is a number, or else a worker.

mod entry;

use std::{
    path::Path,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use tokio::time::sleep;
use valir::{Error, Valir, debounce, throttle};
use valir_tests::Journal;

use crate::entry::{Entry, JOURNAL, KEYS_EACH, Key, STOP, Step};

struct Node {
    name: String,
    journal: Journal<Entry>,
    runs: AtomicU32,
}

impl Node {
    fn report(&self, step: Step, key: Key, calls: &[u64]) {
        self.journal.write(&Entry { by: self.name.clone(), step, key, calls: calls.into() });
    }

    async fn run(&self, key: Key, calls: &[u64]) {
        self.report(Step::Started, key, calls);
        // So that the kill is sure to cut runs short.
        if self.name == "doomed" && self.runs.fetch_add(1, Ordering::Relaxed) >= 10 {
            println!("stuck");
            std::future::pending::<()>().await;
        }
        sleep(Duration::from_millis(15)).await;
        self.report(Step::Finished, key, calls);
    }

    async fn produce(&self, valir: &Valir, producer: u8) -> Result<(), Error> {
        for round in (0..u64::MAX).take_while(|_| !Path::new(STOP).exists()) {
            let call = round * 3 + u64::from(producer);
            for key in producer * KEYS_EACH..(producer + 1) * KEYS_EACH {
                valir.enqueue(Debounced { key, call }).await?;
                self.report(Step::Called, Key::Debounced(key), &[call]);
                valir.enqueue(Throttled { key, call }).await?;
                self.report(Step::Called, Key::Throttled(key), &[call]);
            }
            valir.enqueue(Collected { calls: vec![call] }).await?;
            self.report(Step::Called, Key::Collected, &[call]);
            if round == 10 {
                println!("under way");
            }
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

#[debounce("20ms", key = key, max_wait = "60ms")]
async fn debounced(key: u8, call: u64, node: &Node) {
    node.run(Key::Debounced(key), &[call]).await;
}

#[throttle("30ms", key = key, leading)]
async fn throttled(key: u8, call: u64, node: &Node) {
    node.run(Key::Throttled(key), &[call]).await;
}

#[throttle("10ms", key = (), collect = calls)]
async fn collected(calls: Vec<u64>, node: &Node) {
    node.run(Key::Collected, &calls).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    let name = std::env::args().nth(1).expect("the argument is a name");
    let builder = Valir::builder().lease(Duration::from_secs(3));
    let valir = builder.connect(std::env::var("VALIR_URL")?).await?;
    let node = Node { name, journal: Journal::open(JOURNAL.into()), runs: AtomicU32::new(0) };
    match node.name.parse() {
        Ok(producer) => node.produce(&valir, producer).await?,
        Err(_) => valir.worker().state(node).run().await?,
    }
    Ok(())
}
