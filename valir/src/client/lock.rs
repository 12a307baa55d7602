//! Asking for locks.

mod guard;
mod stake;
mod tenure;

use std::{collections::BTreeSet, marker::PhantomData, time::Duration};

use tokio::time::{Instant, timeout};

pub use self::guard::{LockGuard, LockGuards};
use self::stake::Stake;
use super::Valir;
use crate::{
    backend::lock::{Bid, IfBusy, Taken},
    model::{Error, limits},
};

/// Below this, a holder cannot renew in time.
const SHORTEST_TTL: Duration = Duration::from_millis(100);

impl Valir {
    /// Makes a request for the lock called `key`, which one holder in the namespace has at a time.
    pub fn lock(&self, key: impl Into<String>) -> Lock {
        Lock::new(self, [key])
    }

    /// Makes a request for several locks. Every caller takes them in one order, whatever order it
    /// names them in, so two such requests never deadlock.
    pub fn lock_all(&self, keys: impl IntoIterator<Item: Into<String>>) -> Lock<LockGuards> {
        Lock::new(self, keys)
    }
}

/// A request from [`Valir::lock`] or [`Valir::lock_all`].
///
/// ```
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// let valir = valir::Valir::in_memory();
/// let guard = valir.lock("invoice:7").timeout(Duration::from_secs(5)).acquire().await?;
/// assert!(valir.lock("invoice:7").try_acquire().await?.is_none());
/// guard.release().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "nothing is locked until `.acquire()` is awaited"]
pub struct Lock<Guard = LockGuard> {
    valir: Valir,
    keys: BTreeSet<String>,
    ttl: Duration,
    timeout: Duration,
    guard: PhantomData<Guard>,
}

impl<Guard> Lock<Guard> {
    fn new(valir: &Valir, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            valir: valir.clone(),
            keys: keys.into_iter().map(Into::into).collect(),
            ttl: valir.config().store.lease,
            timeout: Duration::MAX,
            guard: PhantomData,
        }
    }

    /// How long the lock outlasts a holder that dies. The default is the client's
    /// [`lease`](crate::Builder::lease), and the least is 100 ms.
    ///
    /// A live holder renews at a third of this, so it does not limit how long the work may take.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = ttl;
        self
    }

    /// Makes `acquire` fail with [`Error::LockTimeout`] after waiting this long for other holders.
    /// By default it waits for ever.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    fn bids(&self) -> Result<Vec<Bid>, Error> {
        if self.ttl < SHORTEST_TTL {
            return Err(Error::Invalid(format!(
                "a lock's `ttl` must be at least {SHORTEST_TTL:?}"
            )));
        }
        self.keys.iter().try_for_each(|key| limits::check_key("the lock's key", key))?;
        Ok(self.keys.iter().map(|key| Bid::new(key.clone(), self.ttl)).collect())
    }

    async fn wait_for_each(&self) -> Result<Vec<LockGuard>, Error> {
        let (began, mut guards) = (Instant::now(), Vec::new());
        for bid in self.bids()? {
            guards.push(self.wait_for(bid, began).await?);
        }
        Ok(guards)
    }

    async fn wait_for(&self, bid: Bid, began: Instant) -> Result<LockGuard, Error> {
        let mut turn = self.valir.backend().watch(bid.owner);
        let mut stake = Stake::new(&self.valir, bid);
        loop {
            let ask_again = match stake.take(IfBusy::JoinLine).await? {
                Taken::Yes { token } => return LockGuard::new(stake, token),
                Taken::No { ask_again } => ask_again,
            };
            let left = self.timeout.saturating_sub(began.elapsed());
            if left.is_zero() {
                let key = stake.bid.key.clone();
                let _its_place_lapses_anyway = stake.release().await;
                return Err(Error::LockTimeout { key, timeout: self.timeout });
            }
            let _ask_again_either_way = timeout(ask_again.min(left), turn.hinted()).await;
        }
    }

    async fn try_each(&self) -> Result<Option<Vec<LockGuard>>, Error> {
        let mut guards = Vec::new();
        for bid in self.bids()? {
            let mut stake = Stake::new(&self.valir, bid);
            let Taken::Yes { token } = stake.take(IfBusy::GiveUp).await? else {
                let _they_expire_anyway = LockGuards(guards).release().await;
                return Ok(None);
            };
            guards.push(LockGuard::new(stake, token)?);
        }
        Ok(Some(guards))
    }
}

impl Lock<LockGuard> {
    /// Waits for the lock, behind those who asked before. Dropping the future leaves the line.
    pub async fn acquire(self) -> Result<LockGuard, Error> {
        Ok(self.wait_for_each().await?.remove(0))
    }

    /// Takes the lock only if nobody holds it or waits for it.
    pub async fn try_acquire(self) -> Result<Option<LockGuard>, Error> {
        Ok(self.try_each().await?.and_then(|mut guards| guards.pop()))
    }
}

impl Lock<LockGuards> {
    /// Waits for each lock in turn, holding those that it has. If it fails, it gives them all up.
    pub async fn acquire(self) -> Result<LockGuards, Error> {
        self.wait_for_each().await.map(LockGuards)
    }

    /// Takes all the locks without waiting, or none.
    pub async fn try_acquire(self) -> Result<Option<LockGuards>, Error> {
        Ok(self.try_each().await?.map(LockGuards))
    }
}
