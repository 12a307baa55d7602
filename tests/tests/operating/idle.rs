//! `run_until_idle` and `run_for`.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::{Instant, sleep, timeout};
use valir::{
    Error, JobContext, JobError, JobResult, Report, Valir, WorkerBuilder, debounce, event,
    event_handler, job,
};
use valir_tests::{Store, eventually, on_both_backends, soon};

const HOUR: Duration = Duration::from_hours(1);

#[derive(Default)]
struct Diary(Mutex<Vec<String>>);

impl Diary {
    fn write(&self, entry: impl Into<String>) {
        self.0.lock().unwrap().push(entry.into());
    }

    fn read(&self) -> String {
        self.0.lock().unwrap().join(" ")
    }
}

#[job(queue = "idle")]
async fn note(text: String, diary: &Diary) {
    diary.write(text);
}

#[job(queue = "idle", max_attempts = 3, backoff = "1h")]
async fn flaky(works_at: u32, job: &JobContext) -> JobResult {
    if job.attempt() == works_at { Ok(()) } else { Err(format!("try {}", job.attempt()).into()) }
}

#[job(queue = "idle")]
#[debounce("30m", key = ())]
async fn save(text: String, diary: &Diary) {
    diary.write(text);
}

#[job(queue = "idle")]
async fn poll_for_ever() -> Result<(), JobError> {
    Err(JobError::snooze(HOUR))
}

#[job(queue = "idle")]
async fn linger(job: &JobContext, diary: &Diary) -> Result<(), Error> {
    diary.write("started");
    job.cancelled().await;
    job.check_cancelled()
}

#[job(queue = "idle", timeout = "1m", max_attempts = 1)]
async fn overrun() {
    sleep(HOUR).await;
}

#[event]
struct Rang(u32);

#[event_handler]
async fn relay(event: Rang, valir: &Valir) -> Result<(), Error> {
    valir.publish(Echoed(event.0)).await.map(drop)
}

#[event]
struct Echoed(u32);

#[event_handler(broadcast)]
async fn hear(event: Echoed, valir: &Valir, diary: &Diary) -> Result<(), Error> {
    tokio::task::yield_now().await;
    diary.write(event.0.to_string());
    match event.0 {
        0 => Ok(()),
        n => valir.publish(Rang(n - 1)).await.map(drop),
    }
}

fn worker(valir: &Valir, diary: &Arc<Diary>) -> WorkerBuilder {
    valir.worker().shared_state(diary.clone())
}

fn counts(report: &Report) -> [u64; 4] {
    [report.succeeded, report.retried, report.dead, report.waiting]
}

async fn delays_retries_and_debounces_pass() {
    let (valir, diary) = (Valir::in_memory(), Arc::default());
    valir.enqueue(Note { text: "week".into() }).delay(HOUR * 24 * 7).await.unwrap();
    valir.enqueue(Note { text: "now".into() }).await.unwrap();
    for text in ["draft", "final"] {
        valir.enqueue(Save { text: text.into() }).await.unwrap();
    }
    valir.enqueue(Flaky { works_at: 3 }).await.unwrap();
    valir.enqueue(Flaky { works_at: 0 }).max_attempts(1).await.unwrap();

    let report = worker(&valir, &diary).run_until_idle().await.unwrap();
    assert_eq!(counts(&report), [4, 2, 1, 0]);
    assert_eq!(report.errors, ["flaky: try 1", "flaky: try 1", "flaky: try 2"]);
    assert_eq!(diary.read(), "now final week");
}

#[tokio::test(start_paused = true)]
async fn on_a_paused_clock_tokios_time_passes() {
    let start = Instant::now();
    delays_retries_and_debounces_pass().await;
    assert_eq!(start.elapsed().as_secs(), (HOUR * 24 * 7).as_secs());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_a_running_clock_the_stores_time_passes() {
    soon(delays_retries_and_debounces_pass()).await;
}

async fn run_for_lets_only_that_much_pass() {
    let (valir, diary) = (Valir::in_memory(), Arc::default());
    for (text, minutes) in [("a", 0), ("b", 50), ("c", 90), ("d", 200)] {
        let delay = Duration::from_mins(minutes);
        valir.enqueue(Note { text: text.into() }).delay(delay).await.unwrap();
    }
    for (duration, ran, waiting) in [(Duration::ZERO, "a", 3), (HOUR, "a b", 2), (HOUR, "a b c", 1)]
    {
        let report = worker(&valir, &diary).run_for(duration).await.unwrap();
        assert_eq!((&*diary.read(), report.waiting), (ran, waiting));
    }
}

#[tokio::test(start_paused = true)]
async fn run_for_steps_through_a_paused_clock() {
    run_for_lets_only_that_much_pass().await;
}

#[tokio::test]
async fn run_for_steps_through_a_running_clock() {
    soon(run_for_lets_only_that_much_pass()).await;
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_due_at_the_very_end_of_run_for_runs() {
    let valir = Valir::in_memory();
    valir.enqueue(Flaky { works_at: 1 }).delay(HOUR).await.unwrap();
    assert_eq!(valir.worker().run_for(HOUR).await.unwrap().succeeded, 1);
}

#[tokio::test]
async fn a_job_that_never_ends_is_an_error_that_names_run_for() {
    let valir = Valir::in_memory();
    valir.enqueue(PollForEver).await.unwrap();
    let worker = || valir.worker().queues(["idle"]);
    assert_eq!(worker().run_for(HOUR * 5 / 2).await.unwrap().snoozed, 3);
    let error = worker().run_until_idle().await.unwrap_err().to_string();
    assert!(error.contains("use `run_for`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_a_failure_and_a_cancellation_is_none() {
    let (valir, diary) = (Valir::in_memory(), Arc::<Diary>::default());
    valir.enqueue(Overrun).await.unwrap();
    let id = valir.enqueue(Linger).await.unwrap().id;
    let cancel = async {
        eventually("it runs", async || diary.read() == "started").await;
        valir.job(id).cancel().await.unwrap();
    };
    let (report, ()) = tokio::join!(worker(&valir, &diary).run_until_idle(), cancel);
    assert_eq!(report.unwrap().errors, ["overrun: timed out after 60s"]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_gives_up_leaves_no_worker_behind() {
    let valir = Valir::in_memory();
    valir.enqueue(PollForEver).await.unwrap();
    timeout(HOUR * 3, valir.worker().run_until_idle()).await.unwrap_err();
    eventually("it stops", async || valir.workers().await.unwrap().is_empty()).await;
}

#[tokio::test]
async fn what_broadcasts_and_deliveries_make_of_each_other_all_runs() {
    let (valir, diary) = (Valir::in_memory(), Arc::default());
    valir.publish(Rang(3)).await.unwrap();
    let report = soon(worker(&valir, &diary).run_until_idle()).await.unwrap();
    assert_eq!((&*diary.read(), report.succeeded), ("3 2 1 0", 4));
}

async fn only_the_jobs_that_it_meets_need_state(store: &Store) {
    let (valir, diary) = (store.connect().await, Arc::default());
    valir.enqueue(Flaky { works_at: 2 }).backoff(Duration::from_millis(30)).await.unwrap();
    assert_eq!(counts(&valir.worker().run_until_idle().await.unwrap()), [1, 1, 0, 0]);

    valir.enqueue(Note { text: "kept".into() }).await.unwrap();
    let error = valir.worker().run_until_idle().await.unwrap_err().to_string();
    assert!(error.contains("`note` borrows") && !error.contains("`save`"), "{error}");
    worker(&valir, &diary).run_until_idle().await.unwrap();
    assert_eq!(diary.read(), "kept");
}

async fn jobs_that_it_cannot_run_are_counted_and_not_waited_for(store: &Store) {
    let valir = store.connect().await;
    valir.queue("idle").enqueue_raw("unknown", "1").await.unwrap();
    valir.enqueue(PollForEver).queue("not served").delay(HOUR).await.unwrap();
    valir.queue("kit").pause().await.unwrap();
    valir.enqueue(PollForEver).queue("kit").await.unwrap();
    valir.enqueue(Flaky { works_at: 1 }).queue("claimed").await.unwrap();
    let _claim = valir.queue("claimed").claim("other", HOUR).await.unwrap().unwrap();
    assert_eq!(counts(&valir.worker().run_until_idle().await.unwrap()), [0, 0, 0, 3]);
}

on_both_backends!(
    only_the_jobs_that_it_meets_need_state,
    jobs_that_it_cannot_run_are_counted_and_not_waited_for,
);

#[job(queue = "idle", rate(1, window = "1h"))]
async fn hourly() {}

#[tokio::test]
async fn it_waits_for_the_jobs_that_a_rate_holds() {
    let valir = Valir::in_memory();
    valir.enqueue_batch([Hourly, Hourly, Hourly]).await.unwrap();
    let report = valir.worker().queues(["idle"]).run_until_idle().await.unwrap();
    assert_eq!((report.succeeded, report.waiting), (3, 0));
}
