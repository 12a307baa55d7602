//! Dead letters, grouped by their error.

use std::time::Duration;

use valir::{
    Valir,
    inspect::{Action, Filter},
};
use valir_tests::{Store, eventually, on_both_backends};

use crate::scene::{bury, claim, ids, ready};

on_both_backends!(
    errors_that_differ_in_numbers_ids_and_quotes_share_a_cause,
    a_cause_follows_its_letters_as_they_are_retried_and_deleted,
    jobs_that_crash_their_workers_share_a_cause,
);

async fn causes(valir: &Valir) -> Vec<(u64, String)> {
    let causes = valir.inspect().causes(10).await.unwrap();
    causes.into_iter().map(|cause| (cause.count, cause.latest.error.unwrap())).collect()
}

async fn errors_that_differ_in_numbers_ids_and_quotes_share_a_cause(store: &Store) {
    let valir = store.connect().await;
    let unknown = [
        r#"no user 7 (ada@example.com) in "north""#,
        r#"no user 81234 (bob@example.org) in "far south""#,
        r#"no user 3f9a-77 (c@d.e) in """#,
    ];
    bury(&valir, "a", [unknown[0], "HTTP 503 from 10.0.0.1", unknown[1], "HTTP 404 from 10.0.0.1"])
        .await;
    bury(&valir, "b", ["HTTP 503 from 10.0.0.2", unknown[2]]).await;
    let expected = [(3, unknown[2]), (2, "HTTP 503 from 10.0.0.2"), (1, "HTTP 404 from 10.0.0.1")];
    assert_eq!(causes(&valir).await, expected.map(|(count, error)| (count, error.into())));
    assert_eq!(valir.inspect().causes(1).await.unwrap()[0].latest.queue, "b");
}

async fn a_cause_follows_its_letters_as_they_are_retried_and_deleted(store: &Store) {
    let valir = store.connect().await;
    let a = bury(&valir, "a", ["timeout", "refused", "timeout"]).await;
    let b = bury(&valir, "b", ["timeout"]).await;
    let cause = valir.inspect().causes(1).await.unwrap()[0].id;
    let timeouts = Filter::new().cause(cause.to_string().parse().unwrap());
    assert_eq!(ids(&valir, &timeouts).await, [b[0], a[2], a[0]]);
    assert_eq!(ids(&valir, &timeouts.clone().queue("b")).await, b);

    assert!(valir.job(a[0]).retry().await.unwrap());
    claim(&valir, "a").await.fail("refused").await.unwrap();
    assert!(valir.job(b[0]).delete().await.unwrap());
    assert_eq!(causes(&valir).await, [(2, "refused".into()), (1, "timeout".into())]);

    let bulk = valir.inspect().bulk(Action::Delete, timeouts).await.unwrap();
    assert_eq!((bulk.total(), bulk.finish().await.unwrap()), (1, 1));
    assert_eq!(causes(&valir).await, [(2, "refused".into())]);
}

async fn jobs_that_crash_their_workers_share_a_cause(store: &Store) {
    let valir = store.connect().await;
    let jobs = ready(&valir, "q", 0..2).await;
    eventually("both have died", async || {
        drop(valir.queue("q").claim("test", Duration::from_millis(1)).await.unwrap());
        valir.queue("q").stats().await.unwrap().dead == 2
    })
    .await;
    let found = causes(&valir).await;
    assert!(matches!(&found[..], [(2, error)] if error.contains("crashing")), "{found:?}");
    assert_eq!(valir.inspect().bulk_by_id(Action::Retry, jobs).finish().await.unwrap(), 2);
    assert_eq!(causes(&valir).await, []);
}
