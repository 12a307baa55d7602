//! Waiting on conditions, never for a fixed time.

use std::time::{Duration, SystemTime};

/// Long enough for a loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_mins(1);

/// The output of `future`, which must come within [`PATIENCE`].
pub async fn soon<F: IntoFuture>(future: F) -> F::Output {
    tokio::time::timeout(PATIENCE, future).await.expect("gave up waiting")
}

/// Returns once `holds` is true. `what` says in a failure what never came to be.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = tokio::time::Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE / 2, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(3)).await;
    }
}

/// Returns once ids that are made from now on begin differently from all earlier ones.
pub async fn next_second() {
    let second = || SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_secs();
    let before = second();
    eventually("the next second begins", async || second() != before).await;
}

/// Like [`eventually`], and blocks its thread.
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let (start, mut pause) = (std::time::Instant::now(), Duration::from_millis(1));
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}
