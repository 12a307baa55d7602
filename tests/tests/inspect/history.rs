//! What workers record of their runs.

use std::time::Duration;

use tokio::time::sleep;
use valir::{
    JobContext, JobError, Valir,
    inspect::{Span, Tally},
    job,
};
use valir_tests::{Server, Store, eventually, on_both_backends};

on_both_backends!(runs_of_every_worker_are_counted_by_how_they_ended);

#[job(queue = "history", backoff = "1ms")]
async fn act(how: String, job: &JobContext) -> Result<(), JobError> {
    match (&*how, job.attempt()) {
        ("fail once", 1) => Err(JobError::new("once")),
        ("die", _) => Err(JobError::permanent("for good")),
        ("snooze", _) => Err(JobError::snooze(Duration::from_hours(99))),
        ("take 3 s", _) => {
            sleep(Duration::from_secs(3)).await;
            Ok(())
        }
        _ => Ok(()),
    }
}

async fn enqueue(valir: &Valir, hows: &[&str]) {
    valir.enqueue_batch(hows.iter().map(|how| Act { how: (*how).into() })).await.unwrap();
}

async fn total(valir: &Valir, span: Span) -> Tally {
    valir.inspect().history(span).await.unwrap().total()
}

async fn runs_of_every_worker_are_counted_by_how_they_ended(store: &Store) {
    let valir = store.connect().await;
    let start = async || valir.worker().queues(["history"]).start().await.unwrap();
    let workers = [start().await, start().await];
    enqueue(&valir, &["fail once", "die", "snooze", "die", "snooze"]).await;
    enqueue(&valir, &["succeed"; 500]).await;
    eventually("they are recorded", async || total(&valir, Span::Hour).await.runs() == 504).await;

    // A worker that stops stores what it has not yet.
    enqueue(&valir, &["succeed"]).await;
    eventually("it has run", async || valir.queue("history").stats().await.unwrap().ready == 0)
        .await;
    eventually("it has ended", async || valir.queue("history").stats().await.unwrap().running == 0)
        .await;
    for worker in workers {
        worker.stop().await.unwrap();
    }
    for span in [Span::Hour, Span::Day] {
        let total = total(&valir, span).await;
        assert_eq!((total.succeeded, total.retried, total.dead), (502, 1, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn waits_count_from_when_a_job_was_due_and_old_steps_drop_out() {
    let valir = Valir::in_memory();
    valir.enqueue(Act { how: "take 3 s".into() }).delay(Duration::from_mins(1)).await.unwrap();
    sleep(Duration::from_secs(50)).await;
    enqueue(&valir, &["succeed"]).await;
    sleep(Duration::from_secs(20)).await;
    valir.worker().queues(["history"]).start().await.unwrap();
    sleep(Duration::from_mins(30)).await;

    let hour = valir.inspect().history(Span::Hour).await.unwrap();
    let seconds = |times: valir::inspect::Times| {
        [times.mean, times.longest].map(|it| (it.as_secs_f64() * 10.0).round())
    };
    assert_eq!(hour.total().wait().map(seconds), Some([150.0, 200.0]));
    assert_eq!(hour.total().run_time().map(seconds), Some([15.0, 30.0]));
    let first = hour.steps.iter().position(|step| step.runs() > 0).unwrap();
    assert!(hour.steps.len() == 240 && (118..=121).contains(&first), "{first}");

    sleep(Duration::from_mins(31)).await;
    assert_eq!(
        (total(&valir, Span::Hour).await.runs(), total(&valir, Span::Day).await.runs()),
        (0, 2)
    );
    sleep(Duration::from_hours(24)).await;
    assert_eq!(total(&valir, Span::Day).await.wait(), None);
}

#[tokio::test]
async fn a_step_of_the_ring_in_redis_replaces_the_one_of_an_hour_before() {
    let server = Server::with(&[]);
    let valir = Valir::connect(server.url()).await.unwrap();
    let key = "valir:{default:0}:history:hour";
    for place in 0..240_u64 {
        let old = [place, 9, 9, 9, 9, 9, 9, 9].map(u64::to_le_bytes);
        server.query::<()>(redis::cmd("HSET").arg(key).arg(place).arg(old.as_flattened()));
    }
    assert_eq!(total(&valir, Span::Hour).await.runs(), 0);

    valir.worker().queues(["history"]).start().await.unwrap();
    enqueue(&valir, &["succeed"]).await;
    eventually("it is recorded", async || total(&valir, Span::Hour).await.runs() == 1).await;
    assert_eq!(server.call::<u64>(&["HLEN", key]), 240);
    assert!((1..=3600).contains(&server.call::<i64>(&["TTL", key])));
}
