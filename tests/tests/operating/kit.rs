//! `valir::testing` shows what an application stored and published.

use std::time::Duration;

use valir::{JobError, JobStatus, Valir, context, debounce, event, event_handler, job, testing};
use valir_tests::Server;

#[context(isolate)]
#[derive(Debug, PartialEq)]
struct Shop(u32);

#[job(queue = "kit", alias = "greet")]
async fn welcome(user: u32) -> Result<(), JobError> {
    if user == 0 { Err(JobError::permanent("nobody")) } else { Ok(()) }
}

#[job(queue = "kit")]
#[debounce("1s", key = (), collect = ids)]
async fn reindex(ids: Vec<u32>) {
    drop(ids);
}

#[event]
struct Sold(u32);

#[event]
struct Returned(u32);

#[event_handler]
async fn restock(_event: Sold) {}

async fn users(valir: &Valir) -> Vec<u32> {
    testing::enqueued::<Welcome>(valir).await.iter().map(|job| job.user).collect()
}

#[tokio::test]
async fn enqueued_lists_one_types_jobs_oldest_first_wherever_they_wait() {
    let valir = Valir::in_memory();
    valir.enqueue(Welcome { user: 1 }).delay(Duration::from_mins(1)).await.unwrap();
    valir.enqueue(Reindex { ids: vec![9] }).await.unwrap();
    valir.enqueue(Welcome { user: 2 }).queue("elsewhere").priority(9).await.unwrap();
    let cancelled = valir.enqueue(Welcome { user: 3 }).await.unwrap();
    valir.queue("kit").enqueue_raw("greet", r#"{"user":4}"#).await.unwrap();
    valir.job(cancelled.id).cancel().await.unwrap();

    assert_eq!(users(&valir).await, [1, 2, 4]);
    assert_eq!(valir.queue("kit").len().await.unwrap(), 3, "looking takes nothing");
}

#[tokio::test]
async fn collected_calls_are_one_job_as_its_handler_will_see_it() {
    let valir = Valir::in_memory();
    for id in 1..=3 {
        valir.enqueue(Reindex { ids: vec![id] }).await.unwrap();
    }
    let jobs = testing::enqueued::<Reindex>(&valir).await;
    assert_eq!(jobs.into_iter().map(|job| job.ids).collect::<Vec<_>>(), [[1, 2, 3]]);
}

#[tokio::test]
async fn stored_gives_options_contexts_and_dead_letters() {
    let (valir, delay) = (Valir::in_memory(), Duration::from_hours(2));
    valir.enqueue(Welcome { user: 0 }).await.unwrap();
    valir.enqueue(Welcome { user: 1 }).context(Shop(7)).delay(delay).priority(3).await.unwrap();
    valir.worker().run_for(Duration::ZERO).await.unwrap();

    let [dead, later] = &testing::stored::<Welcome>(&valir).await[..] else { panic!() };
    assert_eq!((dead.details.status, dead.details.error()), (JobStatus::Dead, Some("nobody")));
    assert_eq!((dead.context::<Shop>(), later.context()), (None, Some(&Shop(7))));
    assert_eq!((later.delay, later.details.envelope.priority), (delay, 3));
    assert_eq!(users(&valir).await, [1]);
}

#[tokio::test]
async fn published_records_one_types_events_and_changes_nothing() {
    let valir = Valir::in_memory();
    valir.publish(Sold(0)).await.unwrap();
    let mut sold = testing::published::<Sold>(&valir).await;
    let mut returned = testing::published::<Returned>(&valir).await;
    for n in 1..=2 {
        assert_eq!(valir.publish(Sold(n)).await.unwrap().subscriptions, 1);
    }
    assert_eq!(valir.publish(Returned(3)).await.unwrap().subscriptions, 0);

    assert_eq!(sold.take().iter().map(|event| event.0).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(returned.take().iter().map(|event| event.0).collect::<Vec<_>>(), [3]);
    assert!(sold.take().is_empty());
    assert_eq!(valir.worker().run_until_idle().await.unwrap().succeeded, 3);
}

#[tokio::test]
#[should_panic(expected = "use `Valir::in_memory()`")]
async fn on_redis_the_kit_says_that_it_needs_memory() {
    let server = Server::start();
    users(&Valir::connect(server.url()).await.unwrap()).await;
}
