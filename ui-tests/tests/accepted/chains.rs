//! Struct jobs, and the functions that handle them.

use own_serde::Serialize;
use valir::{Job, JobResult, Valir, job};

use crate::{Log, drain, json, run};

/// A job that derives half of serde by itself.
#[job(output = usize, handlers(self::check_address, "delivery"))]
#[derive(Debug, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub struct SendEmail {
    to: String,
    #[cfg(not(test))]
    absent: NoSuchType,
}

#[job(handles = SendEmail, order = 2, name = "delivery")]
async fn deliver(SendEmail { to }: SendEmail, log: &Log) -> JobResult<usize> {
    log.note(format!("deliver {to}"));
    Ok(to.len())
}

#[job(handles = SendEmail, order = -1, blocking)]
fn check_address(log: &Log, email: SendEmail) -> anyhow::Result<()> {
    log.note(format!("check {}", email.to));
    Ok(())
}

#[job]
async fn sign_up(log: &Log) {
    log.note("own body");
}

#[job(handles = SignUp, order = 1)]
async fn after_sign_up(log: &Log) {
    log.note("after");
}

#[job(handles = SignUp, order = -1)]
async fn before_sign_up(_job: SignUp, log: &Log) {
    log.note("before");
}

#[job]
struct Tree {
    children: Vec<Self>,
}

#[tokio::test]
async fn handlers_run_by_order_and_one_gives_the_output() {
    let valir = Valir::in_memory();
    let handle = valir.enqueue(SendEmail { to: "ada".into() }).track().await.unwrap();
    assert_eq!(drain(&valir).await, ["check ada", "deliver ada"]);
    assert_eq!(handle.result().await.unwrap(), 3);
}

#[test]
fn handlers_lists_stored_names() {
    assert_eq!(SendEmail::SPEC.handlers, ["check_address", "delivery"]);
}

#[tokio::test]
async fn a_function_job_can_be_extended() {
    assert_eq!(run(SignUp).await, ["before", "own body", "after"]);
}

#[test]
fn a_struct_keeps_its_serde_options_and_may_hold_itself() {
    assert_eq!(json(&SendEmail { to: "ada".into() }), r#"{"TO":"ada"}"#);
    let tree = Tree { children: vec![Tree { children: vec![] }] };
    assert_eq!(json(&tree), r#"{"children":[{"children":[]}]}"#);
}
