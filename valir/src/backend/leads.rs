//! What one claimant knows about where its work may be, in a store that has several partitions.
//!
//! A partition is *cold* once a claim has found it empty, until something falls due there or a
//! scout hears of new work. Only the others are asked, so idle partitions cost a busy worker little.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Claimed, Names, QueueWant};

/// A claim goes with a settlement, which saves a round trip, until another partition has been
/// passed over for this many rounds.
const PATIENT_ROUNDS: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Leads {
    state: Mutex<State>,
    warmed: Notify,
}

#[derive(Debug, Default)]
struct State {
    leads: Vec<Lead>,
    turns: usize,
}

#[derive(Debug, Default)]
struct Lead {
    /// What it is known to have none of.
    lacks: watch::Sender<Vec<QueueWant>>,
    due: Option<Instant>,
    /// Counts the news of work, so that a claim that was sent before some does not overrule it.
    news: u64,
    last_turn: usize,
    scout: Option<AbortOnDropHandle<()>>,
}

/// Leave to claim from one partition.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub partition: u8,
    news: u64,
}

impl Leads {
    /// There may be work anywhere.
    pub fn forget(&self) {
        self.state.lock().leads.iter_mut().for_each(Lead::warm);
        self.warmed.notify_one();
    }

    /// There may be work in `partition`.
    pub(super) fn warm(&self, partition: u8) {
        self.state.lock().leads[usize::from(partition)].warm();
        self.warmed.notify_one();
    }

    pub(super) async fn warmed(&self) {
        self.warmed.notified().await;
    }

    /// Of `count` partitions, the one to ask next, unless all are cold. `is_visited` says which
    /// ones a call is going to anyway.
    pub(super) fn choose(
        &self,
        count: usize,
        queues: &[QueueWant],
        is_visited: impl Fn(u8) -> bool,
    ) -> Option<Turn> {
        let (State { leads, turns }, now) = (&mut *self.state.lock(), Instant::now());
        if leads.len() < count {
            leads.resize_with(count, Lead::default);
        }
        let due = leads.iter_mut().filter(|lead| lead.due.is_some_and(|due| due <= now));
        due.for_each(Lead::warm);

        // Ties are broken at random, or every new claimant would start with the same one.
        let wait = |(partition, lead): &(u8, &mut Lead)| {
            let handicap = if is_visited(*partition) { 0 } else { PATIENT_ROUNDS * count };
            (lead.last_turn + handicap, fastrand::u16(..))
        };
        let warm = (0..=u8::MAX).zip(leads).filter(|(_, lead)| !lead.is_cold(queues));
        let (partition, lead) = warm.min_by_key(wait)?;
        *turns += 1;
        lead.last_turn = *turns;
        Some(Turn { partition, news: lead.news })
    }

    /// Takes in what a claim found.
    pub(super) fn learn(&self, turn: Turn, queues: &[QueueWant], claimed: &Claimed) {
        let lead = &mut self.state.lock().leads[usize::from(turn.partition)];
        let is_left_out = |known: &QueueWant| queues.iter().all(|it| it.queue != known.queue);
        let mut lacks: Vec<_> =
            lead.lacks.borrow().iter().filter(|it| is_left_out(it)).cloned().collect();
        // The claim says nothing about when the jobs of other queues fall due.
        let earlier = lead.due.filter(|_| !lacks.is_empty());
        let due = claimed.next_due.and_then(|wait| Instant::now().checked_add(wait));
        lead.due = due.into_iter().chain(earlier).min();
        if !claimed.more && lead.news == turn.news {
            lacks.extend_from_slice(queues);
        }
        lead.lacks.send_replace(lacks);
    }

    /// Whether any partition is worth asking now, and how long until one has something due.
    pub(super) fn outlook(&self, queues: &[QueueWant]) -> (bool, Option<Duration>) {
        let leads = &self.state.lock().leads;
        let due = leads.iter().filter_map(|lead| lead.due).min();
        let wait = due.map(|due| due.saturating_duration_since(Instant::now()));
        (leads.iter().any(|lead| !lead.is_cold(queues)), wait)
    }

    /// Changes whenever `partition` is asked.
    pub(super) fn last_turn(&self, partition: u8) -> usize {
        self.state.lock().leads[usize::from(partition)].last_turn
    }

    /// Starts the partition's scout unless it has one. That is told what to listen for.
    pub(super) fn send_scout<F: Future<Output = ()> + Send + 'static>(
        &self,
        partition: u8,
        scout: impl FnOnce(watch::Receiver<Vec<QueueWant>>) -> F,
    ) {
        let lead = &mut self.state.lock().leads[usize::from(partition)];
        let start = || AbortOnDropHandle::new(tokio::spawn(scout(lead.lacks.subscribe())));
        lead.scout.get_or_insert_with(start);
    }
}

impl Lead {
    fn warm(&mut self) {
        self.lacks.send_modify(Vec::clear);
        (self.due, self.news) = (None, self.news + 1);
    }

    fn is_cold(&self, queues: &[QueueWant]) -> bool {
        let lacks = self.lacks.borrow();
        // Claims mostly name their queues by the same `Arc`s.
        let same = |a: &Arc<str>, b| Arc::ptr_eq(a, b) || a == b;
        queues.iter().all(|wanted| {
            let known = lacks.iter().find(|known| same(&known.queue, &wanted.queue));
            known.is_some_and(|known| covers(&known.parked, &wanted.parked))
        })
    }
}

fn covers(known: &Names, wanted: &Names) -> bool {
    match (known, wanted) {
        (Names::All, _) => true,
        (Names::Only(_), Names::All) => false,
        (Names::Only(known), Names::Only(wanted)) => wanted.iter().all(|it| known.contains(it)),
    }
}
