//! Holding locks.

use std::{fmt, ops::Deref, sync::Arc, time::Duration};

use futures_util::future::{join_all, pending, select_all};
use tokio_util::task::AbortOnDropHandle;

use super::{stake::Stake, tenure::Tenure};
use crate::{backend::background, model::Error};

/// A lock that is held. It renews itself, and is released when dropped.
///
/// ```
/// # async fn settle(invoice: u64, token: u64) {}
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let guard = valir::Valir::in_memory().lock("invoice:7").acquire().await?;
/// tokio::select! {
///     () = settle(7, guard.fencing_token()) => guard.release().await?,
///     () = guard.lost() => println!("someone else may have the lock now"),
/// }
/// # Ok(()) }
/// ```
#[must_use = "the lock is released when its guard is dropped"]
pub struct LockGuard {
    keeper: Option<AbortOnDropHandle<()>>,
    stake: Stake,
    tenure: Arc<Tenure>,
    token: u64,
}

impl LockGuard {
    pub(super) fn new(stake: Stake, token: u64) -> Result<Self, Error> {
        let (valir, bid, asked) = (stake.valir.clone(), stake.bid.clone(), stake.asked);
        let expires = valir.backend().is_durable();
        let tenure = Arc::new(Tenure::new(expires.then_some((asked, bid.ttl))));
        let mut guard = Self { keeper: None, stake, tenure: tenure.clone(), token };
        if expires {
            let keeping = async move { tenure.keep(valir.detached(), &bid, asked).await };
            guard.keeper = Some(AbortOnDropHandle::new(background::runtime()?.spawn(keeping)));
        }
        Ok(guard)
    }

    /// The lock's name.
    pub fn key(&self) -> &str {
        &self.stake.bid.key
    }

    /// 32 hexadecimal digits that name this hold, and no other.
    pub fn owner(&self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.stake.bid.owner.0))
    }

    /// Greater than that of every earlier holder of this key. Send it with each write, to a store
    /// that refuses a token below the greatest it has seen.
    pub fn fencing_token(&self) -> u64 {
        self.token
    }

    /// Returns once the lock may have been lost. Unless this process is paused, that is before
    /// its TTL lets anyone else take it, even if Redis cannot be reached.
    pub async fn lost(&self) {
        self.tenure.lost.cancelled().await;
    }

    /// Whether [`lost`](Self::lost) has come to pass, for code that cannot await it.
    pub fn is_lost(&self) -> bool {
        self.tenure.is_lost()
    }

    /// Makes the lock last at least `duration` from now, even if no renewal gets through.
    /// It never shortens it. It fails with [`Error::LockLost`] if that is too late.
    pub async fn extend(&self, duration: Duration) -> Result<(), Error> {
        if duration.is_zero() {
            return Err(Error::Invalid("a lock cannot be extended by zero".into()));
        }
        let Stake { valir, bid, .. } = &self.stake;
        self.or_lost(self.tenure.extend(valir.backend(), bid, duration).await?)
    }

    /// Frees the lock, and waits until that is done, which dropping the guard does not.
    /// It fails with [`Error::LockLost`] if someone else may have held it meanwhile.
    pub async fn release(mut self) -> Result<(), Error> {
        self.keeper = None;
        let held = self.stake.release().await?;
        self.or_lost(held)
    }

    fn or_lost(&self, held: bool) -> Result<(), Error> {
        if held { Ok(()) } else { Err(Error::LockLost { key: self.key().into() }) }
    }
}

impl fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockGuard")
            .field("key", &self.key())
            .field("fencing_token", &self.token)
            .finish_non_exhaustive()
    }
}

/// The locks of one [`lock_all`](crate::Valir::lock_all): a slice of guards, sorted by key.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let guards = valir::Valir::in_memory().lock_all(["to", "from"]).acquire().await?;
/// assert_eq!(guards[0].key(), "from");
/// guards.release().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "the locks are released when their guards are dropped"]
pub struct LockGuards(pub(super) Vec<LockGuard>);

impl LockGuards {
    /// The [token](LockGuard::fencing_token) of `key`, if that is one of these locks.
    pub fn fencing_token(&self, key: &str) -> Option<u64> {
        self.iter().find(|guard| guard.key() == key).map(LockGuard::fencing_token)
    }

    /// Returns once any of them may have been [lost](LockGuard::lost).
    pub async fn lost(&self) {
        if self.is_empty() {
            return pending().await;
        }
        select_all(self.iter().map(|guard| Box::pin(guard.lost()))).await;
    }

    /// [Extends](LockGuard::extend) each, and returns the first error.
    pub async fn extend(&self, duration: Duration) -> Result<(), Error> {
        join_all(self.iter().map(|guard| guard.extend(duration))).await.into_iter().collect()
    }

    /// [Releases](LockGuard::release) each, and returns the first error.
    pub async fn release(self) -> Result<(), Error> {
        join_all(self.0.into_iter().map(LockGuard::release)).await.into_iter().collect()
    }
}

impl Deref for LockGuards {
    type Target = [LockGuard];

    fn deref(&self) -> &[LockGuard] {
        &self.0
    }
}
