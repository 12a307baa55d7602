//! Policies and circuit breakers, on paused time.

use std::{cell::RefCell, future::pending, pin::pin, time::Duration};

use futures_util::poll;
use tokio::time::{Instant, advance, sleep};
use valir::{CircuitBreaker, Policy, PolicyError};

use crate::scene::{LONG, ms};

/// Fails with the number of the call until call `good`, and notes when each was made.
struct Service {
    good: usize,
    calls: RefCell<Vec<Instant>>,
}

impl Service {
    fn up_at(good: usize) -> Self {
        Self { good, calls: RefCell::default() }
    }

    fn call(&self) -> Result<usize, usize> {
        self.calls.borrow_mut().push(Instant::now());
        if self.count() < self.good { Err(self.count()) } else { Ok(self.count()) }
    }

    fn count(&self) -> usize {
        self.calls.borrow().len()
    }

    async fn under(&self, policy: &Policy) -> Result<usize, PolicyError<usize>> {
        policy.run(|| async { self.call() }).await
    }

    #[track_caller]
    fn assert_waited(&self, waits: &[u64], jitter: u64) {
        let calls = self.calls.borrow();
        assert_eq!(calls.len(), waits.len() + 1);
        for (pair, wait) in calls.windows(2).zip(waits) {
            assert!((ms(*wait)..=ms(wait + jitter + 1)).contains(&(pair[1] - pair[0])));
        }
    }
}

fn guarded(max_failures: u32) -> (CircuitBreaker, Policy) {
    let breaker = CircuitBreaker::new(max_failures, LONG);
    (breaker.clone(), Policy::new().max_attempts(1).circuit_breaker(breaker))
}

#[tokio::test(start_paused = true)]
async fn by_default_it_makes_three_attempts_from_a_second_apart() {
    let service = Service::up_at(9);
    assert_eq!(service.under(&Policy::new()).await, Err(PolicyError::Failed(3)));
    service.assert_waited(&[1000, 2000], 250);
}

#[tokio::test(start_paused = true)]
async fn waits_double_up_to_the_cap_until_a_call_succeeds() {
    let (service, policy) = (Service::up_at(5), Policy::new().max_attempts(9).backoff(ms(100)));
    assert_eq!(service.under(&policy.max_backoff(ms(500))).await, Ok(5));
    service.assert_waited(&[100, 200, 400, 500], 25);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_is_not_transient_is_returned_at_once_and_spares_the_breaker() {
    let (service, (breaker, policy)) = (Service::up_at(9), guarded(2));
    let policy = policy.max_attempts(9);
    let outcome = policy.run(|| async { service.call() }).when(|call| *call < 2).await;
    assert_eq!(outcome, Err(PolicyError::Failed(2)));
    assert!(!breaker.is_open());
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_times_out_is_retried() {
    let (policy, began) = (Policy::new().backoff(Duration::ZERO).timeout(ms(100)), Instant::now());
    let stuck = tokio::spawn(async move { policy.run(pending::<Result<(), ()>>).await });
    assert_eq!((stuck.await.unwrap(), began.elapsed()), (Err(PolicyError::TimedOut), ms(300)));
}

#[tokio::test(start_paused = true)]
async fn a_total_timeout_ends_attempts_and_waits() {
    let (policy, began) = (Policy::new().max_attempts(9).total_timeout(ms(2000)), Instant::now());
    assert_eq!(policy.run(pending::<Result<(), ()>>).await, Err(PolicyError::TimedOut));
    assert_eq!(began.elapsed(), ms(2000));
    assert_eq!(Service::up_at(9).under(&policy).await, Err(PolicyError::Failed(2)));
}

#[test]
fn a_blocking_call_is_retried_without_a_runtime() {
    let (service, policy) = (Service::up_at(3), Policy::new().backoff(ms(5)));
    assert_eq!(policy.run_blocking(|| service.call()), Ok(3));
    assert!(service.calls.borrow()[0].elapsed() >= ms(15));
    assert_eq!(
        policy.run_blocking_when(|| Err::<(), _>(1), |_| false),
        Err(PolicyError::Failed(1))
    );
}

#[tokio::test(start_paused = true)]
async fn a_breaker_opens_probes_and_closes() {
    let (service, (breaker, policy)) = (Service::up_at(4), guarded(2));
    assert_eq!(service.under(&policy.clone().max_attempts(9)).await, Err(PolicyError::Failed(2)));
    for probed in [Err(PolicyError::Failed(3)), Ok(4)] {
        let turned_away = PolicyError::CircuitOpen { retry_after: LONG };
        assert_eq!(service.under(&policy).await, Err(turned_away));
        advance(LONG).await;
        assert_eq!(service.under(&policy).await, probed);
    }
    assert!(!breaker.is_open());
}

#[tokio::test(start_paused = true)]
async fn only_failures_in_a_row_open_a_breaker() {
    let (breaker, policy) = guarded(2);
    for outcome in [Err(()), Ok(()), Err(()), Ok(())] {
        assert_eq!(policy.run_blocking(|| outcome), outcome.map_err(PolicyError::Failed));
    }
    assert!(!breaker.is_open());
}

#[tokio::test(start_paused = true)]
async fn one_probe_runs_at_a_time_and_one_that_hangs_is_not_the_last() {
    let (service, (_, policy)) = (Service::up_at(2), guarded(1));
    service.under(&policy).await.unwrap_err();
    advance(LONG).await;
    let mut probe = pin!(policy.run(pending::<Result<(), ()>>).into_future());
    assert!(poll!(&mut probe).is_pending());
    assert!(matches!(service.under(&policy).await, Err(PolicyError::CircuitOpen { .. })));
    advance(LONG).await;
    assert_eq!(service.under(&policy).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn a_success_that_began_before_the_breaker_opened_does_not_close_it() {
    let (service, (breaker, policy)) = (Service::up_at(9), guarded(1));
    let slow = policy.run(|| async {
        sleep(ms(10)).await;
        Ok::<_, ()>(())
    });
    assert_eq!(tokio::join!(slow, service.under(&policy)).0, Ok(()));
    assert!(breaker.is_open());
}

#[test]
fn a_setting_of_zero_is_named() {
    let zero =
        |policy: Policy| policy.run_blocking(|| Ok::<_, String>(())).unwrap_err().to_string();
    assert!(zero(Policy::new().max_attempts(0)).contains("`max_attempts`"));
    assert!(zero(Policy::new().timeout(Duration::ZERO)).contains("`timeout`"));
    assert!(zero(guarded(0).1).contains("`max_failures`"));
}

#[test]
fn running_a_policy_allocates_nothing_whether_it_succeeds_or_retries() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let policy = Policy::new().backoff(ms(1)).timeout(LONG).total_timeout(LONG);
    let policy = policy.circuit_breaker(CircuitBreaker::new(9, LONG));
    let flaky = |mut failures: u32| {
        move || {
            failures.checked_sub(1).map_or(Ok(()), |left| {
                failures = left;
                Err(left)
            })
        }
    };
    let run_both_ways = || {
        for failures in [0, 2] {
            let mut call = flaky(failures);
            let running = policy.run(|| std::future::ready(call())).into_future();
            assert_eq!(runtime.block_on(running), Ok(()));
            assert_eq!(policy.run_blocking(flaky(failures)), Ok(()));
        }
    };
    // The runtime and the thread's random numbers set themselves up on first use.
    run_both_ways();
    assert_eq!(allocation_counter::measure(run_both_ways).count_total, 0);
}
