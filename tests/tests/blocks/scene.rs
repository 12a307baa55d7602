//! What several of these modules set up or ask.

use std::time::Duration;

use valir::{Cache, Payload, Valir};
use valir_tests::{Server, Store, eventually};

/// Longer than any test, so that nothing that has it expires.
pub const LONG: Duration = Duration::from_hours(1);

/// Text that means something in a hash tag, a key or a pattern.
pub const AWKWARD: [&str; 11] = ["*", "a*", "[x]", "x", "?", "\\", "a{b}c", "{}", "a:b", "é", "ab"];

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub async fn connect(url: String) -> Valir {
    Valir::connect(url).await.unwrap()
}

/// Two clients of one store, as two processes would be.
pub async fn two_clients(store: &Store) -> [Valir; 2] {
    let first = store.connect().await;
    let second = if let Store::Memory = store { first.clone() } else { store.connect().await };
    [first, second]
}

pub async fn open<T: Payload + Clone + Sync>(valir: &Valir) -> Cache<T> {
    valir.cache("things").open().await.unwrap()
}

pub fn keys(server: &Server, pattern: &str) -> Vec<Vec<u8>> {
    server.call(&["KEYS", pattern])
}

/// Returns once this many wait for the one lock that is contended.
pub async fn waiters(server: &Server, count: usize) {
    let in_line = |line| server.query::<usize>(redis::cmd("ZCARD").arg(line));
    let all = || keys(server, "*:line:*").into_iter().map(in_line).sum::<usize>();
    eventually("the line has its length", async || all() == count).await;
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, valir::Error>, text: &str) {
    let error = outcome.err().expect("it was accepted").to_string();
    assert!(error.contains(text), "{text:?} is not in {error:?}");
}
