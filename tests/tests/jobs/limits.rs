//! Up to a limit everything works. Past it the call fails, names the limit, and stores nothing.

use std::time::Duration;

use serde_json::{Value, json};
use valir::{Enqueue, Error, JobContext, Valir, job};
use valir_tests::{Store, on_both_backends};

use crate::{
    probe::{Note, Probe},
    rig::{Rig, assert_says, becomes, details},
};

on_both_backends!(
    by_default_a_payload_may_have_10_mib,
    max_payload_moves_the_limit_for_typed_jobs_and_batches,
    payloads_of_every_size_survive_a_retry_and_the_dead_letters,
    names_may_have_256_bytes_and_keys_1_kib,
    an_empty_name_or_key_is_refused,
    whatever_depth_enqueue_accepts_a_worker_decodes,
    a_number_that_json_cannot_hold_is_refused,
    numbers_come_back_exactly,
    the_largest_settings_mean_no_limit,
);

async fn assert_over(request: Enqueue, expected: usize) {
    let error = request.await.unwrap_err();
    let is_one_over = |size, limit| (size, limit) == (expected + 1, expected);
    assert!(
        matches!(error, Error::TooLarge { size, limit, .. } if is_one_over(size, limit)),
        "{error}"
    );
    assert_says(&error, &[&expected.to_string()]);
}

async fn by_default_a_payload_may_have_10_mib(store: &Store) {
    const LIMIT: usize = 10 << 20;
    let rig = Rig::on(store).await;
    assert_over(rig.queue.enqueue_raw("big", vec![7; LIMIT + 1]), LIMIT).await;
    assert_eq!(rig.counts().await, [0; 4]);

    rig.send(rig.queue.enqueue_raw("big", vec![7; LIMIT])).await;
    let is_whole = rig.claim().await.envelope().payload == vec![7; LIMIT];
    assert!(is_whole);
}

async fn max_payload_moves_the_limit_for_typed_jobs_and_batches(store: &Store) {
    let limit = r#"{"n":9}"#.len();
    let rig = Rig::with(store, Valir::builder().max_payload(limit)).await;
    assert_over(rig.valir.enqueue(Note { n: 10 }), limit).await;
    let batch = rig.valir.enqueue_batch([Note { n: 1 }, Note { n: 10 }]).await;
    assert_says(&batch.unwrap_err(), &["payload", "note"]);

    rig.put(Note { n: 9 }).await;
    assert_eq!(rig.run_in_order().await, [9]);
}

async fn payloads_of_every_size_survive_a_retry_and_the_dead_letters(store: &Store) {
    let around_each_power_of_two = (1..=20).flat_map(|power| [(1 << power) - 1, 1 << power]);
    let payloads: Vec<Vec<u8>> =
        around_each_power_of_two.map(|size| (0..=250).cycle().take(size).collect()).collect();
    for rig in Rig::each_way(store).await {
        let request = |payload: &Vec<u8>| {
            rig.queue.enqueue_raw("blob", &**payload).max_attempts(2).backoff(Duration::ZERO)
        };
        rig.send_all(payloads.iter().map(request)).await;
        let worker = rig.worker().concurrency(1).handle_raw("blob", |_, _| async { Err("no") });
        worker.start().await.unwrap();
        rig.reach([0, 0, 0, 40]).await;

        let (mut kept, mut next) = (Vec::new(), Some(rig.queue.dead().await.unwrap()));
        while let Some(page) = next {
            next = page.next_page().await.unwrap();
            kept.extend(page.into_iter().map(|dead| dead.envelope.payload));
        }
        kept.sort_by_key(Vec::len);
        let are_whole = kept == payloads;
        assert!(are_whole);
    }
}

async fn names_may_have_256_bytes_and_keys_1_kib(store: &Store) {
    let rig = Rig::on(store).await;
    let (name, key) = ("é".repeat(128), "é".repeat(512));
    let (long_name, long_key) = (format!("{name}x"), format!("{key}x"));
    assert_over(rig.queue.enqueue_raw(&long_name, ""), 256).await;
    assert_over(rig.valir.queue(&long_name).enqueue_raw("a", ""), 256).await;
    assert_over(rig.valir.enqueue(Note { n: 0 }).queue(&long_name), 256).await;
    assert_over(rig.valir.enqueue(Note { n: 0 }).idempotency_key(long_key), 1024).await;
    assert_says(&rig.valir.queue(&long_name).pause().await.unwrap_err(), &["256"]);
    assert_eq!(rig.counts().await, [0; 4]);

    let job = rig.send(rig.valir.queue(&name).enqueue_raw(&name, "").idempotency_key(&key)).await;
    let it = details(&job).await.envelope;
    assert_eq!((&it.name, &it.queue, it.idempotency_key), (&name, &name, Some(key)));
}

async fn an_empty_name_or_key_is_refused(store: &Store) {
    let rig = Rig::on(store).await;
    let cases = [
        (rig.queue.enqueue_raw("", ""), "job name"),
        (rig.valir.queue("").enqueue_raw("a", ""), "queue name"),
        (rig.valir.enqueue(Note { n: 0 }).idempotency_key(""), "idempotency key"),
    ];
    for (request, what) in cases {
        assert_says(&request.await.unwrap_err(), &[what, "empty"]);
    }
    assert_eq!(rig.counts().await, [0; 4]);
}

#[job(max_attempts = 1)]
async fn nest(depth: u32, _value: Value, job: &JobContext, probe: &Probe) {
    probe.record(depth, job);
}

async fn whatever_depth_enqueue_accepts_a_worker_decodes(store: &Store) {
    let rig = Rig::on(store).await;
    let (mut value, mut accepted) = (json!(0), Vec::new());
    for depth in 1..200 {
        value = if depth % 2 == 0 { json!([value]) } else { json!({ "a": value }) };
        match rig.valir.enqueue(Nest { depth, value: value.clone() }).await {
            Ok(_) => accepted.push(depth),
            Err(error) => assert_says(&error, &["nested", "limit"]),
        }
    }
    assert!((100..199).contains(&accepted.len()));
    assert_eq!(rig.run_in_order().await, accepted);
}

#[job(max_attempts = 1)]
async fn compare(floats: Vec<f64>, bits: Vec<u64>, wide: i128) {
    assert_eq!(floats.into_iter().map(f64::to_bits).collect::<Vec<_>>(), bits);
    assert_eq!(wide, i128::MIN);
}

fn comparison(floats: Vec<f64>) -> Compare {
    Compare { bits: floats.iter().map(|float| float.to_bits()).collect(), floats, wide: i128::MIN }
}

async fn a_number_that_json_cannot_hold_is_refused(store: &Store) {
    let rig = Rig::on(store).await;
    for float in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let error = rig.valir.enqueue(comparison(vec![1.0, float])).await.unwrap_err();
        assert_says(&error, &["compare", "NaN"]);
    }
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn numbers_come_back_exactly(store: &Store) {
    let (rig, mut random) = (Rig::on(store).await, fastrand::Rng::with_seed(1));
    let any = (0..1000).map(|_| f64::from_bits(random.u64(..))).filter(|float| float.is_finite());
    rig.put(comparison(any.chain([-0.0, f64::MAX, f64::MIN_POSITIVE]).collect())).await;
    rig.run_in_order().await;
    assert_eq!(rig.counts().await, [0; 4]);
}

async fn the_largest_settings_mean_no_limit(store: &Store) {
    let builder = Valir::builder().lease(Duration::MAX).retry_for(Duration::MAX);
    let builder = builder.idempotency_window(Duration::MAX).keep_results(Duration::MAX);
    let rig = Rig::with(store, builder.max_payload(usize::MAX)).await;
    let worker = rig.worker().concurrency(usize::MAX).blocking_concurrency(usize::MAX);
    let worker = worker.queue_concurrency("default", usize::MAX).start().await.unwrap();

    let request = rig.valir.enqueue(Note { n: 0 }).max_attempts(u32::MAX).backoff(Duration::MAX);
    becomes(&rig.send(request.idempotency_key("a")).await, None).await;
    worker.stop().await.unwrap();
}
