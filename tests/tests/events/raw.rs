//! `publish_raw`, `subscribe`, `unsubscribe` and `EventEnvelope`.

use std::time::{Duration, SystemTime};

use tokio::sync::mpsc;
use valir::{Error, EventEnvelope, JobError, Valir, event, event_handler};
use valir_tests::{Store, eventually, on_both_backends};

use crate::{audience::Audience, stage::assert_mentions};

#[event(topic = "news")]
struct Story {
    title: String,
}

#[event]
struct Taken;

#[event_handler(subscription = "current", alias = "former")]
async fn take(_event: Taken) {}

on_both_backends!(
    every_subscription_and_every_attempt_sees_the_same_envelope,
    a_subscription_gets_only_what_is_published_after_it_was_made,
    a_typed_event_reaches_a_raw_subscription_on_its_topic_alone,
    only_unsubscribe_deletes_a_subscription,
    unsubscribe_holds_although_a_worker_still_serves_the_subscription,
    unsubscribe_keeps_dead_letters,
    subscribe_refuses_the_names_of_a_linked_handler,
    a_stopped_worker_makes_no_subscription,
    odd_names_work_and_collide_with_nothing,
    names_and_payloads_past_their_limits_are_refused,
);

async fn every_subscription_and_every_attempt_sees_the_same_envelope(store: &Store) {
    let audience = Audience::new(store, "news").await;
    let (worker, (sender, mut received)) = (audience.listen(&[]).await, mpsc::unbounded_channel());
    for subscription in ["first", "second"] {
        let sender = sender.clone();
        let fail = move |event: EventEnvelope| {
            sender.send(event).unwrap();
            async { Err::<(), _>(JobError::retry_in(Duration::from_millis(5), "again")) }
        };
        worker.subscribe("news", subscription, fail).await.unwrap();
    }
    let (payload, before) = (b"\0\xff secret", SystemTime::now() - Duration::from_millis(50));
    let published = audience.valir.publish_raw("news", payload).await.unwrap();
    let span = before..SystemTime::now() + Duration::from_millis(50);

    // Each subscription has the default 20 attempts.
    let first = received.recv().await.unwrap();
    for _ in 1..40 {
        let event = received.recv().await.unwrap();
        assert_eq!((event.id, &*event.topic), (published.id, "news"));
        assert_eq!(event.payload, payload);
        assert_eq!(event.published_at, first.published_at);
    }
    assert!(span.contains(&first.published_at), "{:?} {span:?}", first.published_at);
    assert!(!format!("{first:?}").contains("payload"));
    assert_ne!(audience.try_publish("").await.unwrap().id, published.id);
}

async fn a_subscription_gets_only_what_is_published_after_it_was_made(store: &Store) {
    let audience = Audience::new(store, "news").await;
    assert_eq!(audience.publish(0).await, 0);
    audience.listen(&["early"]).await;
    assert_eq!(audience.publish(1).await, 1);
    audience.listen(&["late"]).await;
    assert_eq!(audience.publish(2).await, 2);
    assert_eq!(audience.heard(&["early", "late"]).await, ["early 1", "early 2", "late 2"]);
}

async fn a_typed_event_reaches_a_raw_subscription_on_its_topic_alone(store: &Store) {
    let news = Audience::new(store, "news").await;
    let sport = Audience::of(news.valir.clone(), "news.sport");
    news.listen(&["reader"]).await;
    sport.create(&["reader"]).await;
    news.valir.publish(Story { title: "rain".into() }).await.unwrap();
    assert_eq!(news.finished(&["reader"]).await, [r#"reader {"title":"rain"}"#]);
    assert_eq!(sport.waiting(&["reader"]).await, [0]);
}

async fn only_unsubscribe_deletes_a_subscription(store: &Store) {
    let (audience, both) = (Audience::new(store, "news").await, &["gone", "kept"]);
    audience.create(both).await;
    audience.publish(1).await;
    audience.queue("gone").purge().await.unwrap();
    assert_eq!(audience.publish(2).await, 2);

    assert!(audience.unsubscribe("gone").await);
    assert!(!audience.unsubscribe("gone").await);
    assert_eq!(audience.publish(3).await, 1);
    assert_eq!(audience.waiting(both).await, [0, 3]);

    audience.listen(both).await;
    audience.publish(4).await;
    assert_eq!(audience.heard(both).await, ["gone 4", "kept 1", "kept 2", "kept 3", "kept 4"]);
}

async fn unsubscribe_holds_although_a_worker_still_serves_the_subscription(store: &Store) {
    let (audience, both) = (Audience::new(store, "news").await, &["gone", "kept"]);
    audience.listen(both).await;
    audience.unsubscribe("gone").await;
    for n in 0..20 {
        assert_eq!(audience.publish(n).await, 1);
        audience.log.seen(&format!("kept {n}")).await;
    }
}

async fn unsubscribe_keeps_dead_letters(store: &Store) {
    let audience = Audience::new(store, "news").await;
    let refuse = |_| async { Err::<(), _>(JobError::permanent("no")) };
    audience.listen(&[]).await.subscribe("news", "critic", refuse).await.unwrap();
    audience.publish(1).await;
    eventually("it is dead", async || audience.stats("critic").await.dead == 1).await;
    assert!(audience.unsubscribe("critic").await);
    assert_eq!(audience.queue("critic").dead().await.unwrap()[0].envelope.payload, b"1");
}

async fn subscribe_refuses_the_names_of_a_linked_handler(store: &Store) {
    let worker = Audience::new(store, "Taken").await.serve(&["current"]).await;
    for name in ["current", "former"] {
        let error = worker.subscribe("Taken", name, |_| async {}).await.unwrap_err();
        assert_mentions(&error, &[name, "#[event_handler]"]);
    }
}

async fn a_stopped_worker_makes_no_subscription(store: &Store) {
    let audience = Audience::new(store, "news").await;
    let worker = audience.listen(&[]).await;
    worker.stop().await.unwrap();
    assert!(matches!(worker.subscribe("news", "late", |_| async {}).await, Err(Error::Stopped)));
    assert_eq!(audience.publish(1).await, 0);
}

async fn odd_names_work_and_collide_with_nothing(store: &Store) {
    let (valir, longest) = (store.connect().await, "@".repeat(256));
    let names = ["a", "a@a", "a%40a", "a{b}c", "{}", "a:b", "é", "*", " \n\0", &longest];
    let audiences = names.map(|topic| Audience::of(valir.clone(), topic));
    for audience in &audiences {
        audience.listen(&names).await;
    }
    for audience in &audiences {
        assert_eq!(audience.publish(&audience.topic).await, names.len());
    }
    for audience in &audiences {
        let mut expected = names.map(|name| format!("{name} {}", audience.topic));
        expected.sort();
        assert_eq!(audience.heard(&names).await, expected);
        assert!(audience.unsubscribe(&longest).await);
    }
}

async fn names_and_payloads_past_their_limits_are_refused(store: &Store) {
    let valir = store.connect_with(Valir::builder().max_payload(1000)).await;
    let audience = Audience::of(valir.clone(), "news");
    let worker = audience.listen(&[]).await;
    audience.create(&["reader"]).await;
    for (bad, why) in [("", "is empty"), (&"x".repeat(257), "limit of 256")] {
        assert_mentions(&valir.publish_raw(bad, "1").await.unwrap_err(), &["topic", why]);
        for (topic, name, what) in [(bad, "reader", "topic"), ("news", bad, "subscription")] {
            let errors = [
                worker.subscribe(topic, name, |_| async {}).await.unwrap_err(),
                valir.unsubscribe(topic, name).await.unwrap_err(),
                valir.subscription(topic, name).stats().await.unwrap_err(),
            ];
            for error in errors {
                assert_mentions(&error, &[what, why]);
            }
        }
    }
    assert_mentions(&audience.try_publish("x".repeat(1001)).await.unwrap_err(), &["limit of 1000"]);
    assert_eq!(audience.publish("x".repeat(1000)).await, 1);
    assert_eq!(audience.waiting(&["reader"]).await, [1]);
}
