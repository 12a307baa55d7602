//! Locks, while nothing fails.

use std::{
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{future::try_join_all, poll};
use tokio::{task::yield_now, time::timeout};
use valir::{Error, Valir};
use valir_tests::{Proxy, Server, Store, eventually, on_both_backends, soon};

use crate::scene::{AWKWARD, LONG, assert_refused, connect, keys, ms, two_clients, waiters};

on_both_backends!(
    a_lock_has_one_holder_until_it_is_released,
    dropping_the_guard_releases_the_lock,
    contenders_never_overlap_and_their_tokens_grow,
    a_wait_ends_at_its_timeout_and_leaves_the_line,
    an_acquire_that_is_dropped_leaves_nothing_behind,
    lock_all_in_opposite_orders_does_not_deadlock,
    lock_all_takes_every_lock_or_none,
    awkward_keys_collide_with_nothing,
    nonsense_is_refused,
);

async fn is_free(valir: &Valir, key: &str) -> bool {
    let Some(guard) = valir.lock(key).try_acquire().await.unwrap() else { return false };
    guard.release().await.is_ok()
}

async fn a_lock_has_one_holder_until_it_is_released(store: &Store) {
    let [one, other] = two_clients(store).await;
    let guard = one.lock("a").acquire().await.unwrap();
    assert_eq!(guard.key(), "a");
    assert!(!is_free(&other, "a").await && !is_free(&one, "a").await);
    assert!(is_free(&other, "b").await);
    guard.extend(LONG).await.unwrap();
    assert!(!guard.is_lost());

    let owner = guard.owner();
    guard.release().await.unwrap();
    assert_ne!(other.lock("a").try_acquire().await.unwrap().unwrap().owner(), owner);
}

async fn dropping_the_guard_releases_the_lock(store: &Store) {
    let [one, other] = two_clients(store).await;
    let guard = one.lock("a").ttl(LONG).acquire().await.unwrap();
    std::thread::spawn(|| drop(guard)).join().unwrap();
    eventually("the lock is free", async || is_free(&other, "a").await).await;
}

async fn contenders_never_overlap_and_their_tokens_grow(store: &Store) {
    let (clients, seen) =
        (two_clients(store).await, Arc::new((AtomicBool::new(false), Mutex::new(vec![]))));
    let contend = |valir: &Valir| {
        let (valir, seen) = (valir.clone(), seen.clone());
        tokio::spawn(async move {
            for _ in 0..25 {
                let guard = valir.lock("a").acquire().await.unwrap();
                assert!(!seen.0.swap(true, Ordering::SeqCst));
                seen.1.lock().unwrap().push(guard.fencing_token());
                yield_now().await;
                seen.0.store(false, Ordering::SeqCst);
            }
        })
    };
    try_join_all(clients.iter().cycle().take(8).map(contend)).await.unwrap();
    let tokens = seen.1.lock().unwrap();
    assert!(tokens.len() == 200 && tokens.is_sorted_by(|a, b| a < b));
}

async fn a_wait_ends_at_its_timeout_and_leaves_the_line(store: &Store) {
    let [one, other] = two_clients(store).await;
    let guard = one.lock("a").timeout(Duration::ZERO).acquire().await.unwrap();
    let began = std::time::Instant::now();
    let late = other.lock("a").timeout(ms(50)).acquire().await;
    assert!(matches!(late, Err(Error::LockTimeout { key, .. }) if key == "a"));
    assert!(began.elapsed() >= ms(50));
    guard.release().await.unwrap();
    assert!(is_free(&other, "a").await);
}

async fn an_acquire_that_is_dropped_leaves_nothing_behind(store: &Store) {
    let valir = store.connect().await;
    for round in 0..50 {
        let guard = valir.lock("a").ttl(LONG).acquire().await.unwrap();
        let _held_or_released = (round % 2 == 0).then_some(guard);
        let _sent_at_most = poll!(pin!(valir.lock("a").ttl(LONG).acquire()));
    }
    eventually("the lock is free", async || is_free(&valir, "a").await).await;
}

async fn lock_all_in_opposite_orders_does_not_deadlock(store: &Store) {
    let [one, other] = two_clients(store).await;
    let repeat = async |valir: Valir, keys: [&str; 4]| {
        for _ in 0..50 {
            let guards = valir.lock_all(keys).acquire().await.unwrap();
            assert_eq!(guards.iter().map(valir::LockGuard::key).collect::<String>(), "abc");
            guards.release().await.unwrap();
        }
    };
    tokio::join!(repeat(one, ["a", "b", "c", "a"]), repeat(other, ["c", "b", "a", "c"]));
}

async fn lock_all_takes_every_lock_or_none(store: &Store) {
    let valir = store.connect().await;
    let b = valir.lock("b").acquire().await.unwrap();
    assert!(valir.lock_all(["a", "b"]).try_acquire().await.unwrap().is_none());
    assert!(is_free(&valir, "a").await);
    assert_refused(valir.lock_all(["a", "b"]).ttl(LONG).timeout(ms(10)).acquire().await, "\"b\"");
    eventually("a is free", async || is_free(&valir, "a").await).await;

    let token = b.fencing_token();
    b.release().await.unwrap();
    let both = valir.lock_all(["a", "b"]).try_acquire().await.unwrap().unwrap();
    assert!(both.fencing_token("b").unwrap() > token && both.fencing_token("c").is_none());
    both.extend(LONG).await.unwrap();
    assert!(!is_free(&valir, "a").await && !is_free(&valir, "b").await);
}

async fn awkward_keys_collide_with_nothing(store: &Store) {
    let valir = store.connect().await;
    let guards = valir.lock_all(AWKWARD).ttl(Duration::MAX).try_acquire().await.unwrap().unwrap();
    assert_eq!(guards.len(), AWKWARD.len());
    let elsewhere = store.connect_with(Valir::builder().namespace("other")).await;
    assert!(is_free(&elsewhere, AWKWARD[0]).await);
}

async fn nonsense_is_refused(store: &Store) {
    let valir = store.connect().await;
    assert_refused(valir.lock("a").ttl(Duration::ZERO).acquire().await, "`ttl`");
    assert_refused(valir.lock("").try_acquire().await, "empty");
    assert_refused(valir.lock("k".repeat(1025)).acquire().await, "limit of 1024");
    let guard = valir.lock("a").acquire().await.unwrap();
    assert_refused(guard.extend(Duration::ZERO).await, "zero");
}

#[tokio::test]
async fn waiters_get_the_lock_in_the_order_they_came() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    let holder = valir.lock("a").acquire().await.unwrap();
    let mut turns = Vec::new();
    for count in 1..=6 {
        let request = connect(server.url()).await.lock("a");
        turns.push(tokio::spawn(async { request.acquire().await.unwrap().fencing_token() }));
        waiters(&server, count).await;
    }
    holder.release().await.unwrap();
    let latecomer = soon(valir.lock("a").acquire()).await.unwrap().fencing_token();
    let tokens = try_join_all(turns).await.unwrap();
    assert!(tokens.is_sorted() && tokens[5] < latecomer);
}

#[tokio::test(start_paused = true)]
async fn in_memory_too_waiters_keep_their_order_and_time_takes_no_lock_away() {
    let valir = Valir::in_memory();
    let holder = valir.lock("a").ttl(ms(100)).acquire().await.unwrap();
    let (mut first, mut second) =
        (pin!(valir.lock("a").acquire()), pin!(valir.lock("a").acquire()));
    assert!(timeout(LONG, &mut first).await.is_err() && poll!(&mut second).is_pending());
    drop(holder);
    assert!(poll!(&mut second).is_pending() && !is_free(&valir, "a").await);
    drop(first.await.unwrap());
    drop(second.await.unwrap());
}

#[tokio::test]
async fn a_release_wakes_the_waiter_without_its_timer() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    let holder = valir.lock("a").ttl(LONG).acquire().await.unwrap();
    let waiter = tokio::spawn(valir.lock("a").ttl(LONG).acquire());
    waiters(&server, 1).await;
    let channels = || server.call::<Vec<String>>(&["PUBSUB", "CHANNELS"]);
    eventually("it listens", async || !channels().is_empty()).await;

    // A blocking task keeps paused time from advancing, so that no timer fires.
    let (_until_the_end, ended) = std::sync::mpsc::channel::<()>();
    let gave_up = tokio::task::spawn_blocking(move || ended.recv_timeout(valir_tests::PATIENCE));
    tokio::time::pause();
    holder.release().await.unwrap();
    drop(waiter.await.unwrap().unwrap());
    assert!(!gave_up.is_finished());
}

#[tokio::test]
async fn taking_and_releasing_are_one_command_each() {
    let server = Server::with(&[]);
    let proxy = Proxy::to(&server);
    let valir = connect(proxy.url()).await;
    assert!(is_free(&valir, "loads the library").await);
    let before = proxy.commands();
    assert!(is_free(&valir, "a").await);
    assert_eq!(proxy.commands() - before, 2);
}

#[tokio::test]
async fn released_locks_leave_a_bounded_number_of_keys_under_many_hash_tags() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    for key in 0..1000 {
        assert!(is_free(&valir, &key.to_string()).await);
    }
    assert!((32..=64).contains(&keys(&server, "valir:{default:lock:??}:fence").len()));
    assert!(keys(&server, "*").len() <= 128);
}
