//! How long a holder can be sure of its lock, and the renewals that push that back.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::sleep_until;
use tokio_util::sync::CancellationToken;

use crate::{
    backend::{Backend, lock::Bid},
    model::{Error, micros},
};

pub(super) struct Tenure {
    /// On the real clock, which a test cannot pause. `None` where locks do not expire.
    sure_until: Mutex<Option<Instant>>,
    pub lost: CancellationToken,
}

impl Tenure {
    /// `term` is when the lock was asked for, and for how long.
    pub fn new(term: Option<(Instant, Duration)>) -> Self {
        let sure_until = Mutex::new(term.map(|(asked, ttl)| sure_until(asked, ttl)));
        Self { sure_until, lost: CancellationToken::new() }
    }

    /// It reads the clock, so it is right even just after the process was paused.
    pub fn is_lost(&self) -> bool {
        if self.sure_until.lock().is_some_and(|until| until <= Instant::now()) {
            self.lost.cancel();
        }
        self.lost.is_cancelled()
    }

    /// Keeps trying for as long as the lock may be held. False once it is lost, which is final.
    pub async fn extend(
        &self,
        backend: &dyn Backend,
        bid: &Bid,
        ttl: Duration,
    ) -> Result<bool, Error> {
        let asked = Instant::now();
        let held = self.lost.run_until_cancelled(backend.extend(bid, ttl)).await.transpose()?;
        if held != Some(true) || self.is_lost() {
            self.lost.cancel();
            return Ok(false);
        }
        if let Some(until) = &mut *self.sure_until.lock() {
            *until = sure_until(asked, ttl).max(*until);
        }
        Ok(true)
    }

    /// Renews until the lock is lost. For the background thread, which no handler can block.
    pub async fn keep(&self, backend: &dyn Backend, bid: &Bid, mut asked: Instant) {
        let renewing = async {
            loop {
                sleep_until((asked + bounded(bid.ttl) / 3).into()).await;
                asked = Instant::now();
                if let Err(error) = self.extend(backend, bid, bid.ttl).await {
                    tracing::error!(%error, "cannot renew a lock");
                }
            }
        };
        let lapsing = async {
            while let Some(until) = self.deadline() {
                sleep_until(until.into()).await;
            }
        };
        tokio::select! {
            () = renewing => {}
            _ = self.lost.run_until_cancelled(lapsing) => {}
        }
        tracing::warn!("a lock was lost");
    }

    fn deadline(&self) -> Option<Instant> {
        if self.is_lost() { None } else { *self.sure_until.lock() }
    }
}

/// A tenth early, which leaves room for clocks that run at different speeds and for a late timer.
fn sure_until(asked: Instant, ttl: Duration) -> Instant {
    asked + bounded(ttl) / 10 * 9
}

/// As the store takes it, and small enough to add to an instant.
fn bounded(ttl: Duration) -> Duration {
    Duration::from_micros(micros(ttl))
}
