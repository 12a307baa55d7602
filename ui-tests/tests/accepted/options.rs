//! Each option reaches the job's description.

use std::time::Duration;

use valir::{__private::OnError, Job, context, job};

#[context(isolate)]
struct Account(u64);

#[job(
    name = "options.all",
    alias = "options.first",
    alias = "options.second",
    queue = "mail",
    priority = -128,
    max_attempts = 5,
    backoff = "1s 500ms",
    max_backoff = "2h",
    timeout = "30s",
    on_error = "continue",
    requires(Account),
    derive(Debug, Clone, PartialEq, Eq),
)]
async fn every_option(id: u64) {
    assert_ne!(id, 0);
}

const LINE_ABOVE: u32 = line!();
#[job]
async fn no_options() {}

#[job]
struct SendHTTPRequest;

#[test]
fn options_reach_the_spec() {
    let spec = EveryOption::SPEC;
    assert_eq!(
        (spec.name, spec.aliases),
        ("options.all", &["options.first", "options.second"][..])
    );
    assert_eq!((spec.queue, spec.priority), ("mail", -128));
    assert_eq!(spec.retry.max_attempts, Some(5));
    assert_eq!(spec.retry.backoff, Some(Duration::from_millis(1500)));
    assert_eq!(spec.retry.max_backoff, Some(Duration::from_hours(2)));
    assert_eq!(spec.timeout, Some(Duration::from_secs(30)));
    assert_eq!(spec.on_error, OnError::Continue);
    assert_eq!(spec.requires.iter().map(|context| context.name).collect::<Vec<_>>(), ["Account"]);
}

#[test]
fn a_job_without_options_has_the_defaults() {
    let spec = NoOptions::SPEC;
    assert_eq!((spec.name, spec.queue, spec.priority), ("no_options", "default", 0));
    assert_eq!((spec.retry.max_attempts, spec.timeout), (None, None));
    assert_eq!((spec.on_error, spec.keyed), (OnError::Stop, false));
    assert_eq!((spec.location.file, spec.location.line), (file!(), LINE_ABOVE + 1));
}

#[test]
fn a_struct_is_named_like_the_function_that_it_could_replace() {
    assert_eq!(SendHTTPRequest::SPEC.name, "send_http_request");
}

#[test]
fn derive_adds_to_the_payload() {
    let jobs = vec![EveryOption { id: 1 }; 2];
    assert_eq!(jobs[0], jobs[1]);
}

#[job(backoff = "1m", max_backoff = "1m")]
async fn unhurried() {}

#[valir::debounce("1s", max_wait = "1s")]
async fn prompt() {}

#[job(queue = "nightly", cron = "@daily", timezone = "Europe/Paris", missed = "all")]
async fn nightly() {}

#[job(
    name = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
)]
async fn longest() {}

#[test]
fn options_may_be_at_their_bounds() {
    assert_eq!(Unhurried::SPEC.retry.max_backoff, Unhurried::SPEC.retry.backoff);
    assert_eq!(Longest::SPEC.name.len(), 256);
}
