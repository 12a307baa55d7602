//! `Policy` beside `backon`, both with three attempts, doubling waits and jitter.

use std::{hint::black_box, time::Duration};

use anyhow::{Result, ensure};
use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use valir::{CircuitBreaker, Policy};

use crate::{meter::Load, table::Table};

/// Fails this many times, and then succeeds.
fn flaky(mut failures: u32) -> impl FnMut() -> Result<u32, u32> {
    move || match black_box(failures) {
        0 => Ok(0),
        _ => {
            failures -= 1;
            Err(failures)
        }
    }
}

fn flaky_async(failures: u32) -> impl FnMut() -> std::future::Ready<Result<u32, u32>> {
    let mut call = flaky(failures);
    move || std::future::ready(call())
}

fn succeeded<T, E>(outcome: Result<T, E>) -> Result<()> {
    ensure!(black_box(outcome).is_ok(), "the retries gave up");
    Ok(())
}

pub async fn rows(table: &Table) -> Result<()> {
    let (quick, timed) = (Load::alone(1_000_000), Load::alone(20));
    for (case, failures, wait, load) in [
        ("succeeding", 0, Duration::from_secs(1), quick),
        ("two retries of 1 ms", 2, Duration::from_millis(1), timed),
        ("two retries at once", 2, Duration::ZERO, Load::alone(100)),
    ] {
        let policy = Policy::new().backoff(wait);
        let backon = ExponentialBuilder::new().with_max_times(2).with_min_delay(wait).with_jitter();
        let (policy, backon) = (black_box(&policy), black_box(&backon));

        let ours = async |_| succeeded(policy.run(flaky_async(failures)).await);
        let theirs = async |_| succeeded(flaky_async(failures).retry(*backon).await);
        table.beside((&format!("policy, {case}"), "backon"), load, ours, theirs).await?;

        let ours = async |_| succeeded(policy.run_blocking(flaky(failures)));
        let theirs = async |_| succeeded(flaky(failures).retry(*backon).call());
        table.beside((&format!("blocking policy, {case}"), "backon"), load, ours, theirs).await?;
    }

    let breaker = CircuitBreaker::new(5, Duration::from_secs(1));
    let policy = Policy::new().backoff(Duration::ZERO).timeout(Duration::from_secs(1));
    let policy = policy.circuit_breaker(breaker);
    let ours = async |_| succeeded(policy.run(flaky_async(2)).await);
    table.alone("policy with timeout and breaker, two retries", Load::alone(100_000), ours).await
}
