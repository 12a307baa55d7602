//! What a worker knows of its queues, and what it asks of them next.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    admission::Admission,
    board::Board,
    trip::{Delivery, TRIPS},
};
use crate::backend::{Leads, Names, QueueWant, Term, Want};

const LARGEST_CLAIM: usize = 1024;
/// Every claim carries the parked names, so more than this are forgotten once their jobs are gone.
const FEW_NAMES: usize = 16;

pub(super) struct Supply {
    term: Term,
    pub leads: Arc<Leads>,
    queues: Vec<Served>,
    /// What claims in flight may still bring: from each queue, and in all.
    asked: Vec<usize>,
    asked_total: usize,
    /// Whether a claim might find work now. If not, the worker waits to be woken.
    pub more: bool,
    pub next_due: Option<Instant>,
}

struct Served {
    name: Arc<str>,
    /// Names that are parked there, and that this worker can run.
    parked: BTreeSet<String>,
    /// Whether the last claim asked for it. If not, that claim says nothing about it.
    covered: bool,
    /// How many jobs it has been given. The queue that is furthest behind is served first.
    given: usize,
    /// The size of the claims in flight that it is first in. Or it would be first in them all.
    expected: usize,
}

/// The room that a claim has been promised.
pub(super) struct Ask {
    total: usize,
    queues: Vec<usize>,
    /// The queue that it serves first.
    first: usize,
}

impl Supply {
    pub fn new(lease: Duration) -> Self {
        let term = Term::Kept(lease);
        Self {
            term,
            leads: Arc::default(),
            queues: Vec::new(),
            asked: Vec::new(),
            asked_total: 0,
            more: true,
            next_due: None,
        }
    }

    pub fn add_queue(&mut self, name: &str) {
        self.queues.push(Served {
            name: name.into(),
            parked: BTreeSet::new(),
            covered: false,
            given: 0,
            expected: 0,
        });
        self.asked.push(0);
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.queues.iter().map(|queue| &queue.name)
    }

    /// Leases name their queue by the very `Arc` that the claim gave.
    pub fn number_of(&self, queue: &Arc<str>) -> usize {
        self.names().position(|name| Arc::ptr_eq(name, queue)).unwrap_or(0)
    }

    pub fn is_asking(&self) -> bool {
        self.asked_total > 0
    }

    /// Notes whether work may have come within reach: by falling due, or because a queue that the
    /// last claim left out has room again.
    pub fn review(&mut self, board: &mut Board, now: Instant) {
        self.more |= self.next_due.take_if(|due| *due <= now).is_some();
        if !self.more && self.queues.iter().any(|queue| !queue.covered) {
            // A claim that is only waiting would give its room up.
            let room = board.room(&vec![0; self.queues.len()], 0, now);
            let reachable = |(queue, room): (&Served, &usize)| !queue.covered && *room > 0;
            self.more = room.total > 0 && self.queues.iter().zip(&room.queues).any(reachable);
        }
    }

    /// A claim of up to `most` jobs, if there is enough room to be worth the trip.
    pub fn order(&mut self, board: &mut Board, most: usize, now: Instant) -> Option<(Ask, Want)> {
        let room = board.room(&self.asked, self.asked_total, now);
        // Each trip has an equal share of what may be claimed ahead.
        let share = room.ahead / TRIPS;
        if self.more && room.total < share * 2 / 3 {
            return None;
        }
        let free = room.total.saturating_sub(room.ahead);
        let size = room.total.min(free.max(share).max(1)).min(LARGEST_CLAIM).min(most);
        let rooms: Vec<_> = room.queues.into_iter().map(|room| room.min(size)).collect();
        let total = size.min(rooms.iter().sum());
        if total == 0 {
            return None;
        }

        let (turns, mut queues) = (self.turns(board.concurrency().max(size)), Vec::new());
        let first = turns.iter().copied().find(|&number| rooms[number] > 0)?;
        self.queues[first].expected += total;
        for number in turns {
            let (served, room) = (&mut self.queues[number], rooms[number]);
            served.covered = room > 0;
            self.asked[number] += room;
            if room > 0 {
                let parked = Names::Only(served.parked.iter().cloned().collect());
                queues.push(QueueWant { queue: served.name.clone(), room, parked });
            }
        }
        self.asked_total += total;
        Some((
            Ask { total, queues: rooms, first },
            Want { room: total, run: share, queues, term: self.term, leads: self.leads.clone() },
        ))
    }

    /// Takes in what a claim says about the queues.
    pub fn learn(&mut self, ask: &Ask, delivery: &Delivery, admission: &Admission, now: Instant) {
        let claimed = &delivery.claimed;
        self.asked_total -= ask.total;
        self.queues[ask.first].expected -= ask.total;
        self.asked.iter_mut().zip(&ask.queues).for_each(|(asked, room)| *asked -= room);
        self.more =
            claimed.more || delivery.roster.is_some() || claimed.next_due == Some(Duration::ZERO);
        if delivery.roster.is_some() {
            self.leads.forget();
        }
        self.next_due = claimed.next_due.and_then(|wait| now.checked_add(wait));
        for queue in &mut self.queues {
            if delivery.roster.is_some() || (!claimed.more && queue.parked.len() > FEW_NAMES) {
                queue.parked.clear();
            }
        }
        for (queue, name) in
            claimed.parked.iter().filter(|(_, name)| admission.plan(name).is_some())
        {
            let number = self.number_of(queue);
            self.queues[number].parked.insert(name.clone());
            self.more = true;
        }
        for (holding, records) in &delivery.leases {
            let number = holding.lease.as_ref().map_or(0, |lease| self.number_of(&lease.queue));
            self.queues[number].given += records.len();
        }
    }

    /// A queue that was empty catches up by one `round` of jobs, and no more.
    fn turns(&mut self, round: usize) -> Vec<usize> {
        let least =
            self.queues.iter().map(|queue| queue.given).max().unwrap_or(0).saturating_sub(round);
        self.queues.iter_mut().for_each(|queue| queue.given = queue.given.max(least));
        let mut turns: Vec<_> = (0..self.queues.len()).collect();
        turns.sort_by_key(|&number| self.queues[number].given + self.queues[number].expected);
        turns
    }
}
