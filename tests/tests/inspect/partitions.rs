//! A namespace in several partitions, seen by a client that was not told of them.

use std::collections::BTreeSet;

use valir::{
    Valir,
    inspect::{Action, Filter, Span, State},
    job,
};
use valir_tests::{Server, eventually};

use crate::scene::{ids, of, sorted};

#[job(queue = "spread", max_attempts = 1)]
async fn doomed(n: u32) -> Result<(), String> {
    Err(format!("no order {n}"))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn lists_counts_causes_and_bulk_actions_cover_every_partition() {
    let server = Server::start();
    let producer = Valir::builder().partitions(4).connect(server.url()).await.unwrap();
    let mut jobs = Vec::new();
    for first in (0..400).step_by(10) {
        let batch = producer.enqueue_batch((first..first + 10).map(|n| Doomed { n })).await;
        jobs.extend(batch.unwrap().iter().map(|job| job.id));
    }
    let partitions: BTreeSet<_> = jobs.iter().map(|id| id.to_string()[26..28].to_owned()).collect();
    assert!(partitions.len() > 1);
    let (valir, jobs) = (Valir::connect(server.url()).await.unwrap(), sorted(jobs));
    let inspector = valir.inspect();
    assert_eq!(sorted(ids(&valir, &of(State::Ready)).await), jobs);

    let worker = producer.worker().queues(["spread"]).start().await.unwrap();
    let dead = async || inspector.history(Span::Hour).await.unwrap().total().dead;
    eventually("all have died", async || dead().await == 400).await;
    worker.stop().await.unwrap();
    assert_eq!(inspector.queues().await.unwrap()[0].stats.dead, 400);
    let cause = inspector.causes(5).await.unwrap().remove(0);
    assert_eq!(
        (cause.count, sorted(ids(&valir, &Filter::new().cause(cause.id)).await)),
        (400, jobs.clone())
    );

    let retry = inspector.bulk(Action::Retry, Filter::new().cause(cause.id)).await.unwrap();
    assert_eq!((retry.total(), retry.finish().await.unwrap()), (400, 400));
    assert_eq!(inspector.bulk_by_id(Action::Cancel, jobs).finish().await.unwrap(), 400);
    assert_eq!(inspector.queues().await.unwrap(), []);
}
