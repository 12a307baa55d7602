//! Two programs, or two releases of one, on the same topics.

use valir::{event, event_handler};
use valir_tests::{PATIENCE, Process, Signal, eventually, soon};

use crate::{service::Site, stage::Log};

#[event]
struct Renamed(u64);

/// The other service knows only the old name.
#[event_handler(subscription = "new-name", alias = "old-name")]
async fn after_the_rename(event: Renamed, log: &Log) {
    log.note(event.0);
}

#[event]
struct Tallied(u64);

/// In the other service it is not serial.
#[event_handler(subscription = "tally", serial)]
async fn tally(event: Tallied, log: &Log) {
    log.pause_at(event.0).await;
}

#[event]
struct Shipped(u64);

/// The other service links `pack` and `label`.
#[event_handler(subscription = "warehouse")]
async fn pack(event: Shipped, log: &Log) {
    log.note(format!("pack {}", event.0));
}

/// The other service links `declare`, and not this.
#[event_handler(subscription = "customs")]
async fn inspect(event: Shipped, log: &Log) {
    log.note(format!("inspect {}", event.0));
}

/// Only the other service has handlers for these.
#[event(key = n / 1000)]
struct Ticked {
    n: u64,
}

#[event]
struct Flashed(u64);

const NAMES: &[&str] = &["old-name", "new-name"];

async fn stop(mut worker: Process) {
    worker.signal(Signal::SIGTERM);
    assert!(worker.exited().await.success());
}

#[tokio::test]
async fn a_rolling_deploy_that_renames_a_subscription_loses_and_repeats_nothing() {
    let site = Site::new("Renamed", PATIENCE).await;
    let (audience, mut numbers) = (&site.audience, 0..);
    let mut publish = async || {
        for n in numbers.by_ref().take(10) {
            assert_eq!(audience.valir.publish(Renamed(n)).await.unwrap().subscriptions, 1);
        }
    };
    let old = site.worker(&["old-name"]).await;
    publish().await;
    site.notes("old", 9).await;
    stop(old).await;
    publish().await;
    assert_eq!(audience.waiting(NAMES).await, [10, 0]);

    audience.serve(&["new-name"]).await;
    publish().await;
    // A worker of the old release restarts in the middle of the deploy.
    let old = site.worker(&["old-name"]).await;
    publish().await;
    stop(old).await;
    publish().await;

    let by_new = audience.finished(NAMES).await;
    let mut runs = site.noted("old");
    runs.extend(by_new.iter().map(|n| n.parse::<u64>().unwrap()));
    runs.sort_unstable();
    assert_eq!(runs, (0..50).collect::<Vec<_>>());
}

#[tokio::test]
async fn unsubscribe_also_deletes_the_events_that_wait_under_an_alias() {
    let site = Site::new("Renamed", PATIENCE).await;
    let audience = &site.audience;
    stop(site.worker(&["old-name"]).await).await;
    audience.publish(1).await;
    audience.queue("old-name").pause().await.unwrap();
    audience.serve(&["new-name"]).await.stop().await.unwrap();
    audience.publish(2).await;
    assert_eq!(audience.waiting(NAMES).await, [1, 1]);

    assert!(audience.unsubscribe("new-name").await);
    assert_eq!(audience.waiting(NAMES).await, [0, 0]);
}

#[tokio::test]
async fn serial_holds_although_the_last_worker_to_start_was_of_a_release_without_it() {
    let site = Site::new("Tallied", PATIENCE).await;
    let audience = &site.audience;
    audience.serve(&["tally"]).await;
    stop(site.worker(&["tally"]).await).await;
    for n in 0..3 {
        audience.valir.publish(Tallied(n)).await.unwrap();
    }
    soon(audience.log.seen("0")).await;
    eventually("the others are held", async || audience.stats("tally").await.held == 2).await;
    audience.log.note("go");
    assert_eq!(audience.finished(&["tally"]).await, ["0", "go", "1", "2"]);
}

#[tokio::test]
async fn a_publisher_that_links_no_handler_keeps_a_serial_subscription_in_order() {
    let site = Site::new("Ticked", PATIENCE).await;
    let audience = &site.audience;
    stop(site.worker(&["ordered"]).await).await;
    for n in (0..50).chain([1001]) {
        assert_eq!(audience.valir.publish(Ticked { n }).await.unwrap().subscriptions, 1);
    }
    let stats = audience.stats("ordered").await;
    assert_eq!((stats.ready, stats.held), (2, 49));

    let _workers = [site.worker(&["ordered"]).await, site.worker(&["ordered"]).await];
    audience.finished(&["ordered"]).await;
    let mut runs = site.noted("ordered");
    runs.retain(|n| *n != 1001);
    assert_eq!(runs, (0..50).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_service_that_lacks_a_step_leaves_the_event_to_one_that_has_them_all() {
    let site = Site::new("Shipped", PATIENCE).await;
    let _other = site.worker(&["warehouse"]).await;
    site.audience.serve(&["warehouse"]).await;
    for n in 0..200 {
        site.audience.valir.publish(Shipped(n)).await.unwrap();
    }
    assert_eq!(site.audience.finished(&["warehouse"]).await, [""; 0]);
    assert_eq!((site.noted("pack").len(), site.noted("label").len()), (200, 200));
}

#[tokio::test]
async fn an_event_waits_while_each_service_lacks_a_step_of_the_other() {
    let site = Site::new("Shipped", PATIENCE).await;
    let (audience, other) = (&site.audience, site.worker(&["customs"]).await);
    audience.serve(&["customs"]).await;
    audience.valir.publish(Shipped(1)).await.unwrap();
    eventually("it waits", async || audience.stats("customs").await.unhandled == 1).await;

    stop(other).await;
    assert_eq!(audience.finished(&["customs"]).await, ["inspect 1"]);
    assert!(site.noted("declare").is_empty());
}

#[tokio::test]
async fn a_publisher_that_links_no_handler_broadcasts_to_every_process() {
    let site = Site::new("Flashed", PATIENCE).await;
    site.audience.valir.publish(Flashed(0)).await.unwrap();
    let _workers = [site.worker(&[]).await, site.worker(&["plain"]).await];
    site.audience.valir.publish(Flashed(1)).await.unwrap();
    eventually("both have heard", async || site.noted("flash").len() >= 2).await;
    assert_eq!(site.noted("flash"), [1, 1]);
}
