//! Each run has a span, and nothing that Valir prints holds a payload, a key or a password.

use std::{cell::RefCell, collections::BTreeMap, io, sync::Once, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, de};
use tracing_subscriber::{Layer, filter::dynamic_filter_fn, fmt, layer::SubscriberExt};
use valir::{RedisOptions, Valir, job};
use valir_tests::{Server, Store};

use crate::{
    probe::{Fail, Hold},
    rig::{HOUR, Rig, assert_says, becomes, dead_letter},
};

const SECRET: &str = "hunter2";

thread_local! {
    /// What was logged on this thread, if its test asked. Each test here has a one-thread runtime.
    static LOG: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.get_or_insert_default().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The subscriber is global, since `tracing` caches for all threads whether a call site is wanted.
fn start_logging() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let wanted = dynamic_filter_fn(|_, _| LOG.try_with(|it| it.borrow().is_some()) == Ok(true));
        let layer = fmt::layer().with_writer(|| ThreadLog).with_filter(wanted);
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))
            .unwrap();
    });
    LOG.set(Some(Vec::new()));
}

fn logged() -> String {
    LOG.with_borrow(|log| String::from_utf8(log.clone().unwrap()).unwrap())
}

#[track_caller]
fn line_with(text: &str) -> String {
    let log = logged();
    let line = log.lines().find(|line| line.contains(text));
    line.unwrap_or_else(|| panic!("{text:?} is not in the log:\n{log}")).into()
}

#[track_caller]
fn assert_discreet(text: &str) {
    // How `Debug` would print it as bytes.
    let bytes = format!("{:?}", SECRET.as_bytes()).replace(['[', ']'], "");
    assert!(!text.contains(SECRET) && !text.contains(&bytes), "the secret is in:\n{text}");
}

#[job]
async fn speak() {
    tokio::task::yield_now().await;
    tracing::info!("the handler speaks");
}

#[tokio::test]
async fn a_handlers_events_are_inside_a_span_that_names_the_run() {
    start_logging();
    let rig = Rig::over(Valir::in_memory());
    let worker = rig.worker().name("mail-1").start().await.unwrap();
    let job = rig.put(Speak).await;
    becomes(&job, None).await;

    let id = job.id().to_string();
    let fields = ["\"speak\"", &id, "\"default\"", "attempt=1", worker.id()];
    assert_says(&line_with("the handler speaks"), &fields);
}

#[tokio::test]
async fn a_success_is_logged_at_debug_level_under_the_crates_name() {
    start_logging();
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    let job = rig.put(Speak).await;
    becomes(&job, None).await;
    assert_says(&line_with("the job succeeded"), &["DEBUG", " valir::", &job.id().to_string()]);
}

#[tokio::test]
async fn a_handlers_error_is_logged_as_written() {
    start_logging();
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    let request = rig.valir.enqueue(Fail { n: 0 }).max_attempts(2).backoff(Duration::ZERO);
    let id = dead_letter(&rig.send(request).await).await.envelope.id.to_string();

    assert_says(&line_with("attempt 1 failed"), &["WARN", &id]);
    assert_says(&line_with("attempt 2 failed"), &["ERROR", &id, "dead letter"]);
}

#[tokio::test(start_paused = true)]
async fn by_default_a_run_has_no_timeout_and_is_logged_after_five_minutes() {
    start_logging();
    let rig = Rig::over(Valir::in_memory());
    rig.start().await;
    let job = rig.put(Hold { n: 0 }).await;
    rig.probe.reach(1).await;

    tokio::time::sleep(Duration::from_secs(299)).await;
    assert!(!logged().contains("WARN"));
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_says(&line_with("has been running"), &["WARN", &job.id().to_string()]);

    tokio::time::sleep(HOUR * 48).await;
    rig.probe.open();
    becomes(&job, None).await;
    assert_eq!(rig.probe.attempts(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_warns_only_if_it_leaves_work_undone() {
    start_logging();
    let rig = Rig::over(Valir::in_memory());
    rig.start().await.stop().await.unwrap();
    assert!(!logged().contains("WARN"));

    rig.send(rig.valir.enqueue(Speak).delay(HOUR)).await;
    rig.start().await.stop().await.unwrap();
    assert_says(&line_with("left work undone"), &["WARN", "left_in_memory: 1"]);
}

#[derive(Serialize, Deserialize)]
enum Plan {
    Free,
}

/// Quotes the value that it refuses, as many `Deserialize` impls do.
#[derive(Serialize)]
struct Picky;

impl<'de> Deserialize<'de> for Picky {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Err(de::Error::custom(format!("{} will not do", String::deserialize(deserializer)?)))
    }
}

#[job(max_attempts = 2, backoff = "1ms")]
#[serde(deny_unknown_fields)]
async fn confide(
    _text: Option<String>,
    _count: Option<u8>,
    _plan: Option<Plan>,
    _scores: Option<BTreeMap<String, u8>>,
    _picky: Option<Picky>,
) -> Result<(), String> {
    Err("refused".into())
}

async fn assert_keeps_payloads_and_keys_out(store: &Store) {
    start_logging();
    let rig = Rig::with(store, Valir::builder().max_payload(100)).await;
    let request = |payload: &str| {
        let payload = payload.replace('$', SECRET);
        rig.queue.enqueue_raw("confide", &*payload).idempotency_key(payload)
    };
    let payloads = [
        r#"{"text":"$"}"#,
        r#"{"count":"$"}"#,
        r#"{"count":"a, expected $"}"#,
        r#"{"plan":"$"}"#,
        r#"{"scores":{"$":"$"}}"#,
        r#"{"picky":"$"}"#,
        r#"{"$":1}"#,
        r#""$""#,
        "$",
    ];
    let jobs = rig.send_all(payloads.map(request)).await;
    let claim = rig.claim().await;
    assert_discreet(&format!("{claim:?} {:?}", request(&"$".repeat(50)).await.unwrap_err()));
    claim.release(Duration::ZERO).await.unwrap();

    let worker = rig.start().await;
    for job in jobs {
        assert_discreet(&format!("{job:?} {:?}", dead_letter(&job).await));
    }
    assert_discreet(&format!("{worker:?} {:?}", rig.queue.dead().await));
    worker.stop().await.unwrap();
    assert_says(&logged(), &["refused", "cannot decode"]);
    assert_discreet(&logged());
}

#[tokio::test]
async fn no_log_error_or_debug_output_holds_a_payload_or_a_key() {
    for store in [Store::Memory, Store::Redis(Server::start())] {
        assert_keeps_payloads_and_keys_out(&store).await;
    }
}

#[tokio::test]
async fn no_log_error_or_debug_output_holds_a_password() {
    start_logging();
    let mut server = Server::with(&["--requirepass", SECRET]);
    let address = format!("127.0.0.1:{}", server.port());
    let builder = || Valir::builder().retry_for(Duration::from_millis(100));
    for url in [
        format!("redis://:{SECRET}-not@{address}"),
        format!("redis://nobody:{SECRET}@{address}"),
        format!("redis://:{SECRET}@{address}/first"),
        format!("redis://:{SECRET}@{address}99999"),
        format!("reddis://:{SECRET}@{address}"),
        format!(":{SECRET}@{address}"),
        format!("{SECRET}@{address}"),
    ] {
        assert_discreet(&format!("{:?}", builder().connect(url).await.unwrap_err()));
    }

    let options = RedisOptions::new().credentials("default", SECRET);
    assert_discreet(&format!("{options:?}"));
    let by_options = Valir::builder().redis(options).connect(server.url()).await.unwrap();
    let by_url = builder().connect_lazy(format!("redis://:{SECRET}@{address}")).unwrap();
    let rig = Rig::over(by_options);
    let worker = rig.worker().shutdown_timeout(Duration::from_millis(100)).start().await.unwrap();
    becomes(&rig.put(Speak).await, None).await;

    server.kill();
    let error = by_url.enqueue(Speak).await.unwrap_err();
    assert_says(&error, &[&address]);
    assert_discreet(&format!("{error:?} {by_url:?} {:?} {:?}", rig.queue, worker.stop().await));
    assert_discreet(&logged());
}
