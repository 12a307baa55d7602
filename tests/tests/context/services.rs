//! Two programs on one Redis, which link different handlers and different contexts.
//! The second is `src/bin/other_service.rs`.

use std::{process::Command, time::Duration};

use valir::{JobContext, JobResult, JobStatus, Valir, context, job};
use valir_tests::{PATIENCE, Process, Server, Signal, Store, soon};

use crate::stage::{Log, Stage};

const QUEUE: &str = "services";
/// For the tests that wait until the other service is known to be dead.
const SHORT_LEASE: Duration = Duration::from_secs(1);

/// The other service has a newer `Account`, under a new name and with one more field.
#[context(isolate, alias = "Customer")]
struct Account {
    id: u32,
}

/// Only the other service has a handler.
#[job(queue = "other", output = String)]
struct Describe;

#[job(queue = "services")]
async fn relay(account: &Account, valir: &Valir, log: &Log) -> JobResult {
    let handle = valir.enqueue(Describe).idempotency_key("same").track().await?;
    log.note(format!("{}: {}", account.id, handle.result().await?));
    Ok(())
}

/// The other service links `charge`, and not `reserve`.
#[job(queue = "services")]
struct Checkout;

#[job(handles = Checkout)]
async fn reserve(log: &Log) {
    log.note("reserve");
}

/// The other service links `pack` and `label`.
#[job(queue = "services", output = String)]
struct Ship;

#[job(handles = Ship)]
async fn pack() -> JobResult<String> {
    Ok("packed".into())
}

/// In the other service, this saves its progress and then hangs.
#[job(queue = "exports")]
async fn resume(job: &JobContext) -> JobResult<(Option<u32>, u32)> {
    Ok((job.progress()?, job.attempt()))
}

struct Pair {
    stage: Stage,
    other: Process,
    _store: Store,
}

async fn other_service(server: &Server, queue: &str, lease: Duration) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_other_service"));
    let other = Process::start(command.args([&server.url(), queue, &lease.as_secs().to_string()]));
    other.says("started").await;
    other
}

impl Pair {
    /// The other service serves `queue`. This one has no worker yet.
    async fn start(queue: &str, lease: Duration) -> Self {
        let server = Server::start();
        let other = other_service(&server, queue, lease).await;
        let store = Store::Redis(server);
        let stage = Stage::with(&store, QUEUE, Valir::builder().lease(lease)).await;
        Self { stage, other, _store: store }
    }
}

#[tokio::test]
async fn contexts_and_fields_that_a_service_does_not_know_pass_through_it_and_isolate_keys() {
    let pair = Pair::start("other", PATIENCE).await;
    pair.stage.start().await;
    for region in ["eu", "us"] {
        let payload = format!(r#"{{"region":"{region}"}}"#);
        pair.stage.valir.queue("other").enqueue_raw("begin", payload).await.unwrap();
        soon(pair.stage.log.seen(&format!("7: gold in {region}"))).await;
    }
    assert_eq!(pair.stage.log.lines().len(), 2);
}

#[tokio::test]
async fn a_job_waits_while_each_service_lacks_a_step_of_the_other() {
    let mut pair = Pair::start(QUEUE, PATIENCE).await;
    let stage = &pair.stage;
    stage.start().await;
    let id = stage.valir.enqueue(Checkout).await.unwrap().id;
    stage.reaches(id, JobStatus::Unhandled).await;
    assert_eq!(stage.valir.job(id).details().await.unwrap().unwrap().envelope.attempts, 0);
    assert!(stage.log.lines().is_empty());

    // A step that no live worker links has been removed from the program.
    pair.other.signal(Signal::SIGTERM);
    assert!(pair.other.exited().await.success());
    assert_eq!(stage.finished().await, ["reserve"]);
}

async fn only_the_whole_chain_runs_on(queue: &str) {
    let pair = Pair::start(queue, PATIENCE).await;
    let stage = &pair.stage;
    stage.worker().queues([queue]).start().await.unwrap();
    for _ in 0..20 {
        let batch = stage.valir.enqueue_batch((0..20).map(|_| Ship)).queue(queue);
        for handle in batch.track().await.unwrap() {
            assert_eq!(soon(handle.result()).await.unwrap(), "labelled");
        }
    }
}

#[tokio::test]
async fn a_service_that_lacks_a_step_leaves_the_job_to_one_that_has_them_all() {
    only_the_whole_chain_runs_on(QUEUE).await;
}

#[tokio::test]
async fn no_step_is_skipped_on_a_queue_that_the_job_type_does_not_name() {
    only_the_whole_chain_runs_on("urgent").await;
}

#[tokio::test]
async fn a_step_that_comes_later_is_not_skipped_in_any_partition() {
    let store = Store::Redis(Server::start());
    let Store::Redis(server) = &store else { unreachable!() };
    let stage = Stage::with(&store, QUEUE, Valir::builder().partitions(3)).await;
    stage.start().await;
    let ships = async |result| {
        for _ in 0..3 {
            let batch = stage.valir.enqueue_batch((0..256).map(|_| Ship));
            for handle in batch.track().await.unwrap() {
                assert_eq!(soon(handle.result()).await.unwrap(), result);
            }
        }
    };
    ships("packed").await;
    let _other = other_service(server, QUEUE, PATIENCE).await;
    ships("labelled").await;
}

#[tokio::test]
async fn the_steps_of_a_killed_service_are_no_longer_waited_for() {
    let mut pair = Pair::start(QUEUE, SHORT_LEASE).await;
    pair.stage.start().await;
    pair.other.kill();
    let handle = pair.stage.valir.enqueue(Ship).track().await.unwrap();
    assert_eq!(soon(handle.result()).await.unwrap(), "packed");
}

#[tokio::test]
async fn progress_survives_a_crash_that_uses_no_attempt() {
    let mut pair = Pair::start("exports", SHORT_LEASE).await;
    let handle = pair.stage.valir.enqueue(Resume).track().await.unwrap();
    pair.other.says("saved").await;
    pair.other.kill();
    pair.stage.worker().queues(["exports"]).start().await.unwrap();
    assert_eq!(soon(handle.result()).await.unwrap(), (Some(40), 1));
}
