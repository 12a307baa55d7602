//! How spans in several processes hang together, and what they say.

use std::time::Duration;

use opentelemetry::{
    Context,
    trace::{SpanContext, TraceContextExt, TraceFlags},
};
use tracing::{Instrument, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use valir::{Error, Valir, WhenFull, debounce, job, with_current_context};
use valir_telemetry_tests::{Charge, Ship};
use valir_tests::Server;

use crate::{
    collector::{ENDPOINT, Span, attributes, each, find},
    service::{LEASE, Service, connect},
};

const SECRET: &str = "12 Secret Street";

#[job(queue = "local", unique)]
async fn refresh() {}

#[job(queue = "local")]
#[debounce("1s", key = (), collect = ids)]
async fn index(ids: Vec<u32>) {
    drop(ids);
}

/// Returns the trace context that its own work would pass on.
#[job(queue = "local")]
async fn reveal() -> valir::JobResult<(String, bool, String)> {
    let span = tracing::Span::current().context().span().span_context().clone();
    Ok((span.trace_id().to_string(), span.is_sampled(), span.trace_state().header()))
}

/// Does `work` in a new trace, and returns its root as the collector got it.
pub async fn request<T>(work: impl Future<Output = T>) -> (Span, T) {
    let _exporting = &*ENDPOINT;
    let span = info_span!(parent: None, "request");
    let id = span.context().span().span_context().span_id().to_string();
    let output = work.instrument(span).await;
    (find("the request", |span| span.id == id).await, output)
}

fn ship() -> Ship {
    Ship { address: SECRET.into() }
}

/// Its service, its kind, and what it says under the conventions.
pub fn summary(span: &Span) -> String {
    let keys = ["system", "operation.name", "operation.type", "destination.name"];
    let said = keys.map(|key| span.says(&format!("messaging.{key}")));
    format!("{} {} {}", span.service, span.kind, said.join(" "))
}

#[tokio::test]
async fn a_trace_follows_a_job_and_its_event_into_another_process() {
    let server = Server::start();
    let (valir, _service) = (connect(&server).await, Service::start(&server, LEASE).await);
    let (root, job) = request(async { valir.enqueue(ship()).await.unwrap() }).await;

    let enqueue = root.child("enqueue orders").await;
    let run = enqueue.child("process orders").await;
    let publish = run.child("publish order.shipped").await;
    let delivery = publish.child("process order.shipped").await;
    let spans = [&enqueue, &run, &publish, &delivery];
    assert_eq!(
        spans.map(summary),
        [
            "web producer valir enqueue send orders",
            "worker consumer valir process process orders",
            "worker producer valir publish send order.shipped",
            "worker consumer valir process process order.shipped",
        ]
    );
    let [stored, ran, published, delivered] = spans.map(|span| span.says("messaging.message.id"));
    assert_eq!((stored, ran, delivered), (&*job.id.to_string(), stored, published));
    assert!(!published.is_empty() && run.links == [enqueue.id.clone()]);
    assert_eq!(delivery.says("messaging.destination.subscription.name"), "mail");
    for span in spans {
        assert!(span.error().is_none() && !span.raw.to_string().contains(SECRET), "{span:?}");
    }

    let claim = find("the claim", |it| it.name == "claim orders" && it.links.contains(&enqueue.id));
    assert_eq!(summary(&claim.await), "worker client valir claim receive orders");
    let complete = find("settling", |it| it.name == "complete orders" && it.service == "worker");
    assert_eq!(summary(&complete.await), "worker client valir complete settle orders");
}

#[tokio::test]
async fn each_failed_attempt_records_its_error() {
    let valir = Valir::in_memory();
    let (root, _) = request(async { valir.enqueue(Charge).await.unwrap() }).await;
    valir.worker().run_until_idle().await.unwrap();

    let enqueue = root.child("enqueue orders").await;
    for attempt in ["1", "2"] {
        let run =
            find("the run", |it| it.parent == enqueue.id && it.says("job.attempt") == attempt)
                .await;
        assert_eq!(
            (run.error(), run.says("error.type")),
            (Some("the card was declined"), "_OTHER")
        );
        let exception = each(&run.raw["events"]).find(|event| event["name"] == "exception");
        assert_eq!(attributes(exception.unwrap())["exception.message"], "the card was declined");
    }
}

#[tokio::test]
async fn a_request_that_fails_records_its_error() {
    let valir =
        Valir::builder().max_len("orders", 1, WhenFull::Fail).connect("memory://").await.unwrap();
    let (root, ()) = request(async {
        valir.enqueue_batch([ship(), ship(), ship()]).await.unwrap_err();
        valir.publish_raw("", "1").blocking().unwrap_err();
    })
    .await;
    let batch = root.child("enqueue orders").await;
    assert_eq!(batch.says("messaging.batch.message_count"), "3");
    assert!(batch.error().unwrap().contains("is full"));
    assert!(root.child("publish ").await.error().unwrap().contains("topic"));
}

#[tokio::test]
async fn a_raw_consumer_gets_claim_and_complete_spans() {
    let (valir, lease) = (Valir::in_memory(), Duration::from_millis(1));
    let queue = valir.queue("raw");
    let (root, late) = request(async {
        queue.enqueue_raw("any", "1").await.unwrap();
        let first = queue.claim("one", lease).await.unwrap().unwrap();
        valir_tests::eventually("it expires", async || {
            queue.claim("two", LEASE).await.unwrap().is_some()
        })
        .await;
        first.complete().await
    })
    .await;
    assert!(matches!(late, Err(Error::LeaseLost(_))));
    assert_eq!(root.child("claim raw").await.links, [root.child("enqueue raw").await.id]);
    assert!(root.child("complete raw").await.error().unwrap().contains("was lost"));
}

#[tokio::test]
async fn calls_from_different_traces_still_merge_and_the_run_links_to_each() {
    let (valir, mut enqueues) = (Valir::in_memory(), Vec::new());
    for n in 0..3 {
        let unique = request(async { valir.enqueue(Refresh).await.unwrap() }).await.1;
        assert_eq!(unique.is_duplicate, n > 0);
        let (root, _) =
            request(async { valir.enqueue(Index { ids: vec![n] }).await.unwrap() }).await;
        enqueues.push(root.child("enqueue local").await);
    }
    assert_eq!(valir.worker().run_until_idle().await.unwrap().succeeded, 2);
    let run = enqueues[2].child("process local").await;
    assert!(enqueues.iter().all(|enqueue| run.links.contains(&enqueue.id)), "{run:?}");
}

#[tokio::test]
async fn a_job_that_is_due_much_later_starts_a_trace_of_its_own_with_a_link() {
    let (valir, day) = (Valir::in_memory(), Duration::from_hours(24));
    let (root, _) = request(async { valir.enqueue(Refresh).delay(day).await.unwrap() }).await;
    valir.worker().run_until_idle().await.unwrap();

    let enqueue = root.child("enqueue local").await;
    let run =
        find("the run", |it| it.name == "process local" && it.links.contains(&enqueue.id)).await;
    assert!(run.trace != root.trace && run.parent.is_empty(), "{run:?}");
}

#[tokio::test]
async fn closures_and_spawned_tasks_stay_in_the_trace() {
    let valir = Valir::in_memory();
    let worker = valir.worker().without_queues().start().await.unwrap();
    let (root, ()) = request(async {
        worker.submit("warm-cache", |_| async {}).await.unwrap().await.unwrap();
        let task = with_current_context(async move { valir.enqueue(Refresh).await.unwrap() });
        tokio::spawn(task).await.unwrap();
    })
    .await;
    assert_eq!(root.child("warm-cache").await.kind, "other");
    assert_eq!(root.child("enqueue local").await.kind, "producer");
}

#[tokio::test]
async fn the_sampling_decision_and_the_trace_state_travel_under_any_codec() {
    let _exporting = &*ENDPOINT;
    let valir = Valir::builder().codec(valir::MessagePack).connect("memory://").await.unwrap();
    let state = "vendor=7".parse().unwrap();
    let caller = SpanContext::new(0xabc.into(), 1.into(), TraceFlags::NOT_SAMPLED, true, state);
    let span = info_span!("request");
    span.set_parent(Context::new().with_remote_span_context(caller)).unwrap();
    let job = span.in_scope(|| valir.enqueue(Reveal)).track().await.unwrap();

    valir.worker().run_until_idle().await.unwrap();
    assert_eq!(job.result().await.unwrap(), (format!("{:032x}", 0xabc), false, "vendor=7".into()));
}

#[tokio::test]
async fn a_schedule_is_the_same_under_another_trace_and_its_ticks_link_to_the_first() {
    let (valir, day) = (Valir::in_memory(), Duration::from_hours(24));
    let store = || async {
        valir.schedule("daily").every(day).job(Reveal).await.unwrap();
        // A claim stores the next tick.
        assert!(valir.queue("local").claim("planner", LEASE).await.unwrap().is_none());
        valir.schedules(None).await.unwrap()[0].tick.unwrap()
    };
    let (root, tick) = request(store()).await;
    assert_eq!(request(store()).await.1, tick);

    assert_eq!(valir.worker().run_for(day).await.unwrap().succeeded, 1);
    let run = find("the tick", |it| it.name == "process local" && it.links.contains(&root.id));
    assert_ne!(run.await.trace, root.trace);
}
