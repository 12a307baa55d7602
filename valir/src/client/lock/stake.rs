//! Makes sure that whatever a bid has in the store, a lock or a place in line, is given back.

use std::time::Instant;

use futures_util::FutureExt;

use crate::{
    backend::{
        background,
        lock::{Bid, IfBusy, Taken},
    },
    client::Valir,
    model::Error,
};

pub(super) struct Stake {
    pub valir: Valir,
    pub bid: Bid,
    /// When the last try began. If that took the lock, the TTL started no earlier.
    pub asked: Instant,
    /// Whether the store may have something of this bid's.
    is_open: bool,
}

impl Stake {
    pub fn new(valir: &Valir, bid: Bid) -> Self {
        Self { valir: valir.clone(), bid, asked: Instant::now(), is_open: false }
    }

    pub async fn take(&mut self, if_busy: IfBusy) -> Result<Taken, Error> {
        (self.asked, self.is_open) = (Instant::now(), true);
        let taken = self.valir.backend().take(&self.bid, if_busy).await?;
        self.is_open = if_busy == IfBusy::JoinLine || matches!(taken, Taken::Yes { .. });
        Ok(taken)
    }

    /// Whether it held the lock.
    pub async fn release(&mut self) -> Result<bool, Error> {
        let held = self.valir.backend().release(&self.bid).await?;
        self.is_open = false;
        Ok(held)
    }
}

impl Drop for Stake {
    fn drop(&mut self) {
        if !self.is_open {
            return;
        }
        let (valir, bid) = (self.valir.clone(), self.bid.clone());
        let release = async move {
            if let Err(error) = valir.detached().release(&bid).await {
                tracing::warn!(%error, "cannot release a lock, so it is left to expire");
            }
        };
        if !self.valir.backend().is_durable() {
            release.now_or_never();
        } else if let Ok(runtime) = background::runtime() {
            runtime.spawn(release);
        }
    }
}
