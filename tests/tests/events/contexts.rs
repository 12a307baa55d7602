//! Context travels with an event, and on from its handlers.

use valir::{JobResult, Valir, event, event_handler, job};
use valir_tests::{Store, on_both_backends};

use crate::{
    audience::Audience,
    stage::{Log, RequestId, Tenant, assert_mentions},
};

fn in_scope() -> String {
    format!("{:?} {:?}", Tenant::current().map(|it| it.0), RequestId::current().map(|it| it.0))
}

#[event]
struct Visited;

#[event]
struct Counted;

#[event_handler(subscription = "visits")]
async fn visited(_event: Visited, valir: &Valir, log: &Log) -> JobResult {
    log.note(format!("visited {}", in_scope()));
    valir.publish(Counted).await?;
    Ok(())
}

#[event_handler(subscription = "counts")]
async fn counted(_event: Counted, valir: &Valir) -> JobResult {
    valir.enqueue(Report).await?;
    Ok(())
}

#[job(queue = "reports")]
async fn report(log: &Log) {
    log.note(format!("report {}", in_scope()));
}

#[event_handler(subscription = "tenants", max_attempts = 1)]
async fn of_a_tenant(_event: Visited, tenant: &Tenant, log: &Log) {
    log.note(format!("tenant {}", tenant.0));
}

on_both_backends!(
    contexts_pass_through_events_to_the_jobs_that_follow,
    a_raw_subscription_runs_in_its_events_contexts_and_no_others,
    a_missing_context_fails_only_the_subscription_that_needs_it,
);

async fn contexts_pass_through_events_to_the_jobs_that_follow(store: &Store) {
    let audience = Audience::new(store, "Visited").await;
    audience.serve(&["visits", "counts", "reports"]).await;
    let request = RequestId(9).sync_scope(|| audience.valir.publish(Visited));
    request.context(Tenant(7)).await.unwrap();
    audience.log.seen("report Some(7) Some(9)").await;
    assert_eq!(audience.log.lines()[0], "visited Some(7) Some(9)");
}

async fn a_raw_subscription_runs_in_its_events_contexts_and_no_others(store: &Store) {
    let audience = Audience::new(store, "news").await;
    let (worker, log) = (audience.worker(&[]).concurrency(1), audience.log.clone());
    let note = move |_| {
        let log = log.clone();
        async move { log.note(in_scope()) }
    };
    let subscribe = async { worker.start().await?.subscribe("news", "reader", note).await };
    RequestId(1).scope(subscribe).await.unwrap();

    Tenant(7).scope(audience.publish(1)).await;
    audience.publish(2).await;
    assert_eq!(audience.finished(&["reader"]).await, ["Some(7) None", "None None"]);
}

async fn a_missing_context_fails_only_the_subscription_that_needs_it(store: &Store) {
    let (audience, both) = (Audience::new(store, "Visited").await, &["visits", "tenants"]);
    audience.serve(both).await;
    audience.valir.publish(Visited).await.unwrap();
    assert_eq!(audience.finished(both).await, ["visited None None"]);
    let dead = audience.queue("tenants").dead().await.unwrap();
    assert_mentions(&dead[0].error().unwrap(), &["Tenant"]);
}
