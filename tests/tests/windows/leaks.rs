//! A key's state disappears once it is idle.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use valir::{JobContext, JobResult, Valir, debounce, job};
use valir_tests::{Server, eventually};

use crate::bench::{Form, ms};

const KEYS: u32 = 100_000;
const ROUND: u32 = 5_000;

/// A few keys of each form fail once.
#[job(queue = "leaks", backoff = "1ms")]
#[debounce("1h", key = key, collect = cargo)]
async fn carry(key: u32, cargo: Vec<String>, carried: &AtomicU32, job: &JobContext) -> JobResult {
    if key % 100 < 4 && job.attempt() == 1 {
        return Err("the first attempt".into());
    }
    carried.fetch_add(cargo.len().try_into()?, Ordering::Relaxed);
    Ok(())
}

/// Calls each key, and every fifth again, in all four forms. Returns the number of calls.
async fn call(valir: &Valir, keys: Range<u32>) -> u32 {
    let request = |key| {
        let cargo = vec!["x".repeat(if key % 1000 < 4 { 100_000 } else { 1 })];
        Form::ALL[key as usize % 4].on(valir.enqueue(Carry { key, cargo }), ms(50), key)
    };
    let calls = keys.flat_map(|key| std::iter::repeat_n(key, if key % 5 == 0 { 2 } else { 1 }));
    valir.enqueue_batch(calls.map(request)).await.unwrap().len().try_into().unwrap()
}

/// The keys that never expire, and the bytes in use, once only a few receipts are left to expire.
async fn footprint(server: &Server) -> (u64, u64) {
    eventually("the windows have passed", async || server.call::<u64>(&["DBSIZE"]) < 100).await;
    let info: redis::InfoDict = server.call(&["INFO"]);
    let counts: String = info.get("db0").unwrap();
    let mut counts = counts.split(['=', ',']).filter_map(|part| part.parse::<u64>().ok());
    (counts.next().unwrap() - counts.next().unwrap(), info.get("used_memory").unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn once_100_000_keys_are_idle_redis_is_back_at_its_baseline() {
    let server = Server::without_statistics();
    let valir = Valir::connect(server.url()).await.unwrap();
    let carried = Arc::new(AtomicU32::new(0));
    let run = async |keys: Range<u32>| {
        let worker = valir.worker().queues(["leaks"]).shared_state(carried.clone());
        let worker = worker.start().await.unwrap();
        for first in keys.step_by(ROUND as usize) {
            let calls = call(&valir, first..first + ROUND).await;
            eventually("every call has run", async || carried.load(Ordering::Relaxed) >= calls)
                .await;
            assert_eq!(carried.swap(0, Ordering::Relaxed), calls);
        }
        worker.stop().await.unwrap();
    };

    // The first round loads the scripts.
    run(0..ROUND).await;
    let (keys, bytes) = footprint(&server).await;
    run(ROUND..ROUND + KEYS).await;

    // The queue's wake-up marker comes and goes.
    assert!(keys <= 3 && footprint(&server).await.0 <= keys + 1);
    let is_back = async || footprint(&server).await.1 < bytes + (256 << 10);
    eventually("the memory is back", is_back).await;
}
