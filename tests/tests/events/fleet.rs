//! Three publishers and three workers, each a process, and one of each is killed.

use std::{collections::BTreeSet, time::Duration};

use valir_tests::eventually;

use crate::service::Site;

const ALL: &[&str] = &["plain", "ordered", "chained"];
const LEASE: Duration = Duration::from_secs(2);

#[tokio::test]
async fn every_subscription_gets_every_event_although_a_publisher_and_a_worker_are_killed() {
    let site = Site::new("Ticked", LEASE).await;
    let audience = &site.audience;
    let mut doomed_worker = site.worker(ALL).await;
    let mut doomed_publisher = site.launch(&["publish", "2000", "1000000"]);
    // Until it has died there is no other worker, so it takes events with it.
    site.notes("plain", 2020).await;
    eventually("the worker is stopped in the middle of an event", async || {
        doomed_worker.thaw();
        tokio::time::sleep(Duration::from_millis(10)).await;
        doomed_worker.freeze();
        audience.stats("plain").await.running > 0
    })
    .await;
    let publishers =
        [["publish", "0", "300"], ["publish", "1000", "1300"]].map(|it| site.launch(&it));
    let _workers = [site.worker(ALL).await, site.worker(ALL).await];
    doomed_worker.kill();
    site.notes("published", 100).await;
    doomed_publisher.kill();
    for mut publisher in publishers {
        assert!(publisher.exited().await.success());
    }
    audience.finished(ALL).await;

    let events = |step| BTreeSet::from_iter(site.noted(step));
    let (published, delivered) = (events("published"), events("plain"));
    assert!(published.len() > 620 && published.is_subset(&delivered));
    // The kill may have come between a publish and its note. That event too is everywhere.
    assert!(delivered.len() <= published.len() + 1);
    for step in ["ordered", "first", "second"] {
        assert_eq!(events(step), delivered, "{step}");
    }
    let mut ordered = site.noted("ordered");
    ordered.sort_by_key(|n| n / 1000);
    assert!(ordered.is_sorted(), "{ordered:?}");
}
