//! Where a partition lies among the slots, and which partition a job goes to.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    backend::redis::{
        Redis, commit, format,
        slot::{self, SLOTS},
    },
    model::{Admission, Error, Submission},
};

/// Jobs go to one partition until it has had this many, so that calls can share a trip and a pack.
const STINT: usize = 256;
/// How often a producer stores the number of partitions again, in case Redis has lost it.
const REMINDER: Duration = Duration::from_secs(5);

/// Starts every key of a partition. It is part of the stored format.
pub(in crate::backend::redis) fn prefix(namespace: &str, partition: u8) -> String {
    let first = format::prefix(namespace);
    if partition == 0 {
        return first;
    }
    let wanted = (slot::of(first.as_bytes()) + offset(partition)) % SLOTS;
    let stem = format!("{}:{partition}-", format::escape(namespace));
    format!("valir:{{{stem}{}}}:", slot::ending_for(&stem, wanted))
}

/// How many slots after the first a partition lies. The first three cut the ring of slots into
/// thirds, and each later round halves every gap. So none moves when more are added, and any 3, 6,
/// 12, 24 or more such are evenly spaced.
fn offset(partition: u8) -> u16 {
    let (third, within) = (u32::from(partition % 3), u32::from((partition / 3).reverse_bits()));
    let offset = (third * 256 + within) * u32::from(SLOTS) / (3 * 256);
    offset.try_into().unwrap_or_default()
}

/// Shares a producer's jobs evenly among the partitions that it was set up with.
pub(super) struct Rota(Option<Mutex<Turns>>);

struct Turns {
    /// How many jobs each partition has been given.
    given: Vec<usize>,
    current: u8,
    stint: usize,
    announced: Option<Instant>,
}

impl Rota {
    pub fn new(count: usize) -> Self {
        let turns = || Turns { given: vec![0; count], current: 0, stint: STINT, announced: None };
        Self((count > 1).then(|| Mutex::new(turns())))
    }
}

impl Turns {
    fn place(&mut self, jobs: usize) -> u8 {
        if self.stint >= STINT {
            // Ties are broken at random, or short-lived producers would all use the same one.
            let all = (0..=u8::MAX).zip(&self.given);
            let least = all.min_by_key(|(_, given)| (**given, fastrand::u16(..)));
            (self.current, self.stint) = (least.map_or(0, |(partition, _)| partition), 0);
        }
        self.stint += jobs;
        self.given[usize::from(self.current)] += jobs;
        self.current
    }
}

impl Redis {
    /// The jobs of one call stay together, so that they are stored all or none.
    pub(in crate::backend::redis) async fn place(
        &self,
        jobs: Vec<Submission>,
    ) -> Result<Vec<Admission>, Error> {
        let client = match &self.1.rota.0 {
            Some(turns) if jobs.iter().all(Submission::can_roam) => {
                self.partition(Box::pin(self.take_turn(turns, jobs.len())).await?)
            }
            _ => &self.0,
        };
        commit::submit(client, jobs).await
    }

    /// No job goes to a partition before workers can learn that it exists.
    async fn take_turn(&self, turns: &Mutex<Turns>, jobs: usize) -> Result<u8, Error> {
        if turns.lock().announced.is_none() {
            self.share().await?;
        }
        let (mut turns, now) = (turns.lock(), Instant::now());
        if now - *turns.announced.get_or_insert(now) > REMINDER {
            turns.announced = Some(now);
            let redis = self.clone();
            tokio::spawn(async move { redis.share().await });
        }
        Ok(turns.place(jobs))
    }
}
