//! A namespace as several copies of the layout, each in a slot of its own.
//!
//! The first holds all that must be atomic with other jobs, and the number of partitions, which
//! only grows. Every process serves that number, whatever it was set up with.

mod claim;
mod combine;
mod place;
mod scout;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use futures_util::future::try_join_all;
use redis::Cmd;

use self::place::Rota;
pub(super) use self::place::prefix;
use super::{
    Client, Redis, library,
    request::{Request, reply},
};
use crate::{
    backend::MOST_PARTITIONS,
    model::{Error, JobId},
};

/// No roster has this version.
const UNSHARED: u64 = u64::MAX;

pub(super) struct Partitions {
    /// Made on first use. The first stays empty: `Redis` holds that one.
    clients: Vec<OnceLock<Arc<Client>>>,
    /// How many there are, as far as is known.
    count: AtomicUsize,
    /// The roster's version when the count was last read and the others were brought up to date.
    shared: AtomicU64,
    /// What the first partition last reported, for the claims that do not go there.
    roster: AtomicU64,
    topics_epoch: AtomicU64,
    rota: Rota,
}

impl Partitions {
    pub fn new(count: usize) -> Self {
        Self {
            clients: vec![OnceLock::new(); MOST_PARTITIONS],
            count: count.into(),
            // Raising the number changes the roster, so with none there is nothing to learn.
            shared: if count > 1 { UNSHARED } else { 0 }.into(),
            roster: 0.into(),
            topics_epoch: 0.into(),
            rota: Rota::new(count),
        }
    }
}

impl Redis {
    pub(super) fn partition(&self, number: u8) -> &Arc<Client> {
        if number == 0 {
            return &self.0;
        }
        self.1.clients[usize::from(number)].get_or_init(|| Arc::new(self.0.sibling(number)))
    }

    pub(super) fn partition_of(&self, id: JobId) -> &Arc<Client> {
        self.partition(id.partition())
    }

    /// All that exist now, in order.
    pub(super) async fn partitions(&self) -> Result<Vec<&Arc<Client>>, Error> {
        let stored = Cmd::hget(format!("{}meta", self.0.prefix), "partitions");
        let stored: Option<usize> = reply(self.0.read(Request::command(stored)).await?)?;
        Ok(self.at_least(stored.unwrap_or(1)))
    }

    /// Asks every partition at once.
    pub(super) async fn on_each<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        ask: impl Fn(&'a Client) -> F,
    ) -> Result<Vec<T>, Error> {
        try_join_all(self.partitions().await?.into_iter().map(|client| ask(client))).await
    }

    /// Call it with each version of the roster that the first partition reports.
    pub(super) async fn note_roster(&self, version: u64) -> Result<(), Error> {
        self.1.roster.store(version, Relaxed);
        if self.1.shared.load(Relaxed) != version {
            let shared = self.share_if_partitioned().await?;
            self.1.shared.store(shared.unwrap_or(version), Relaxed);
        }
        Ok(())
    }

    pub(super) async fn share_if_partitioned(&self) -> Result<Option<u64>, Error> {
        if self.partitions().await?.len() == 1 {
            return Ok(None);
        }
        self.share().await.map(Some)
    }

    /// Stores the number of partitions, and has the others copy what the first knows. Returns the
    /// roster's version.
    async fn share(&self) -> Result<u64, Error> {
        let mut read = self.0.script(&library::PARTITIONS);
        read.arg("read").arg(self.count());
        let (count, version, roster, paused): (usize, u64, u64, Vec<String>) =
            reply(self.0.read(read).await?)?;
        let writes = self.at_least(count).into_iter().skip(1).map(|client| {
            let mut write = client.script(&library::PARTITIONS);
            write.arg("write").arg(version).arg(roster).arg(&paused);
            client.read(write)
        });
        try_join_all(writes).await?;
        Ok(roster)
    }

    fn count(&self) -> usize {
        self.1.count.load(Relaxed)
    }

    fn at_least(&self, count: usize) -> Vec<&Arc<Client>> {
        self.1.count.fetch_max(count.min(MOST_PARTITIONS), Relaxed);
        (0..=u8::MAX).take(self.count()).map(|number| self.partition(number)).collect()
    }
}
