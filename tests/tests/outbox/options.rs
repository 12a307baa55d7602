//! A job keeps its options and its context.

use std::time::{Duration, SystemTime};

use valir::{
    Debounce, Error, JobContext, JobResult, JobStatus, Throttle, Valir, WhenFull, context, job,
};
use valir_tests::{Store, on_both_backends};

use crate::{
    database::Kind,
    scene::{Note, Runs, Scene, notes},
};

const HOUR: Duration = Duration::from_hours(1);

#[context(isolate)]
pub struct Tenant(pub u64);

#[job(queue = "notes")]
async fn times_tenant(factor: u64, tenant: &Tenant) -> JobResult<u64> {
    Ok(factor * tenant.0)
}

#[job(queue = "notes", serial(key = ()))]
async fn in_line(number: u64, runs: &Runs, job: &JobContext) {
    runs.add(number, job);
}

#[job(queue = "notes", unique(key = ()))]
async fn latest(number: u64) -> JobResult<u64> {
    Ok(number)
}

on_both_backends! {
    a_job_keeps_its_options,
    a_job_keeps_its_context_and_its_handle_waits_for_the_relay,
    keys_and_windows_merge_rows_and_handles_follow,
    delayed_serial_jobs_keep_their_order,
    a_full_queue_refuses_no_committed_job,
    the_handle_of_a_job_that_was_rolled_back_has_no_result,
}

async fn scene(store: &Store) -> Scene {
    Scene { valir: store.connect().await, ..Scene::new(Kind::Sqlite).await }
}

async fn a_job_keeps_its_options(store: &Store) {
    let scene = scene(store).await;
    let (Scene { database, valir, .. }, note) = (&scene, || Note { number: 0 });
    let (tomorrow, began) = (SystemTime::UNIX_EPOCH + 24 * 36500 * HOUR, SystemTime::now());
    let request = valir.enqueue(note()).queue("other").priority(5).max_attempts(3);
    let chosen = commit!(database, request.idempotency_key("order-7").run_at(tomorrow));
    let items = [valir.enqueue(note()), valir.enqueue(note()).priority(2)];
    let batch = commit!(database, valir.enqueue_batch(items).priority(-1).delay(HOUR));
    scene.outbox().relay().await.unwrap();

    let details = async |id| valir.job(id).details().await.unwrap().unwrap();
    let job = details(chosen).await;
    assert_eq!((job.status, job.scheduled_for), (JobStatus::Scheduled, tomorrow));
    let job = job.envelope;
    assert_eq!((&*job.queue, job.priority, job.max_attempts), ("other", 5, 3));
    assert_eq!(job.idempotency_key.as_deref(), Some("order-7"));
    for (id, priority) in batch.into_iter().zip([-1, 2]) {
        let job = details(id).await;
        assert_eq!((job.status, job.envelope.priority), (JobStatus::Scheduled, priority));
        assert!(job.scheduled_for >= job.envelope.created_at + HOUR);
        assert!(job.scheduled_for < began + 2 * HOUR);
    }
}

async fn a_job_keeps_its_context_and_its_handle_waits_for_the_relay(store: &Store) {
    let scene = scene(store).await;
    let (Scene { database, valir, .. }, job) = (&scene, || TimesTenant { factor: 10 });
    let scoped = commit!(database, Tenant(3).sync_scope(|| valir.enqueue(job()).track()));
    let given = commit!(database, valir.enqueue_batch([job()]).context(Tenant(4)).track());

    let (scoped, given, _worker) = tokio::join!(scoped.result(), given[0].result(), scene.worker());
    assert_eq!((scoped.unwrap(), given.unwrap()), (30, 40));
}

async fn keys_and_windows_merge_rows_and_handles_follow(store: &Store) {
    let scene = scene(store).await;
    let Scene { database, valir, .. } = &scene;
    let once = |number| valir.enqueue(Note { number }).idempotency_key("once");
    once(1).await.unwrap();
    commit!(database, once(2));
    commit!(database, once(3).context(Tenant(7)));
    for number in [4, 5] {
        commit!(database, valir.enqueue(Note { number }).debounce(Debounce::new(HOUR, "a")));
        let throttled = valir.enqueue(Note { number: number + 2 });
        commit!(database, throttled.throttle(Throttle::new(HOUR, "b")));
    }
    let unique = [Latest { number: 8 }, Latest { number: 9 }];
    let unique = commit!(database, valir.enqueue_batch(unique).track());
    assert_eq!(scene.outbox().relay().await.unwrap(), 8);

    scene.consumer().start().await.unwrap();
    valir.pending().flush().await.unwrap();
    let mut numbers = scene.outcome().await;
    numbers.sort_unstable();
    assert_eq!(numbers, [1, 3, 5, 7]);
    for handle in unique {
        assert_eq!(handle.result().await.unwrap(), 9);
    }
}

async fn delayed_serial_jobs_keep_their_order(store: &Store) {
    let scene = scene(store).await;
    let jobs = (0..700).map(|number| InLine { number });
    commit!(scene.database, scene.valir.enqueue_batch(jobs).delay(Duration::from_millis(5)));
    scene.relaying(scene.consumer().concurrency(10)).start().await.unwrap();
    assert_eq!(scene.outcome().await, (0..700).collect::<Vec<_>>());
}

async fn a_full_queue_refuses_no_committed_job(store: &Store) {
    let valir = store.connect_with(Valir::builder().max_len("notes", 1, WhenFull::Fail)).await;
    let scene = Scene { valir, ..scene(store).await };
    commit!(scene.database, scene.valir.enqueue_batch(notes(0..3)));
    scene.outbox().relay().await.unwrap();
    assert_eq!(scene.valir.queue("notes").len().await.unwrap(), 3);
}

async fn the_handle_of_a_job_that_was_rolled_back_has_no_result(store: &Store) {
    let valir = store.connect_with(Valir::builder().keep_results(Duration::from_millis(50))).await;
    let scene = scene(store).await;
    let mut tx = scene.database.begin().await;
    let handle = write_in!(tx, valir.enqueue(Note { number: 0 }).track()).unwrap();
    tx.rollback().await;
    assert!(matches!(handle.result().await, Err(Error::NoResult(_))));
}

#[tokio::test]
async fn an_invalid_request_fails_at_once_and_writes_nothing() {
    let scene = scene(&Store::Memory).await;
    let (valir, mut tx) = (&scene.valir, scene.database.begin().await);
    let lacking = write_in!(tx, valir.enqueue(TimesTenant { factor: 1 }));
    assert!(matches!(lacking, Err(Error::MissingContext { .. })), "{lacking:?}");
    let items =
        [vec![], vec![0; 11 << 20]].map(|bytes| valir.queue("files").enqueue_raw("a", bytes));
    let large = write_in!(tx, valir.enqueue_batch(items));
    assert!(matches!(large, Err(Error::TooLarge { .. })), "{large:?}");
    let nameless = write_in!(tx, valir.publish_raw("", "{}"));
    assert!(matches!(nameless, Err(Error::Invalid(_))), "{nameless:?}");
    tx.commit().await;
    assert_eq!(scene.database.rows().await, 0);
}
