//! What the runs of one worker, and of one lease, have in common.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{Layer, Meter, Wiring};
use crate::{
    backend::LeaseId,
    client::Valir,
    model::{JobId, Timestamp},
};

/// A worker, as its runs see it.
pub(crate) struct Host {
    pub valir: Valir,
    pub id: String,
    pub wiring: Wiring,
    pub layers: Vec<Arc<dyn Layer>>,
    pub meter: Meter,
    /// The worker has been asked to stop.
    pub stopping: CancellationToken,
    /// Its time is up, and runs are dropped where they stand.
    pub aborting: CancellationToken,
}

/// A lease in a worker's hands. It is renewed for as long as this lives.
pub(crate) struct Holding {
    pub host: Arc<Host>,
    /// `None` for work that never was in a queue.
    pub lease: Option<LeaseId>,
    /// On the store's clock.
    pub claimed_at: Timestamp,
    lost: AtomicBool,
    counted_as_lost: AtomicBool,
    /// Every job has ended, so the lease may be gone without having been lost.
    spent: AtomicBool,
    /// Whether `lost` is set or `cancelled` has anything, so that most runs read only this.
    signalled: AtomicBool,
    cancelled: Mutex<Vec<JobId>>,
    changed: Notify,
}

impl Holding {
    pub fn new(host: Arc<Host>, lease: Option<LeaseId>, claimed_at: Timestamp) -> Arc<Self> {
        Arc::new(Self {
            host,
            lease,
            claimed_at,
            lost: AtomicBool::new(false),
            counted_as_lost: AtomicBool::new(false),
            spent: AtomicBool::new(false),
            signalled: AtomicBool::new(false),
            cancelled: Mutex::default(),
            changed: Notify::new(),
        })
    }

    pub fn token(&self) -> u64 {
        self.lease.as_ref().map_or(0, |lease| lease.token)
    }

    pub fn spend(&self) {
        self.spent.store(true, Ordering::Release);
    }

    /// The store no longer has the lease. Returns whether that is news, and bad.
    pub fn lose(&self) -> bool {
        let news = !self.spent.load(Ordering::Acquire) && !self.lost.swap(true, Ordering::AcqRel);
        if news {
            self.count_loss();
            self.signal();
        }
        news
    }

    /// A renewal and each settlement may all learn of one loss.
    pub fn count_loss(&self) {
        if let Some(lease) = &self.lease
            && !self.counted_as_lost.swap(true, Ordering::Relaxed)
        {
            self.host.count_lost_lease(lease);
        }
    }

    pub fn cancel(&self, id: JobId) {
        let mut cancelled = self.cancelled.lock();
        if !cancelled.contains(&id) {
            cancelled.push(id);
            drop(cancelled);
            self.signal();
        }
    }

    pub fn is_cancelled(&self, id: JobId) -> bool {
        self.signalled.load(Ordering::Acquire)
            && (self.lost.load(Ordering::Acquire) || self.cancelled.lock().contains(&id))
    }

    pub async fn cancelled(&self, id: JobId) {
        loop {
            let changed = self.changed.notified();
            if self.is_cancelled(id) {
                return;
            }
            changed.await;
        }
    }

    fn signal(&self) {
        self.signalled.store(true, Ordering::Release);
        self.changed.notify_waiters();
    }
}
