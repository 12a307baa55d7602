//! One job, and why it waits.

use std::time::SystemTime;

use valir::{
    Debounce, JobContext, JobId, JobResult, JobStatus, Valir, context,
    inspect::{JobReport, State, Wait},
    job,
};
use valir_tests::{Store, eventually, on_both_backends};

use crate::scene::{HOUR, InLine, claim, ids, of, put, raw, ready};

on_both_backends!(
    a_delay_a_backoff_and_a_window_say_until_when,
    a_pause_a_lack_of_workers_and_an_unknown_name_are_told_apart,
    a_held_job_names_its_key_its_place_and_the_holder,
    a_limit_says_how_many_it_admits,
    a_report_has_the_context_errors_chain_and_progress,
);

#[context(isolate)]
struct Tenant(u32);

#[job(queue = "limited", concurrency(2, name = "smtp", per = Tenant))]
async fn limited() {}

#[job(queue = "chain", backoff = "1h")]
struct Import {
    file: String,
}

#[job(handles = Import, order = 1)]
async fn fetch(_import: Import) {}

#[job(handles = Import, order = 2)]
async fn parse(_import: Import, job: &JobContext) -> JobResult {
    job.save_progress(&[120, 500]).await?;
    Err("row 121 has no price".into())
}

async fn report(valir: &Valir, id: JobId) -> JobReport {
    valir.inspect().job(id).await.unwrap().expect("the job is gone")
}

async fn a_delay_a_backoff_and_a_window_say_until_when(store: &Store) {
    let valir = store.connect().await;
    let failed = raw(&valir, "q", 0).backoff(HOUR).await.unwrap().id;
    claim(&valir, "q").await.fail("no").await.unwrap();
    let delayed = raw(&valir, "q", 1).delay(HOUR).await.unwrap().id;
    let debounced = raw(&valir, "q", 2).debounce(Debounce::new(HOUR, ("doc", 7))).await.unwrap().id;
    let is_later = |until: &SystemTime| *until > SystemTime::now() + HOUR / 2;

    let waits = report(&valir, failed).await.waits;
    assert!(matches!(&waits[..], [Wait::Backoff { until }, Wait::NoWorker] if is_later(until)));
    let waits = report(&valir, delayed).await.waits;
    assert!(matches!(&waits[0], Wait::Delay { until } if is_later(until)));
    let Wait::Window { key, until } = &report(&valir, debounced).await.waits[0] else { panic!() };
    assert!(is_later(until));
    assert_eq!((&*key.owner, &*key.value), ("note", r#"["doc",7]"#));
}

async fn a_pause_a_lack_of_workers_and_an_unknown_name_are_told_apart(store: &Store) {
    let valir = store.connect().await;
    let unknown = valir.queue("q").enqueue_raw("newer", "{}").await.unwrap().id;
    let jobs = ready(&valir, "q", 0..3).await;
    valir.queue("q").pause().await.unwrap();
    assert_eq!(report(&valir, jobs[0]).await.waits, [Wait::Paused, Wait::NoWorker]);

    let wait = async |_, job: JobContext| job.cancelled().await;
    valir.worker().queues(["q"]).concurrency(1).handle_raw("note", wait).start().await.unwrap();
    assert_eq!(report(&valir, jobs[0]).await.waits, [Wait::Paused]);
    valir.queue("q").resume().await.unwrap();
    eventually("the first runs", async || ids(&valir, &of(State::Running)).await == jobs[..1])
        .await;
    assert_eq!(report(&valir, jobs[0]).await.waits, []);
    assert_eq!(report(&valir, unknown).await.waits, [Wait::Unhandled]);
    assert_eq!(ids(&valir, &of(State::Unhandled)).await, [unknown]);
    assert_eq!(report(&valir, jobs[2]).await.waits, [Wait::Turn { ready: 3, workers: 1 }]);
}

async fn a_held_job_names_its_key_its_place_and_the_holder(store: &Store) {
    let valir = store.connect().await;
    let request = |n| valir.enqueue(InLine { account: 42, n }).context(Tenant(7)).backoff(HOUR);
    let jobs = put(&valir, (0..3).map(request)).await;
    let wait = async || match report(&valir, jobs[2]).await.waits.remove(0) {
        Wait::Key { key, permits: 1, ahead, holder } => (key, ahead, holder),
        other => panic!("{other:?}"),
    };
    claim(&valir, "line").await.fail("no").await.unwrap();
    let (key, ahead, holder) = wait().await;
    assert_eq!((&*key.kind, &*key.owner, &*key.value), ("serial", "in_line", "42, Tenant 7"));
    assert_eq!((ahead, holder), (1, Some(jobs[0])));

    assert!(valir.job(jobs[0]).cancel().await.unwrap());
    assert_eq!(wait().await, (key, 0, Some(jobs[1])));
    assert!(valir.inspect().job(jobs[0]).await.unwrap().is_none());
}

async fn a_limit_says_how_many_it_admits(store: &Store) {
    let valir = store.connect().await;
    let jobs = put(&valir, (0..3).map(|_| valir.enqueue(Limited).context(Tenant(7)))).await;
    let Wait::Key { key, permits, ahead, holder } = &report(&valir, jobs[2]).await.waits[0] else {
        panic!("it is not held");
    };
    assert_eq!((&*key.kind, &*key.owner, &*key.value), ("concurrency", "smtp", "7"));
    assert_eq!((*permits, *ahead, *holder), (2, 0, Some(jobs[1])));
}

async fn a_report_has_the_context_errors_chain_and_progress(store: &Store) {
    let valir = store.connect().await;
    let request = valir.enqueue(Import { file: "prices.csv".into() }).context(Tenant(7));
    let id = request.idempotency_key("import-1").await.unwrap().id;
    valir.worker().queues(["chain"]).start().await.unwrap();
    eventually("it has failed", async || {
        report(&valir, id).await.summary.status == JobStatus::Scheduled
    })
    .await;

    let report = report(&valir, id).await;
    assert_eq!(report.summary.payload.text, r#"{"file":"prices.csv"}"#);
    assert_eq!((&*report.contexts[0].0, &*report.contexts[0].1.text), ("Tenant", "7"));
    assert!(report.errors[0].error.contains("row 121"));
    assert_eq!(report.progress.unwrap().text, "[120,500]");
    assert_eq!(report.idempotency_key.unwrap().text, "import-1");
    let steps: Vec<_> = report.steps.iter().map(|step| (&*step.name, step.is_done)).collect();
    assert_eq!(steps, [("fetch", true), ("parse", false)]);
}
