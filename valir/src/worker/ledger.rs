//! The fates of claimed jobs, from when they are known until they are sent.

use std::{collections::BTreeMap, sync::Arc};

use tokio::time::Instant;

use super::pace::HORIZON;
use crate::{
    backend::{Fate, Settlement},
    run::Holding,
};

/// How many [costly](Fate::is_costly) fates go on one trip, so that no call holds the store long.
pub(super) const MOST_COSTLY: usize = 256;

/// A job's lease, and its place in it.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub token: u64,
    pub place: usize,
}

/// By token, which is the order in which the leases were claimed.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<u64, Account>);

struct Account {
    holding: Arc<Holding>,
    /// Jobs whose fate is not known yet.
    open: usize,
    fates: Vec<(usize, Fate)>,
    /// How many of them are costly.
    costly: usize,
    send_at: Option<Instant>,
}

/// Fates on their way. It holds the lease, so that it is renewed until they are stored.
pub(super) struct Posting {
    pub holding: Arc<Holding>,
    fates: Vec<(usize, Fate)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Urgency {
    Now,
    /// The rest of its lease is about to end too, and a lease that is settled whole costs least.
    Soon,
}

impl Ledger {
    pub fn open(&mut self, holding: Arc<Holding>, jobs: usize) {
        let fates = Vec::with_capacity(jobs);
        let account = Account { holding, open: jobs, fates, costly: 0, send_at: None };
        self.0.insert(account.holding.token(), account);
    }

    /// Returns whether something is now to be sent earlier than before.
    pub fn post(&mut self, seat: Seat, fate: Fate, urgency: Urgency, now: Instant) -> bool {
        let Some(account) = self.0.get_mut(&seat.token) else { return false };
        account.open -= 1;
        account.costly += usize::from(fate.is_costly());
        account.fates.push((seat.place, fate));
        if account.open == 0 {
            account.holding.spend();
        } else if urgency == Urgency::Soon {
            let first = account.send_at.is_none();
            if first {
                account.send_at = Some(now + HORIZON);
            }
            return first;
        }
        account.send_at.replace(now).is_none_or(|before| before > now)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().filter_map(|account| account.send_at).min()
    }

    pub fn take_due(&mut self, now: Instant) -> Vec<Posting> {
        let (mut due, mut budget) = (Vec::new(), MOST_COSTLY);
        self.0.retain(|_, account| {
            if account.send_at.is_some_and(|at| at <= now) {
                // A lease costs least whole, so it is split only if no trip could carry it.
                let fits = account.costly <= budget || budget == MOST_COSTLY;
                let costly = if fits { account.costly.min(budget) } else { 0 };
                // Nor may a later lease overtake it, since its jobs may be joining lines.
                budget = if fits { budget - costly } else { 0 };
                due.extend(account.take(costly));
            }
            account.open > 0 || !account.fates.is_empty()
        });
        due
    }

    pub fn is_open(&self, token: u64) -> bool {
        self.0.contains_key(&token)
    }

    pub fn unsent(&self) -> usize {
        self.0.values().map(|account| account.fates.len()).sum()
    }
}

impl Account {
    /// Takes this many of the costly fates, and all the others.
    fn take(&mut self, mut costly: usize) -> Option<Posting> {
        self.costly -= costly;
        let fates = if self.costly == 0 {
            self.send_at = None;
            std::mem::take(&mut self.fates)
        } else {
            let goes = |(_, fate): &mut (_, Fate)| {
                let goes = !fate.is_costly() || costly > 0;
                costly = costly.saturating_sub(fate.is_costly().into());
                goes
            };
            self.fates.extract_if(.., goes).collect()
        };
        (!fates.is_empty()).then(|| Posting { holding: self.holding.clone(), fates })
    }
}

impl Posting {
    pub fn len(&self) -> usize {
        self.fates.len()
    }

    pub fn settlement(&mut self) -> Option<Settlement> {
        let mut settlement = Settlement::new(self.holding.lease.clone()?);
        self.fates.sort_by_key(|(place, _)| *place);
        settlement.done.reserve(self.fates.len());
        self.fates.drain(..).for_each(|(_, fate)| settlement.add(fate));
        Some(settlement)
    }
}
