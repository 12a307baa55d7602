//! The forms that a parameter can take, and the payload that they make.

use std::{borrow::Cow, rc::Rc};

use valir::{JobContext, Valir, job};

use crate::{Log, json, result, run};

#[job]
async fn r#match(r#type: String, mut count: u32, _note: bool, _ref: u8, log: &Log) {
    count += 1;
    log.note(format!("{type} {count}"));
}

#[job]
#[serde(rename_all = "camelCase")]
async fn with_serde(
    /// Moves to the field.
    user_id: u64,
    #[serde(default, rename = "cc")] copies: Vec<String>,
    #[serde(skip)] cache: NotSerializable,
    reply_to: Option<String>,
    log: &Log,
) {
    log.note(format!("{user_id} {copies:?} {} {reply_to:?}", cache.0));
}

#[derive(Default)]
struct NotSerializable(u8);

#[job]
async fn conditional(
    #[cfg(not(test))] absent: NoSuchType,
    #[cfg(not(test))] absent_state: &NoSuchType,
    #[cfg(test)]
    #[cfg_attr(test, serde(rename = "p"))]
    #[cfg_attr(not(test), serde(skip))]
    present: u8,
    #[cfg(test)] log: &Log,
) {
    log.note(present.to_string());
}

#[job]
async fn tick(log: &Log) {
    log.note("tick");
}

#[job]
async fn static_lifetimes(text: Cow<'static, str>, log: &'_ Log) {
    tokio::task::yield_now().await;
    log.note(text);
}

trait Entity {
    type Id;
}

impl Entity for Log {
    type Id = u8;
}

type LogId = <Log as Entity>::Id;

#[job(unique(key = (first, second)))]
async fn one_type_by_two_names(first: u8, second: LogId, log: &Log) -> Result<Option<u8>, String> {
    log.note(format!("{first} {second}"));
    Ok(None)
}

#[job(blocking)]
fn crunch(numbers: Vec<u32>, log: &Log) {
    let not_send = Rc::new(numbers.iter().sum::<u32>());
    log.note(not_send.to_string());
}

/// State that is a trait object.
pub trait Greeter: Send + Sync {
    /// A greeting.
    fn greet(&self) -> &'static str;
}

impl Greeter for () {
    fn greet(&self) -> &'static str {
        "hello"
    }
}

#[job]
async fn provided(
    job: &JobContext,
    greeter: &dyn Greeter,
    valir: &Valir,
    shout: &(dyn Fn(&str) -> String + Send + Sync),
    _: &Log,
) -> Result<String, valir::Error> {
    valir.enqueue(Tick).await?;
    Ok(format!("{} {}", shout(greeter.greet()), job.attempt()))
}

#[tokio::test]
async fn raw_mutable_and_unused_names_become_plain_fields() {
    let job = Match { r#type: "a".into(), count: 1, note: true, r#ref: 0 };
    assert_eq!(json(&job), r#"{"type":"a","count":1,"note":true,"ref":0}"#);
    assert_eq!(run(job).await, ["a 2"]);
}

#[tokio::test]
async fn serde_attributes_move_to_the_payload() {
    let job: WithSerde = serde_json::from_str(r#"{"userId":7}"#).unwrap();
    assert_eq!(json(&job), r#"{"userId":7,"cc":[],"replyTo":null}"#);
    assert_eq!(run(job).await, ["7 [] 0 None"]);
}

#[tokio::test]
async fn conditional_parameters_follow_their_conditions() {
    assert_eq!(json(&Conditional { present: 3 }), r#"{"p":3}"#);
    assert_eq!(run(Conditional { present: 3 }).await, ["3"]);
}

#[tokio::test]
async fn a_job_without_fields_is_stored_as_an_empty_map() {
    assert_eq!(json(&Tick {}), "{}");
    assert!(serde_json::from_str::<Tick>(r#"{"added_later":1}"#).is_ok());
    assert_eq!(run(Tick).await, ["tick"]);
}

#[tokio::test]
async fn a_field_may_have_a_static_lifetime() {
    assert_eq!(run(StaticLifetimes { text: "kept".into() }).await, ["kept"]);
}

#[tokio::test]
async fn fields_may_name_one_type_in_two_ways() {
    assert_eq!(run(OneTypeByTwoNames { first: 1, second: 2 }).await, ["1 2"]);
}

#[tokio::test]
async fn a_blocking_job_is_a_plain_function() {
    assert_eq!(run(Crunch { numbers: vec![1, 2] }).await, ["3"]);
}

#[tokio::test]
async fn the_function_stays_callable() {
    let log = Log::default();
    tick(&log).await;
    assert_eq!(log.0.into_inner().unwrap(), ["tick"]);
}

#[tokio::test]
async fn each_borrowed_parameter_gets_its_own_value() {
    assert_eq!(result(Provided).await.unwrap(), "HELLO 1");
}
