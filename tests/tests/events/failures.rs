//! A subscription fails, retries and dead-letters on its own, and so does its chain.

use valir::{JobContext, JobResult, event, event_handler};
use valir_tests::{Store, on_both_backends};

use crate::{
    audience::Audience,
    stage::{Log, assert_mentions},
};

/// Notes the attempt, and fails it unless it is `first_good` or later.
fn attempt(step: &str, first_good: u32, job: &JobContext, log: &Log) -> JobResult {
    log.note(format!("{step} {}", job.attempt()));
    if job.attempt() < first_good { Err(format!("{step} is down").into()) } else { Ok(()) }
}

#[event]
struct Alarm;

#[event_handler(subscription = "steady")]
async fn steady(_event: Alarm, job: &JobContext, log: &Log) -> JobResult {
    attempt("steady", 1, job, log)
}

#[event_handler(subscription = "flaky", backoff = "1ms")]
async fn flaky(_event: Alarm, job: &JobContext, log: &Log) -> JobResult {
    attempt("flaky", 3, job, log)
}

#[event_handler(subscription = "broken", backoff = "1ms", max_attempts = 2)]
async fn broken(_event: Alarm, job: &JobContext, log: &Log) -> JobResult {
    attempt("broken", u32::MAX, job, log)
}

#[event_handler(subscription = "panicky", max_attempts = 1)]
async fn panicky(_event: Alarm) {
    panic!("out of its depth");
}

#[event_handler(subscription = "stuck", max_attempts = 1, timeout = "10ms")]
async fn stuck(_event: Alarm) {
    std::future::pending::<()>().await;
}

#[event]
struct Sold;

#[event_handler(subscription = "billing", order = 2)]
async fn archive(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("archive", 1, job, log)
}

#[event_handler(subscription = "billing", order = -1, backoff = "1ms")]
async fn reserve(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("reserve", 1, job, log)
}

#[event_handler(subscription = "billing")]
async fn invoice(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("invoice", 2, job, log)
}

#[event_handler(subscription = "billing")]
async fn charge(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("charge", 1, job, log)
}

#[event_handler(subscription = "notices", on_error = "continue", backoff = "1ms")]
async fn email(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("email", 2, job, log)
}

#[event_handler(subscription = "notices", order = 1)]
async fn text(_event: Sold, job: &JobContext, log: &Log) -> JobResult {
    attempt("text", 1, job, log)
}

#[event(topic = "signup")]
struct Signup {
    user: String,
}

/// Another idea of the same topic.
#[event(topic = "signup", key = user)]
struct NumberedSignup {
    user: u64,
}

#[event_handler(subscription = "by-name")]
async fn by_name(signup: Signup, log: &Log) {
    log.note(signup.user);
}

#[event_handler(subscription = "by-number", max_attempts = 2, backoff = "1ms")]
async fn by_number(signup: NumberedSignup, log: &Log) {
    log.note(signup.user);
}

#[event_handler(subscription = "in-line", serial, max_attempts = 2, backoff = "1ms")]
async fn in_line(signup: NumberedSignup, log: &Log) {
    log.note(signup.user);
}

on_both_backends!(
    each_subscription_has_its_own_retries_and_dead_letters,
    a_retried_dead_letter_goes_to_its_own_subscription_alone,
    a_chain_runs_in_order_and_a_retry_skips_the_steps_that_succeeded,
    a_chain_that_continues_runs_the_steps_after_a_failure,
    an_event_that_a_subscription_cannot_decode_fails_there_and_reaches_the_others,
);

async fn each_subscription_has_its_own_retries_and_dead_letters(store: &Store) {
    let audience = Audience::new(store, "Alarm").await;
    let all = ["steady", "flaky", "broken", "panicky", "stuck"];
    audience.serve(&all).await;
    audience.valir.publish(Alarm).await.unwrap();
    let runs = ["broken 1", "broken 2", "flaky 1", "flaky 2", "flaky 3", "steady 1"];
    assert_eq!(audience.heard(&all).await, runs);

    assert_eq!(audience.stats("steady").await.dead + audience.stats("flaky").await.dead, 0);
    for (name, why) in [("broken", "broken is down"), ("panicky", "its depth"), ("stuck", "10ms")] {
        let dead = audience.queue(name).dead().await.unwrap();
        assert_eq!(dead.len(), 1);
        assert_mentions(&dead[0].error().unwrap(), &[why]);
    }
}

async fn a_retried_dead_letter_goes_to_its_own_subscription_alone(store: &Store) {
    let (audience, both) = (Audience::new(store, "Alarm").await, &["broken", "steady"]);
    audience.serve(both).await;
    audience.valir.publish(Alarm).await.unwrap();
    audience.finished(both).await;

    let id = audience.queue("broken").dead().await.unwrap()[0].envelope.id;
    assert!(audience.valir.job(id).retry().await.unwrap());
    let runs = ["broken 1", "broken 1", "broken 2", "broken 2", "steady 1"];
    assert_eq!(audience.heard(both).await, runs);
}

async fn runs_of_chain(store: &Store, subscription: &str) -> Vec<String> {
    let audience = Audience::new(store, "Sold").await;
    audience.serve(&[subscription]).await;
    assert_eq!(audience.valir.publish(Sold).await.unwrap().subscriptions, 2);
    audience.finished(&[subscription]).await
}

async fn a_chain_runs_in_order_and_a_retry_skips_the_steps_that_succeeded(store: &Store) {
    let runs = ["reserve 1", "charge 1", "invoice 1", "invoice 2", "archive 2"];
    assert_eq!(runs_of_chain(store, "billing").await, runs);
}

async fn a_chain_that_continues_runs_the_steps_after_a_failure(store: &Store) {
    assert_eq!(runs_of_chain(store, "notices").await, ["email 1", "text 1", "email 2"]);
}

async fn an_event_that_a_subscription_cannot_decode_fails_there_and_reaches_the_others(
    store: &Store,
) {
    let (audience, all) =
        (Audience::new(store, "signup").await, ["by-name", "by-number", "in-line"]);
    audience.serve(&all).await;
    audience.valir.publish(Signup { user: "grace".into() }).await.unwrap();
    audience.publish(r#"{"user":"grace"}"#).await;
    assert_eq!(audience.finished(&all).await, ["grace", "grace"]);

    for subscription in &all[1..] {
        let dead = audience.queue(subscription).dead().await.unwrap();
        assert_eq!(dead.len(), 2);
        for letter in dead {
            let error = letter.error().unwrap();
            assert_mentions(&error, &["cannot decode", "user", "u64"]);
            assert!(!error.contains("grace"), "{error}");
            assert_eq!(letter.errors.len(), 2);
        }
    }
}
