//! Settling in, and claiming from, several partitions. A claim goes to one of them.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::try_join_all;
use tokio::{sync::Notify, time::sleep};

use super::{UNSHARED, scout};
use crate::{
    backend::{Claimed, Exchanged, Patience, Settlement, Want, leads::Turn, redis::Redis},
    model::Error,
};

impl Redis {
    pub(in crate::backend::redis) async fn exchange_anywhere(
        &self,
        settlements: &[Settlement],
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        let count = self.count();
        let mut exchanged = if count == 1 {
            self.0.exchange(settlements.iter(), want, patience).await?
        } else {
            Box::pin(self.exchange_in_turn(settlements, want, patience)).await?
        };
        // A worker hears of new partitions when it declares itself, which a raw consumer does not.
        if want.is_some_and(|want| !want.term.is_kept()) {
            let noted = Box::pin(self.note_roster(exchanged.claimed.roster_version)).await;
            if exchanged.claimed.leases.is_empty() {
                noted?;
            }
            exchanged.claimed.more |= self.count() > count;
        }
        Ok(exchanged)
    }

    pub(in crate::backend::redis) async fn claim_anywhere(
        &self,
        want: &Want,
        at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Claimed, Error> {
        if self.count() == 1 {
            return self.0.claim_when_ready(want, at_most, interrupt).await;
        }
        let mut timer = pin!(async {
            match at_most {
                Some(at_most) => sleep(at_most).await,
                None => pending().await,
            }
        });
        loop {
            if let Some(turn) = want.leads.choose(self.count(), &want.queues, |_| false) {
                return Ok(self.claim_in(turn, &[], want, Patience::Endless).await?.claimed);
            }
            tokio::select! {
                () = want.leads.warmed() => {}
                () = interrupt.notified() => break,
                () = &mut timer => break,
            }
        }
        Ok(self.no_claim(want))
    }

    async fn exchange_in_turn(
        &self,
        settlements: &[Settlement],
        want: Option<&Want>,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        let mut visits: Vec<_> = settlements.iter().map(|it| it.lease.partition()).collect();
        visits.sort_unstable();
        visits.dedup();
        let is_visited = |partition| visits.contains(&partition);
        let turn = want.and_then(|it| it.leads.choose(self.count(), &it.queues, is_visited));

        // These go first: if one had to wait for its shard, nothing would renew the claim's leases.
        visits.retain(|partition| turn.is_none_or(|turn| turn.partition != *partition));
        let settle = |partition| {
            self.partition(partition).exchange(share_of(partition, settlements), None, patience)
        };
        let settled = try_join_all(visits.into_iter().map(settle)).await?;

        let mut exchanged = match (want, turn) {
            (Some(want), Some(turn)) => self.claim_in(turn, settlements, want, patience).await?,
            (Some(want), None) => Exchanged { lost: Vec::new(), claimed: self.no_claim(want) },
            (None, _) => Exchanged::default(),
        };
        exchanged.claimed.unplanned |= settled.iter().any(|it| it.claimed.unplanned);
        exchanged.lost.extend(settled.into_iter().flat_map(|it| it.lost));
        Ok(exchanged)
    }

    /// The reply speaks for all partitions.
    async fn claim_in(
        &self,
        turn: Turn,
        settlements: &[Settlement],
        want: &Want,
        patience: Patience,
    ) -> Result<Exchanged, Error> {
        let (Want { leads, queues, term, .. }, client) = (want, self.partition(turn.partition));
        let own = share_of(turn.partition, settlements);
        let mut exchanged = client.exchange(own, Some(want), patience).await?;
        let claimed = &mut exchanged.claimed;

        if turn.partition == 0 {
            self.1.topics_epoch.store(claimed.topics_epoch, Relaxed);
        } else if claimed.roster_version != self.1.shared.load(Relaxed) {
            // Either the roster has changed, or this partition has lost its copy.
            self.1.shared.store(UNSHARED, Relaxed);
        }
        claimed.topics_epoch = self.1.topics_epoch.load(Relaxed);
        leads.learn(turn, queues, claimed);
        (claimed.more, claimed.next_due) = leads.outlook(queues);
        if term.is_kept() {
            let scout = |lacks| scout::run(client.clone(), Arc::downgrade(leads), lacks);
            leads.send_scout(turn.partition, scout);
        }
        Ok(exchanged)
    }

    fn no_claim(&self, want: &Want) -> Claimed {
        let (more, next_due) = want.leads.outlook(&want.queues);
        Claimed {
            more,
            next_due,
            roster_version: self.1.roster.load(Relaxed),
            topics_epoch: self.1.topics_epoch.load(Relaxed),
            ..Claimed::default()
        }
    }
}

fn share_of(
    partition: u8,
    settlements: &[Settlement],
) -> impl Iterator<Item = &Settlement> + Clone + Send {
    settlements.iter().filter(move |settlement| settlement.lease.partition() == partition)
}
