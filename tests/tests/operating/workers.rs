//! Any process can list the live workers.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;
use valir::{JobContext, Valir, job};
use valir_tests::{Network, Proxy, Server, Store, eventually, on_both_backends};

/// Says its fencing token, and runs until its worker stops.
#[job(queue = "workers")]
async fn occupy(job: &JobContext, token: &watch::Sender<u64>) {
    token.send_replace(job.fencing_token());
    job.cancelled().await;
}

fn brisk() -> valir::Builder {
    Valir::builder().lease(Duration::from_secs(6))
}

async fn ids(valir: &Valir) -> Vec<String> {
    valir.workers().await.unwrap().into_iter().map(|worker| worker.id).collect()
}

async fn a_worker_is_listed_from_its_start_to_its_stop_with_what_it_serves(store: &Store) {
    let (valir, token) = (store.connect_with(brisk()).await, Arc::new(watch::Sender::new(0_u64)));
    let a = valir.worker().name("a").queues(["workers"]).concurrency(7);
    let a = a.shared_state(token.clone()).start().await.unwrap();
    let b = valir.worker().name("b").without_queues().start().await.unwrap();
    b.subscribe("rang", "audit", |_| async {}).await.unwrap();

    let [first, second] = &valir.workers().await.unwrap()[..] else { panic!() };
    assert_eq!((&*first.id, first.pid, first.concurrency), (a.id(), std::process::id(), 7));
    assert_eq!([&first.queues, &second.queues], [&["workers"], &["audit@rang"]]);

    valir.enqueue(Occupy).await.unwrap();
    eventually("its job is listed", async || {
        let worker = valir.workers().await.unwrap().remove(0);
        worker.running == 1 && worker.leases == [*token.borrow()]
    })
    .await;
    a.stop().await.unwrap();
    assert_eq!(ids(&valir).await, [b.id()]);
    b.stop().await.unwrap();
    assert!(ids(&valir).await.is_empty());
}

on_both_backends!(a_worker_is_listed_from_its_start_to_its_stop_with_what_it_serves);

#[tokio::test]
async fn a_silent_worker_drops_off_the_list_and_comes_back() {
    let server = Server::start();
    let (proxy, valir) = (Proxy::to(&server), Valir::connect(server.url()).await.unwrap());
    let behind = brisk().connect(proxy.url()).await.unwrap();
    let worker = behind.worker().without_queues().start().await.unwrap();
    assert_eq!(ids(&valir).await, [worker.id()]);

    proxy.set(Network::Refusing);
    eventually("it is gone", async || ids(&valir).await.is_empty()).await;
    valir.worker().without_queues().start().await.unwrap().stop().await.unwrap();
    let left: Vec<String> = server.call(&["KEYS", "*:workers"]);
    assert!(left.is_empty(), "the next worker forgets it");

    proxy.set(Network::Healthy);
    eventually("it is back", async || ids(&valir).await == [worker.id()]).await;
}
