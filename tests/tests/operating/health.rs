//! What each health check reports, and what the probes answer.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::sync::Semaphore;
use valir::{
    Health,
    HealthStatus::{self, Degraded, Healthy, Unhealthy},
    Scope, Valir, job,
};
use valir_tests::{Network, PATIENCE, Proxy, Server, Store, eventually, on_both_backends};

use valir_tests::http::{get, host};

#[job(queue = "health")]
async fn wait_for_permit(gate: &Semaphore) {
    gate.acquire().await.unwrap().forget();
}

pub fn patient(valir: &Valir) -> Health {
    valir.health().timeout(PATIENCE)
}

pub async fn found(health: &Health, name: &str) -> (HealthStatus, String) {
    let check = health.check().await.get(name).unwrap().clone();
    (check.status, check.detail.unwrap_or_default())
}

async fn start(valir: &Valir, gate: &Arc<Semaphore>) -> valir::Worker {
    valir.worker().queues(["health"]).shared_state(gate.clone()).start().await.unwrap()
}

async fn a_queue_is_degraded_while_jobs_wait_that_nobody_can_run(store: &Store) {
    let (valir, gate) = (store.connect().await, Arc::new(Semaphore::new(9)));
    let (health, queue) = (patient(&valir), valir.queue("health"));
    assert_eq!(health.check().await.status, Healthy);

    valir.enqueue(WaitForPermit).delay(PATIENCE * 9).await.unwrap();
    let unserved = r#"the queue "health" has 1 waiting and no worker serves it"#;
    assert_eq!(found(&health, "queues").await, (Degraded, unserved.into()));
    assert!(health.tagged("ready").check().await.is_ok());
    assert_eq!(health.clone().ignore_queue("health").check().await.status, Healthy);
    queue.pause().await.unwrap();
    assert_eq!(health.check().await.status, Healthy);
    queue.resume().await.unwrap();

    let _worker = start(&valir, &gate).await;
    assert_eq!(health.check().await.status, Healthy);
    queue.enqueue_raw("from-the-next-deploy", "1").await.unwrap();
    eventually("the unknown name shows", async || {
        found(&health, "queues").await.1.contains("1 waiting for a worker that knows their name")
    })
    .await;
}

async fn a_subscription_is_degraded_from_its_last_worker_until_it_is_deleted(store: &Store) {
    let valir = store.connect().await;
    let (health, worker) =
        (patient(&valir), valir.worker().without_queues().start().await.unwrap());
    worker.subscribe("order.placed", "audit", |_| async {}).await.unwrap();
    assert_eq!(health.check().await.status, Healthy);

    worker.stop().await.unwrap();
    let unserved = r#"no worker serves the subscription "audit" of "order.placed""#;
    assert_eq!(found(&health, "subscriptions").await, (Degraded, unserved.into()));
    valir.unsubscribe("order.placed", "audit").await.unwrap();
    assert_eq!(health.check().await.status, Healthy);
}

async fn a_stopping_worker_is_live_and_not_ready(store: &Store) {
    let (valir, gate) = (store.connect().await, Arc::new(Semaphore::new(0)));
    let (health, worker) = (patient(&valir), start(&valir, &gate).await);
    let hold = |scope: Scope| async move {
        scope.get::<Semaphore>().await.unwrap().acquire().await.unwrap().forget();
    };
    worker.submit("hold", hold).await.unwrap();

    let watch = async {
        eventually("it is not ready", async || found(&health, "shutdown").await.0 == Unhealthy)
            .await;
        assert_eq!(health.tagged("live").check().await.status, Healthy);
        gate.add_permits(9);
    };
    tokio::join!(worker.stop(), watch).0.unwrap();
    assert_eq!(found(&health, "workers").await.0, Healthy);
}

async fn the_oldest_wait_is_that_of_the_first_job_that_is_due(store: &Store) {
    const GAP: Duration = Duration::from_millis(30);
    let valir = store.connect().await;
    let queue = valir.queue("health");
    let request = || queue.enqueue_raw("any", "1");
    request().delay(PATIENCE * 9).await.unwrap();
    assert_eq!(queue.oldest_wait().await.unwrap(), Duration::ZERO);

    let first = request().await.unwrap();
    eventually("it ages", async || queue.oldest_wait().await.unwrap() > GAP).await;
    let start = std::time::Instant::now();
    request().await.unwrap();
    request().priority(9).await.unwrap();
    assert!(queue.oldest_wait().await.unwrap() > GAP);

    valir.job(first.id).cancel().await.unwrap();
    let wait = queue.oldest_wait().await.unwrap();
    assert!(!wait.is_zero() && wait <= start.elapsed() + GAP / 10, "{wait:?}");
}

on_both_backends!(
    the_oldest_wait_is_that_of_the_first_job_that_is_due,
    a_queue_is_degraded_while_jobs_wait_that_nobody_can_run,
    a_subscription_is_degraded_from_its_last_worker_until_it_is_deleted,
    a_stopping_worker_is_live_and_not_ready,
);

#[tokio::test]
async fn without_redis_a_service_is_live_and_not_ready() {
    let mut server = Server::start();
    let valir = Valir::builder().retry_for(Duration::from_millis(200));
    let valir = valir.connect(server.url()).await.unwrap();
    let _worker = start(&valir, &Arc::new(Semaphore::new(0))).await;
    let (health, port) = (patient(&valir), server.port().to_string());
    let (plain, detailed) = (host(health.router()).await, host(health.detailed_router()).await);
    let status = async |path| get(plain, path, &[]).await.unwrap().0;
    eventually("it is ready", async || status("/ready").await == 200).await;

    server.kill();
    assert_eq!(status("/live").await, 200);
    let (code, body) = get(plain, "/ready", &[]).await.unwrap();
    assert_eq!(code, 503);
    assert!(body.contains(r#"{"name":"store","tags":["ready"],"status":"unhealthy"}"#), "{body}");
    assert!(!body.contains(&port) && get(detailed, "/ready", &[]).await.unwrap().1.contains(&port));
    assert!(health.clone().without("store").check().await.is_ok());

    server.restart();
    eventually("it is ready again", async || status("/ready").await == 200).await;
}

#[tokio::test]
async fn a_full_redis_is_degraded() {
    let server = Server::start();
    let health = patient(&Valir::connect(server.url()).await.unwrap());
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let (status, detail) = found(&health, "store").await;
    assert!(status == Degraded && detail.contains("out of memory"), "{status}: {detail}");
}

#[tokio::test]
async fn a_worker_that_has_failed_is_not_live_until_another_starts() {
    let server = Server::start();
    let (valir, gate) = (Valir::connect(server.url()).await.unwrap(), Arc::new(Semaphore::new(0)));
    let (live, worker) = (patient(&valir).tagged("live"), start(&valir, &gate).await);
    server.call::<()>(&["HSET", "valir:{default:0}:meta", "format", "2"]);
    worker.stopped().await.unwrap_err();
    let (status, detail) = found(&live, "workers").await;
    assert!(status == Unhealthy && detail.contains(worker.id()), "{status}: {detail}");

    server.call::<()>(&["HSET", "valir:{default:0}:meta", "format", "1"]);
    let _another = start(&valir, &gate).await;
    assert_eq!(live.check().await.status, Healthy);
}

#[test]
fn a_worker_whose_runtime_is_stuck_or_gone_is_not_live() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (own, theirs, valir) = (runtime(), runtime(), Valir::in_memory());
    let _worker = theirs.block_on(start(&valir, &Arc::new(Semaphore::new(0))));
    let live = valir.health().timeout(Duration::from_millis(50)).tagged("live");

    // Nothing drives a runtime of one thread between calls to `block_on`.
    assert_eq!(own.block_on(found(&live, "workers")), (Unhealthy, "no answer within 50ms".into()));
    assert_eq!(theirs.block_on(found(&patient(&valir), "workers")).0, Healthy);
    drop(theirs);
    assert!(own.block_on(found(&live, "workers")).1.contains("has failed"));
}

#[tokio::test(start_paused = true)]
async fn own_checks_are_chosen_by_tag_and_bounded_by_the_timeout() {
    let health = Valir::in_memory()
        .health()
        .with_check("mail", ["deps"], || async { Err("no route") })
        .with_check("search", ["deps"], pending::<Result<(), String>>)
        .with_check("disk", ["live"], || async { Ok::<(), String>(()) });

    let report = health.tagged("deps").check().await;
    let details: Vec<_> = report.checks.iter().map(|it| it.detail.as_deref().unwrap()).collect();
    assert_eq!(
        (report.status, &details[..]),
        (Unhealthy, &["no route", "no answer within 2s"][..])
    );
    let report = health.tagged("live").check().await;
    assert_eq!((report.status, report.checks.len()), (Healthy, 2));
    assert_eq!(health.tagged("misspelt").check().await.status, Unhealthy);
}

#[tokio::test]
async fn probes_alone_replace_a_connection_that_has_gone_silent() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let health = Valir::connect(proxy.url()).await.unwrap().health().tagged("ready");
    let is_well = async || health.check().await.status == valir::HealthStatus::Healthy;
    eventually("it is healthy", is_well).await;

    proxy.set(Network::Blackhole);
    assert!(!is_well().await);
    proxy.set(Network::Healthy);
    eventually("it is healthy again", is_well).await;
}
