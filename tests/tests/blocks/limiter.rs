//! The rate limiter.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, advance, sleep};
use valir::Valir;
use valir_tests::{Network, Proxy, Reply, Server, Store, eventually, on_both_backends};

use crate::scene::{AWKWARD, LONG, assert_refused, connect, keys, ms, two_clients};

on_both_backends!(
    it_admits_the_maximum_and_says_when_to_come_back,
    racing_checks_admit_exactly_the_maximum,
    names_and_keys_count_apart,
    acquire_waits_for_room,
    a_lowered_maximum_counts_the_calls_already_made,
    nonsense_is_refused,
);

async fn it_admits_the_maximum_and_says_when_to_come_back(store: &Store) {
    let limiter = store.connect().await.rate_limiter("api", 3, LONG);
    for remaining in [2, 1, 0] {
        let it = limiter.check(7).await.unwrap();
        assert_eq!((it.allowed, it.remaining, it.retry_after), (true, remaining, Duration::ZERO));
    }
    let it = limiter.check(7).await.unwrap();
    assert!(!it.allowed && it.remaining == 0 && (LONG / 2..=LONG).contains(&it.retry_after));
}

async fn racing_checks_admit_exactly_the_maximum(store: &Store) {
    let limiters = two_clients(store).await.map(|valir| valir.rate_limiter("api", 50, LONG));
    let checks = limiters.iter().cycle().take(200).map(|limiter| limiter.check("a"));
    let decisions = try_join_all(checks).await.unwrap();
    assert_eq!(decisions.iter().filter(|it| it.allowed).count(), 50);
}

async fn names_and_keys_count_apart(store: &Store) {
    let valir = store.connect().await;
    let pairs = AWKWARD.map(|key| ("api", key)).into_iter().chain([("a:b", "c"), ("a", "b:c")]);
    for (name, key) in pairs {
        let limiter = valir.rate_limiter(name, 1, Duration::MAX);
        assert!(limiter.check(key).await.unwrap().allowed);
        assert!(!limiter.check(key).await.unwrap().allowed);
    }
}

async fn acquire_waits_for_room(store: &Store) {
    let (limiter, began) = (store.connect().await.rate_limiter("api", 2, ms(100)), Instant::now());
    let acquire = |_| {
        let limiter = limiter.clone();
        tokio::spawn(async move { limiter.acquire("a").await.unwrap() })
    };
    try_join_all((0..7).map(acquire)).await.unwrap();
    assert!(began.elapsed() >= ms(299));
}

async fn a_lowered_maximum_counts_the_calls_already_made(store: &Store) {
    let valir = store.connect().await;
    for _ in 0..3 {
        valir.rate_limiter("api", 5, LONG).acquire("a").await.unwrap();
    }
    assert!(!valir.rate_limiter("api", 2, LONG).check("a").await.unwrap().allowed);
}

async fn nonsense_is_refused(store: &Store) {
    let valir = store.connect().await;
    assert_refused(valir.rate_limiter("api", 0, LONG).acquire("a").await, "maximum");
    assert_refused(valir.rate_limiter("api", 1, Duration::ZERO).check("a").await, "window");
    assert_refused(valir.rate_limiter("", 1, LONG).check("a").await, "name is empty");
    assert_refused(valir.rate_limiter("api", 1, LONG).check("k".repeat(1025)).await, "1024");
}

#[tokio::test(start_paused = true)]
async fn the_window_slides_and_refused_calls_do_not_count() {
    let limiter = Valir::in_memory().rate_limiter("api", 2, ms(100));
    for (pass, wait) in [(0, 0), (60, 0), (30, 10), (9, 1), (1, 0), (0, 60), (60, 0)] {
        advance(ms(pass)).await;
        assert_eq!(limiter.check("a").await.unwrap().retry_after, ms(wait));
    }
}

/// Rewinds the stored times, so that the test need not wait.
#[tokio::test]
async fn redis_forgets_exactly_the_calls_that_left_the_window() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    for gone in 0..=20 {
        let limiter = valir.rate_limiter("api", 20, LONG);
        try_join_all((0..20).map(|_| limiter.acquire(gone))).await.unwrap();
        let times = keys(&server, &format!("*:api:{gone}")).remove(0);
        for index in 0..gone {
            server.query::<()>(redis::cmd("LSET").arg(&times).arg(index).arg(&[0_u8; 8][..]));
        }
        let it = limiter.check(gone).await.unwrap();
        assert_eq!(it.remaining + u32::from(it.allowed), gone);
    }
}

#[tokio::test]
async fn a_check_is_one_command_and_counts_once_if_its_reply_is_lost() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let limiter = connect(proxy.url()).await.rate_limiter("api", 9, LONG);
    proxy.lose(Reply::To(":api:a"), Network::Healthy);
    assert_eq!(limiter.check("a").await.unwrap().remaining, 8);
    proxy.has_lost().await;
    let before = proxy.commands();
    assert_eq!(limiter.check("a").await.unwrap().remaining, 7);
    assert_eq!(proxy.commands() - before, 1);
}

#[tokio::test]
async fn an_idle_window_leaves_no_key() {
    let server = Server::start();
    connect(server.url()).await.rate_limiter("api", 9, ms(20)).acquire("a").await.unwrap();
    sleep(ms(20)).await;
    eventually("the window is gone", async || keys(&server, "*:times:*").is_empty()).await;
}
