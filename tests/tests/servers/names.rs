//! Names that mean something to a Cluster's hashing work there, and collide with nothing.

use valir::{Valir, job};
use valir_tests::{PATIENCE, Setup, Topology};

use crate::scene::{Runs, patient};

const NAMES: [&str; 10] = ["a{b}c", "{}", "a:b", "é", "b", "}", "{", "a", "a%3Ab", "default:0"];

#[job(unique(key = key))]
async fn keyed(key: String, n: u64, runs: &Runs) {
    assert!(!key.is_empty());
    runs.add(n);
}

/// Leaves a mark under each name, and checks that it met no other's.
async fn mark_each(valir: &Valir) {
    let mut guards = Vec::new();
    for (n, name) in (0..).zip(NAMES) {
        let queue = valir.queue(name);
        let raw = queue.enqueue_raw(name, name).idempotency_key(name).await.unwrap();
        let keyed = valir.enqueue(Keyed { key: name.into(), n }).await.unwrap();
        assert!(!raw.is_duplicate && !keyed.is_duplicate, "{name}");
        assert_eq!(queue.len().await.unwrap(), 1, "{name}");

        guards.push(valir.lock(name).try_acquire().await.unwrap().expect(name));
        let cache = valir.cache::<u64>(name).open().await.unwrap();
        for key in NAMES {
            assert!(valir.rate_limiter(name, 1, PATIENCE).check(key).await.unwrap().allowed);
            assert!(cache.insert_if_absent(key, n).await.unwrap(), "{name} {key}");
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn awkward_namespaces_queues_locks_and_keys_work_on_a_cluster_and_stay_apart() {
    let server = Setup::new(Topology::Cluster).start();
    let mut all = Vec::new();
    for namespace in NAMES {
        all.push(patient().namespace(namespace).connect(server.url()).await.unwrap());
        mark_each(&all[all.len() - 1]).await;
    }
    for valir in &all {
        let runs = Runs::default();
        let worker = runs.worker(valir).await;
        runs.reach(10).await;
        worker.stop().await.unwrap();
        assert!(runs.sorted().into_iter().eq(0..10));
        for name in NAMES {
            let claim = valir.queue(name).claim("test", PATIENCE).await.unwrap().unwrap();
            assert_eq!(claim.envelope().payload, name.as_bytes());
            claim.complete().await.unwrap();
        }
    }
    for name in NAMES {
        let cache = all[0].cache::<u64>(name).open().await.unwrap();
        assert_eq!(cache.remove_prefix("").await.unwrap(), 10, "{name}");
    }
}
