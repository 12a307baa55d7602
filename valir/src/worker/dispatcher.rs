//! The task that keeps the board supplied and its fates stored.

use std::{collections::BTreeSet, future::pending, pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesOrdered};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    admission::{Admission, Decision},
    board::{Board, Room, Stub, Ticket},
    ledger::{Posting, Seat, Urgency},
    slot::Floor,
    solitude::Solitude,
    trip::{Courier, Delivery, Order},
};
use crate::{
    backend::{Fate, Names, QueueWant, Term, Want},
    model::{Crashes, Error, Record},
    run::{Holding, Host},
};

/// With two trips in flight, the store works on one while the slots work on the other.
const TRIPS: usize = 2;
const LARGEST_CLAIM: usize = 1024;

pub(super) struct Dispatcher {
    host: Arc<Host>,
    floor: Arc<Floor>,
    courier: Arc<Courier>,
    admission: Admission,
    queues: Vec<Served>,
    /// What claims in flight may still bring: from each queue, and in all.
    asked: Vec<usize>,
    asked_total: usize,
    /// The queue that the next claim serves first.
    first_queue: usize,
    trips: FuturesOrdered<BoxFuture<'static, Result<Arrival, Error>>>,
    /// The fates in those trips.
    posting: usize,
    wait: Option<Wait>,
    /// Whether a claim might find work now. If not, the worker waits to be woken.
    more: bool,
    next_due: Option<Instant>,
    solitude: Solitude,
    pub mode: Mode,
    /// The last claim found nothing, and nothing has run since it was sent.
    found_nothing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Serving,
    /// Claims until nothing is ready.
    Draining,
    /// Claims nothing, and starts nothing.
    Closing,
}

struct Served {
    name: Arc<str>,
    /// Names that are parked there, and that this worker can run.
    parked: BTreeSet<String>,
    /// Whether the last claim asked for it. If not, that claim says nothing about it.
    covered: bool,
}

struct Wait {
    claim: BoxFuture<'static, Result<Arrival, Error>>,
    interrupt: Arc<Notify>,
}

/// The end of a trip.
#[derive(Default)]
struct Arrival {
    posted: usize,
    delivery: Option<(Ask, Delivery)>,
    suspect: Option<Box<Ticket>>,
}

/// The room that a claim has been promised.
struct Ask {
    total: usize,
    queues: Vec<usize>,
    /// Whether the worker had nothing else to do.
    when_idle: bool,
}

impl Dispatcher {
    pub fn new(floor: Arc<Floor>, courier: Arc<Courier>, admission: Admission) -> Self {
        Self {
            host: courier.host.clone(),
            floor,
            courier,
            admission,
            queues: Vec::new(),
            asked: Vec::new(),
            asked_total: 0,
            first_queue: 0,
            trips: FuturesOrdered::new(),
            posting: 0,
            wait: None,
            more: true,
            next_due: None,
            solitude: Solitude::No,
            mode: Mode::Serving,
            found_nothing: false,
        }
    }

    pub fn serve(&mut self, queue: &str, concurrency: usize) {
        self.floor.lock().board.add_queue(concurrency);
        self.queues.push(Served { name: queue.into(), parked: BTreeSet::new(), covered: false });
        self.asked.push(0);
    }

    /// Works until `done` says so. It can be dropped at any time, and called again.
    pub async fn work_until(&mut self, done: impl Fn(&Self, &Board) -> bool) -> Result<(), Error> {
        let floor = self.floor.clone();
        let mut timer = pin!(sleep_until(Instant::now()));
        let mut armed = false;
        loop {
            let wake_at = {
                let board = &mut floor.lock().board;
                let wake_at = self.review(board, Instant::now());
                if done(self, board) {
                    return Ok(());
                }
                wake_at
            };
            // A timer that fires too early costs less than setting one for every trip.
            if let Some(at) = wake_at.filter(|at| !armed || *at < timer.deadline()) {
                timer.as_mut().reset(at);
                armed = true;
            }
            let wait = async {
                match &mut self.wait {
                    Some(wait) => wait.claim.as_mut().await,
                    None => pending().await,
                }
            };
            let arrival = tokio::select! {
                biased;
                Some(arrival) = self.trips.next() => arrival?,
                arrival = wait => {
                    self.wait = None;
                    arrival?
                }
                () = floor.changed.notified() => continue,
                () = &mut timer, if armed => {
                    armed = false;
                    continue;
                }
            };
            let was_woken = self.wait.is_none() && self.trips.is_empty();
            self.receive(arrival);
            if was_woken {
                // Lets the jobs start before this thread turns to the next claim.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Nothing is ready, running, or on its way.
    pub fn is_drained(&self, board: &Board) -> bool {
        (self.found_nothing || self.queues.is_empty()) && self.is_quiet(board)
    }

    /// Every job that was claimed has been settled.
    pub fn is_settled(&self, board: &Board) -> bool {
        board.is_idle() && self.unsettled(board) == 0
    }

    pub fn has_claims_in_flight(&self) -> bool {
        self.wait.is_some() || !self.trips.is_empty()
    }

    pub fn unsettled(&self, board: &Board) -> usize {
        self.posting + board.ledger.unsent()
    }

    /// Something other than a job may have enqueued work.
    pub fn look_again(&mut self) {
        (self.more, self.found_nothing) = (true, false);
    }

    fn is_quiet(&self, board: &Board) -> bool {
        self.is_settled(board) && self.trips.is_empty() && self.solitude.allows_claims()
    }

    /// Starts the trips that are due, and returns when to look again.
    fn review(&mut self, board: &mut Board, now: Instant) -> Option<Instant> {
        if self.mode == Mode::Closing {
            if let Some(suspect) = self.solitude.take_suspect(Solitude::No) {
                hand_back(board, &suspect, now);
            }
            board.hand_back_waiting(now);
            board.hand_back_interrupted(now);
        } else if self.asked_total == 0 || self.wait.is_some() {
            // Not while a claim is under way: its jobs would overtake these.
            board.hand_back_stale(now);
        }
        self.advance_solitude(board, now);
        self.more |= self.next_due.take_if(|due| *due <= now).is_some();
        self.more |= self.mode == Mode::Draining && !self.found_nothing && self.is_quiet(board);

        let may_claim = self.mode != Mode::Closing && self.solitude.allows_claims();
        while self.trips.len() < TRIPS {
            let postings = board.ledger.take_due(now);
            let claim = may_claim.then(|| self.next_claim(board, now)).flatten();
            if postings.is_empty() && claim.is_none() {
                break;
            }
            self.send(postings, claim);
        }
        match &self.wait {
            Some(wait) if !may_claim || self.more => wait.interrupt.notify_one(),
            None if may_claim && !self.more && self.asked_total == 0 => {
                self.start_waiting(board, now)
            }
            _ => {}
        }

        let fates = board.ledger.next_due().filter(|_| self.trips.len() < TRIPS);
        let due = self.next_due.filter(|_| self.wait.is_none());
        let clearing =
            if let Solitude::Clearing(_, until) = self.solitude { Some(until) } else { None };
        [fates, due, clearing, board.next_review(now)].into_iter().flatten().min()
    }

    /// A claim to send now, if there may be work and enough room to be worth the trip.
    fn next_claim(&mut self, board: &mut Board, now: Instant) -> Option<(Ask, Order)> {
        let (asked, asked_total) = match self.wait {
            // The wait would give up its room if another queue needed it.
            Some(_) => (&vec![0; self.queues.len()], 0),
            None => (&self.asked, self.asked_total),
        };
        let room = board.room(asked, asked_total, now);
        let uncovered =
            self.queues.iter().zip(&room.queues).any(|(queue, room)| !queue.covered && *room > 0);
        self.more |= uncovered && room.total > 0;
        let worthwhile = room.total >= room.ahead / 3;
        let one_at_a_time = self.solitude.most_jobs() == 1 && self.asked_total > 0;
        (self.more && self.wait.is_none() && worthwhile && !one_at_a_time)
            .then(|| self.order(room, board))?
    }

    fn order(&mut self, room: Room, board: &Board) -> Option<(Ask, Order)> {
        // Half of what may be claimed ahead, so that the other trip has the other half.
        let free = room.total.saturating_sub(room.ahead);
        let size = room
            .total
            .min(free.max(room.ahead / 2).max(1))
            .min(LARGEST_CLAIM)
            .min(self.solitude.most_jobs());
        let rooms: Vec<_> = room.queues.into_iter().map(|room| room.min(size)).collect();
        let total = size.min(rooms.iter().sum());
        if total == 0 {
            return None;
        }

        let mut queues = Vec::new();
        for number in (self.first_queue..rooms.len()).chain(0..self.first_queue) {
            let (served, room) = (&mut self.queues[number], rooms[number]);
            served.covered = room > 0;
            self.asked[number] += room;
            if room > 0 {
                let parked = Names::Only(served.parked.iter().cloned().collect());
                queues.push(QueueWant { queue: served.name.clone(), room, parked });
            }
        }
        self.asked_total += total;
        let want = Want { room: total, queues, term: Term::Kept(self.lease()) };
        let ask = Ask { total, queues: rooms, when_idle: board.is_idle() };
        Some((ask, Order { want, roster_version: self.admission.roster.version }))
    }

    fn send(&mut self, postings: Vec<Posting>, claim: Option<(Ask, Order)>) {
        let posted = postings.iter().map(Posting::len).sum();
        self.posting += posted;
        self.found_nothing = false;
        let (courier, (ask, order)) = (self.courier.clone(), claim.unzip());
        let trip = async move {
            let delivery = courier.exchange(postings, order).await?;
            Ok(Arrival { posted, delivery: ask.zip(delivery), suspect: None })
        };
        self.trips.push_back(trip.boxed());
    }

    fn start_waiting(&mut self, board: &mut Board, now: Instant) {
        let room = board.room(&self.asked, 0, now);
        let Some((mut ask, order)) = self.order(room, board) else { return };
        ask.when_idle = false;
        let (courier, interrupt) = (self.courier.clone(), Arc::new(Notify::new()));
        let (at_most, interrupted) = (self.next_due.take().map(|due| due - now), interrupt.clone());
        let claim = async move {
            let delivery = courier.wait(order, at_most, &interrupted).await?;
            Ok(Arrival { delivery: Some((ask, delivery)), ..Arrival::default() })
        };
        self.wait = Some(Wait { claim: claim.boxed(), interrupt });
    }

    fn advance_solitude(&mut self, board: &mut Board, now: Instant) {
        match self.solitude {
            Solitude::Clearing(_, until)
                if until <= now || (self.is_settled(board) && !self.has_claims_in_flight()) =>
            {
                let Some(suspect) = self.solitude.take_suspect(Solitude::Marking) else { return };
                let courier = self.courier.clone();
                let trip = async move {
                    courier.mark_alone(&suspect.holding, suspect.record.id).await?;
                    Ok(Arrival { suspect: Some(suspect), ..Arrival::default() })
                };
                self.trips.push_back(trip.boxed());
            }
            Solitude::Running(token) if !board.ledger.is_open(token) && self.posting == 0 => {
                (self.solitude, self.more) = (Solitude::Wary, true);
            }
            _ => {}
        }
    }

    fn receive(&mut self, arrival: Arrival) {
        let now = Instant::now();
        self.posting -= arrival.posted;
        let mut admitted = Vec::new();
        if let Some((ask, delivery)) = arrival.delivery {
            self.learn(&ask, &delivery, now);
            if let Some(roster) = delivery.roster {
                self.admission.roster = roster;
                self.queues.iter_mut().for_each(|queue| queue.parked.clear());
                self.more = true;
            }
            admitted = delivery.leases.into_iter().map(|lease| self.admit(lease, now)).collect();
        }

        let floor = self.floor.clone();
        let mut state = floor.lock();
        for Admitted { holding, tickets, fates } in admitted {
            state.board.ledger.open(holding, tickets.len() + fates.len());
            for (seat, fate) in fates {
                state.board.ledger.post(seat, fate, Urgency::Now, now);
            }
            tickets.into_iter().for_each(|ticket| self.place(&mut state.board, ticket, now));
        }
        if matches!(self.solitude, Solitude::Clearing(..)) || self.mode == Mode::Closing {
            state.board.hand_back_waiting(now);
        }
        if let Some(suspect) = arrival.suspect {
            tracing::warn!(job.id = %suspect.record.id, "running a job alone, since workers keep dying with it");
            self.solitude = Solitude::Running(suspect.stub.seat.token);
            match self.mode {
                Mode::Closing => hand_back(&mut state.board, &suspect, now),
                _ => state
                    .board
                    .add(Ticket { stub: Stub { claimed_at: now, ..suspect.stub }, ..*suspect }),
            }
        }
        floor.rouse(state);
    }

    /// Takes in what a claim says about the queues.
    fn learn(&mut self, ask: &Ask, delivery: &Delivery, now: Instant) {
        let claimed = &delivery.claimed;
        self.asked_total -= ask.total;
        self.asked.iter_mut().zip(&ask.queues).for_each(|(asked, room)| *asked -= room);
        self.more = claimed.more;
        self.next_due = claimed.next_due.and_then(|wait| now.checked_add(wait));
        if !claimed.more {
            self.queues.iter_mut().for_each(|queue| queue.parked.clear());
        }
        for (queue, name) in
            claimed.parked.iter().filter(|(_, name)| self.admission.plan(name).is_some())
        {
            let number = self.number_of(queue);
            self.queues[number].parked.insert(name.clone());
            self.more = true;
        }
        if let Some(lease) = delivery.leases.last().and_then(|(holding, _)| holding.lease.as_ref())
        {
            self.first_queue = (self.number_of(&lease.queue) + 1) % self.queues.len();
        }
        let nothing_due = claimed.next_due != Some(Duration::ZERO);
        self.found_nothing =
            ask.when_idle && delivery.leases.is_empty() && !self.more && nothing_due;
        if matches!(self.solitude, Solitude::Wary) {
            self.solitude = Solitude::No;
        }
    }

    fn admit(&self, (holding, records): (Arc<Holding>, Vec<Record>), now: Instant) -> Admitted {
        let queue = holding.lease.as_ref().map_or(0, |lease| self.number_of(&lease.queue));
        let (mut tickets, mut fates) = (Vec::with_capacity(records.len()), Vec::new());
        // Jobs of one name mostly come together.
        let (mut name, mut plan, mut blocks) = (String::new(), None, false);
        for (place, record) in records.into_iter().enumerate() {
            if !record.body.has_name(&name) {
                record.body.name().clone_into(&mut name);
                plan = self.admission.plan(&name);
                blocks = plan.is_some_and(|plan| plan.blocks());
            }
            let seat = Seat { token: holding.token(), place };
            match Admission::decide(&record, plan, &self.host.valir.config().codecs) {
                Decision::Settle(fate) => fates.push((seat, fate)),
                Decision::Run(plan) => {
                    let stub = Stub { queue, seat, blocks, claimed_at: now };
                    tickets.push(Ticket {
                        record,
                        plan: plan.clone(),
                        holding: holding.clone(),
                        stub,
                    });
                }
            }
        }
        Admitted { holding, tickets, fates }
    }

    fn place(&mut self, board: &mut Board, ticket: Ticket, now: Instant) {
        if !self.solitude.allows_claims() {
            hand_back(board, &ticket, now);
        } else if ticket.record.crashes.suspicion >= Crashes::SUSPECT {
            self.solitude = Solitude::Clearing(Box::new(ticket), now + self.lease());
        } else {
            board.add(ticket);
        }
    }

    fn number_of(&self, queue: &Arc<str>) -> usize {
        self.queues.iter().position(|served| Arc::ptr_eq(&served.name, queue)).unwrap_or(0)
    }

    fn lease(&self) -> Duration {
        self.host.valir.config().store.lease
    }
}

struct Admitted {
    holding: Arc<Holding>,
    tickets: Vec<Ticket>,
    /// Of the jobs that do not run here.
    fates: Vec<(Seat, Fate)>,
}

fn hand_back(board: &mut Board, ticket: &Ticket, now: Instant) {
    board.ledger.post(ticket.stub.seat, Fate::hand_back(ticket.record.id), Urgency::Now, now);
}
