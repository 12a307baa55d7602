//! Each feature that has its own way of talking to Redis, on each way of reaching Redis.

use std::time::Duration;

use valir::{Valir, event, event_handler};
use valir_tests::{PATIENCE, Server, Setup, Topology, eventually, soon};

use crate::scene::{Carry, Note, Runs, patient};

#[event]
pub struct Rang {
    pub n: u64,
}

#[event_handler(broadcast)]
async fn hear(rang: Rang, runs: &Runs) {
    runs.add(rang.n);
}

/// A worker that serves every queue and hears broadcasts.
pub async fn listener(valir: &Valir, runs: &Runs) -> valir::Worker {
    valir.worker().state(runs.clone()).start().await.unwrap()
}

async fn everything_works(server: Server) {
    let connect = async || patient().connect(server.url()).await.unwrap();
    let (one, other, runs) = (connect().await, connect().await, Runs::default());
    let worker = listener(&other, &runs).await;

    let handle = one.enqueue(Note { n: 0 }).delay(Duration::from_millis(5)).track().await.unwrap();
    assert_eq!(soon(handle.result()).await.unwrap(), 0);
    one.enqueue(Carry::large(1)).await.unwrap();
    one.publish(Rang { n: 2 }).await.unwrap();
    runs.reach(3).await;
    assert_eq!(runs.sorted(), [0, 1, 2]);
    worker.stop().await.unwrap();

    let names = (0..20).map(|n| format!("name {n}")).collect::<Vec<_>>();
    let guards = one.lock_all(names.clone()).acquire().await.unwrap();
    let limiters = [&one, &other].map(|valir| valir.rate_limiter("api", 1, PATIENCE));
    for name in &names {
        assert!(other.lock(name).try_acquire().await.unwrap().is_none());
        assert!(limiters[0].check(name).await.unwrap().allowed);
        assert!(!limiters[1].check(name).await.unwrap().allowed);
    }
    guards.release().await.unwrap();
    drop(soon(other.lock_all(names).acquire()).await.unwrap());

    let writer = one.cache::<u64>("numbers").open().await.unwrap();
    let reader = other.cache::<u64>("numbers").open().await.unwrap();
    writer.set_many((0..300).map(|n| (format!("{}:{n}", n % 2), n))).await.unwrap();
    assert_eq!(reader.get("0:2").await.unwrap(), Some(2));
    assert_eq!(writer.remove_prefix("0:").await.unwrap(), 150);
    eventually("the copy is dropped", async || reader.get("0:2").await.unwrap().is_none()).await;
    assert_eq!(server.call::<Vec<String>>(&["KEYS", "*:entry:*"]).len(), 150);
}

macro_rules! everything_works {
    ($($name:ident: $setup:expr,)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $name() {
            everything_works($setup.start()).await;
        }
    )*};
}

everything_works! {
    everything_works_on_a_unix_socket: Setup::new(Topology::Single).unix(),
    everything_works_with_tls_and_the_manuals_acl: Setup::new(Topology::Single).tls().acl(),
    everything_works_behind_sentinel_with_both: Setup::new(Topology::Sentinel).tls().acl(),
    everything_works_on_a_cluster_with_both: Setup::new(Topology::Cluster).tls().acl(),
    everything_works_on_a_cluster_without_functions:
        Setup::new(Topology::Cluster).with(&["--rename-command", "FCALL", ""]),
    everything_works_on_a_cluster_whose_nodes_name_no_host:
        Setup::new(Topology::Cluster).with(&["--cluster-preferred-endpoint-type", "unknown-endpoint"]),
}
