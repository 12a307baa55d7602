//! What `#[job]` makes of a function's options and parameters.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use tokio::sync::mpsc;
use valir as renamed;
use valir::{JobContext, JobResult, Valir, job};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::{Note, Probe},
    rig::{HOUR, Rig, becomes, details},
};

on_both_backends!(
    options_are_stored_with_the_job_and_a_request_replaces_them,
    the_stored_name_leaves_out_the_module,
    a_job_stored_under_an_alias_still_runs,
    serde_attributes_on_parameters_shape_the_payload,
    state_and_trait_objects_are_provided,
    the_job_context_describes_the_run,
    a_blocking_job_leaves_the_runtime_free,
);

/// Has every option that shapes the stored job.
#[job(
    name = "billing.invoice",
    alias = "bill",
    alias = "charge",
    queue = "billing",
    priority = -3,
    max_attempts = 4,
    derive(Debug, Clone, PartialEq),
    crate = renamed
)]
async fn invoice(n: u32, job: &JobContext, probe: &Probe) {
    probe.record(n, job);
}

async fn options_are_stored_with_the_job_and_a_request_replaces_them(store: &Store) {
    let rig = Rig::on(store).await;
    let request = || rig.valir.enqueue(Invoice { n: 0 });
    let cases = [
        (rig.valir.enqueue(Note { n: 0 }), ("note", "default", 0, 20)),
        (request(), ("billing.invoice", "billing", -3, 4)),
        (request().queue("rush").priority(0).max_attempts(1), ("billing.invoice", "rush", 0, 1)),
    ];
    for (request, expected) in cases {
        let it = details(&rig.send(request).await).await.envelope;
        assert_eq!((&*it.name, &*it.queue, it.priority, it.max_attempts), expected);
    }
}

#[test]
fn derive_adds_to_the_payload_struct() {
    let job = Invoice { n: 7 };
    assert_eq!(job.clone(), job);
    assert_eq!(format!("{job:?}"), "Invoice { n: 7 }");
}

mod deeply {
    pub mod nested {
        #[valir::job]
        pub async fn add(a: u32, b: u32) -> valir::JobResult<u32> {
            Ok(a + b)
        }
    }
}

#[tokio::test]
async fn the_function_stays_callable() {
    assert_eq!(deeply::nested::add(2, 3).await.unwrap(), 5);
}

async fn the_stored_name_leaves_out_the_module(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.put(deeply::nested::Add { a: 2, b: 3 }).await;
    assert_eq!(details(&job).await.envelope.name, "add");

    rig.start().await;
    becomes(&job, None).await;
}

async fn a_job_stored_under_an_alias_still_runs(store: &Store) {
    let rig = Rig::on(store).await;
    for (n, name) in ["billing.invoice", "bill", "charge", "invoice"].into_iter().enumerate() {
        rig.send(rig.queue.enqueue_raw(name, format!(r#"{{"n":{n}}}"#))).await;
    }
    assert_eq!(rig.run_in_order().await, [0, 1, 2]);
    assert_eq!(rig.stats().await.unhandled, 1);
}

#[job]
async fn shaped(
    #[serde(rename = "N")] n: u32,
    #[serde(default)] extra: u32,
    _unused: Option<bool>,
    job: &JobContext,
    probe: &Probe,
) {
    probe.record(n + extra, job);
}

async fn serde_attributes_on_parameters_shape_the_payload(store: &Store) {
    let rig = Rig::on(store).await;
    let job = rig.put(Shaped { n: 1, extra: 2, unused: None }).await;
    assert_eq!(details(&job).await.envelope.payload, br#"{"N":1,"extra":2,"unused":null}"#);

    rig.send(rig.queue.enqueue_raw("shaped", r#"{"N":7}"#)).await;
    assert_eq!(rig.run_in_order().await, [3, 7]);
}

trait Mail: Send + Sync {
    fn send(&self, letter: String);
}

#[derive(Default)]
struct Outbox(Mutex<Vec<String>>);

impl Mail for Outbox {
    fn send(&self, letter: String) {
        self.0.lock().unwrap().push(letter);
    }
}

struct Signature(&'static str);

#[job(queue = "letters")]
async fn write_letter(
    mail: &dyn Mail,
    to: String,
    signature: &Signature,
    valir: &Valir,
) -> JobResult {
    mail.send(format!("{to}, from {}", signature.0));
    valir.enqueue(WritePostscript).await?;
    Ok(())
}

#[job(queue = "letters", blocking)]
fn write_postscript(outbox: &Outbox, signature: &Signature) {
    outbox.send(format!("PS from {}", signature.0));
}

async fn state_and_trait_objects_are_provided(store: &Store) {
    let (rig, outbox) = (Rig::on(store).await, Arc::new(Outbox::default()));
    rig.put(WriteLetter { to: "Ada".into() }).await;

    let worker = rig.valir.worker().queues(["letters"]).state(Signature("Bob"));
    let worker = worker.shared_state::<dyn Mail>(outbox.clone()).shared_state(outbox.clone());
    worker.drain_on_shutdown(true).start().await.unwrap().stop().await.unwrap();
    assert_eq!(*outbox.0.lock().unwrap(), ["Ada, from Bob", "PS from Bob"]);
}

#[job(queue = "mirror", max_attempts = 6, backoff = "1ms")]
async fn reflect(job: &JobContext, runs: &mpsc::UnboundedSender<JobContext>) -> JobResult {
    runs.send(job.clone())?;
    if job.attempt() == 1 { Err("once more".into()) } else { Ok(()) }
}

async fn the_job_context_describes_the_run(store: &Store) {
    let (rig, (sender, mut runs)) = (Rig::on(store).await, mpsc::unbounded_channel::<JobContext>());
    let delay = Duration::from_millis(10);
    let id = rig.valir.enqueue(Reflect).delay(delay).await.unwrap().id;
    let worker = rig.valir.worker().queues(["mirror"]).state(sender).name("mirror-1");
    let worker = worker.start().await.unwrap();

    let (first, second) = (runs.recv().await.unwrap(), runs.recv().await.unwrap());
    for (run, attempt) in [(&first, 1), (&second, 2)] {
        assert_eq!((run.id(), run.name(), run.queue()), (id, "reflect", "mirror"));
        assert_eq!((run.attempt(), run.max_attempts()), (attempt, 6));
        assert_eq!(run.worker_id(), worker.id());
    }
    assert!((SystemTime::now() - HOUR..SystemTime::now() + HOUR).contains(&first.enqueued_at()));
    assert_eq!(first.scheduled_for(), first.enqueued_at() + delay);
    assert_eq!(second.enqueued_at(), first.enqueued_at());
    assert!(second.scheduled_for() > first.scheduled_for());
    assert!(second.fencing_token() > first.fencing_token());
}

async fn a_blocking_job_leaves_the_runtime_free(store: &Store) {
    let rig = Rig::on(store).await;
    rig.worker().blocking_concurrency(4).start().await.unwrap();
    // More of them than the runtime has threads.
    rig.put_all((0..4).map(|n| crate::probe::HoldThread { n })).await;
    rig.probe.reach(4).await;

    becomes(&rig.put(Note { n: 4 }).await, None).await;
    assert_eq!(rig.counts().await, [0, 0, 4, 0]);
    rig.probe.open();
}
