//! The task that keeps the board supplied and its fates stored.

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesOrdered};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    admission::{Admission, Admitted},
    board::{Board, Stub, Ticket},
    ledger::{Posting, Urgency},
    slot::Floor,
    solitude::Solitude,
    supply::{Ask, Supply},
    trip::{Courier, Delivery, Order, TRIPS},
};
use crate::{
    backend::Fate,
    model::{Crashes, Error},
};

/// How long the claims in flight at shutdown may hold up the other trips.
const STRAGGLERS: Duration = Duration::from_secs(1);

pub(super) struct Dispatcher {
    floor: Arc<Floor>,
    courier: Arc<Courier>,
    admission: Admission,
    supply: Supply,
    trips: FuturesOrdered<Trip>,
    /// The fates in those trips.
    posting: usize,
    /// A claim that waits for work, and what ends its wait.
    wait: Option<(Trip, Arc<Notify>)>,
    solitude: Solitude,
    pub mode: Mode,
    closing_since: Option<Instant>,
    /// The last claim found nothing, and nothing has run since it was sent.
    found_nothing: bool,
    /// How many leases it has been given.
    pub leases_taken: usize,
    /// When the last claim said that there may be more.
    pub next_due: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Serving,
    /// Claims until nothing is ready.
    Draining,
    /// Claims nothing, and starts nothing.
    Closing,
}

type Trip = BoxFuture<'static, Result<Arrival, Error>>;

/// The end of a trip.
#[derive(Default)]
struct Arrival {
    posted: usize,
    delivery: Option<(Ask, Delivery)>,
    /// Whether the worker had nothing else to do when it sent the claim.
    when_idle: bool,
    suspect: Option<Box<Ticket>>,
}

impl Dispatcher {
    pub fn new(floor: Arc<Floor>, courier: Arc<Courier>, admission: Admission) -> Self {
        Self {
            floor,
            admission,
            supply: Supply::new(courier.lease()),
            courier,
            trips: FuturesOrdered::new(),
            posting: 0,
            wait: None,
            solitude: Solitude::No,
            mode: Mode::Serving,
            closing_since: None,
            found_nothing: false,
            leases_taken: 0,
            next_due: None,
        }
    }

    pub fn serve(&mut self, board: &mut Board, queue: &str, concurrency: usize) {
        if self.queues().all(|served| **served != *queue) {
            board.add_queue(concurrency);
            self.supply.add_queue(queue);
        }
    }

    pub fn queues(&self) -> impl Iterator<Item = &Arc<str>> {
        self.supply.names()
    }

    /// Works until `done` says so. It can be dropped at any time, and called again.
    pub async fn work_until(&mut self, done: impl Fn(&Self, &Board) -> bool) -> Result<(), Error> {
        let floor = self.floor.clone();
        let (mut timer, mut armed) = (pin!(sleep_until(Instant::now())), false);
        loop {
            let wake_at = {
                let state = &mut *floor.lock();
                for (queue, plan) in state.subscribed.drain(..) {
                    self.serve(&mut state.board, &queue, usize::MAX);
                    self.admission.later_plans.insert(queue, plan);
                    self.look_again();
                }
                for probe in state.probes.drain(..) {
                    let _it_may_have_given_up = probe.send(());
                }
                let wake_at = self.review(&mut state.board, Instant::now());
                if done(self, &state.board) {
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
                    Some((claim, _)) => claim.await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                Some(arrival) = self.trips.next() => self.receive(arrival?),
                arrival = wait => {
                    self.wait = None;
                    self.receive(arrival?);
                    // Lets the jobs start before this thread turns to the next claim.
                    tokio::task::yield_now().await;
                }
                () = floor.changed.notified() => {}
                () = &mut timer, if armed => armed = false,
            }
        }
    }

    /// Nothing is ready, running, or on its way.
    pub fn is_drained(&self, board: &Board) -> bool {
        self.found_nothing && self.is_quiet(board)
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

    /// Something other than a job may have made work ready.
    pub fn look_again(&mut self) {
        (self.supply.more, self.found_nothing) = (true, false);
        self.supply.leads.forget();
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
        } else if !self.supply.is_asking() || self.wait.is_some() {
            // Not while a claim is under way: its jobs would overtake these.
            board.hand_back_stale(now);
        }
        self.advance_solitude(board, now);
        self.supply.review(board, now);
        self.supply.more |=
            self.mode == Mode::Draining && !self.found_nothing && self.is_quiet(board);

        let may_claim = self.mode != Mode::Closing && self.solitude.allows_claims();
        let stragglers = self.stragglers_awaited_until(now);
        while self.trips.len() < TRIPS && stragglers.is_none() {
            let postings = board.ledger.take_due(now);
            // A trip can claim more than it settles, and fates must not pile up.
            let is_behind = board.ledger.next_due().is_some_and(|due| due <= now);
            let wants_more = may_claim && self.supply.more && !is_behind;
            let claim = wants_more.then(|| self.order(board, now)).flatten();
            if postings.is_empty() && claim.is_none() {
                break;
            }
            self.send(postings, claim, board);
        }
        match &self.wait {
            Some((_, interrupt)) if !may_claim || self.supply.more => interrupt.notify_one(),
            None if may_claim && !self.supply.more && !self.supply.is_asking() => {
                self.start_waiting(board, now);
            }
            _ => {}
        }

        let fates = stragglers.or(board.ledger.next_due().filter(|_| self.trips.len() < TRIPS));
        [fates, self.supply.next_due, self.solitude.deadline(), board.next_review(now)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Jobs go back to the front of their queue, so they keep their order only if they go together.
    /// A worker that is closing therefore sends nothing while claims may bring more, if it has time.
    fn stragglers_awaited_until(&mut self, now: Instant) -> Option<Instant> {
        let is_awaiting = self.mode == Mode::Closing
            && self.supply.is_asking()
            && !self.courier.host.aborting.is_cancelled();
        let until = is_awaiting.then(|| *self.closing_since.get_or_insert(now) + STRAGGLERS);
        until.filter(|until| *until > now)
    }

    fn order(&mut self, board: &mut Board, now: Instant) -> Option<(Ask, Order)> {
        let most = self.solitude.most_jobs();
        if self.wait.is_some() || (most == 1 && self.supply.is_asking()) {
            return None;
        }
        let (ask, want) = self.supply.order(board, most, now)?;
        Some((ask, Order { want, roster_version: self.admission.roster.version }))
    }

    fn send(&mut self, postings: Vec<Posting>, claim: Option<(Ask, Order)>, board: &Board) {
        let (posted, when_idle) = (postings.iter().map(Posting::len).sum(), board.is_idle());
        self.posting += posted;
        self.found_nothing = false;
        let (courier, (ask, order)) = (self.courier.clone(), claim.unzip());
        let trip = async move {
            let delivery = courier.exchange(postings, order).await?;
            Ok(Arrival { posted, delivery: ask.zip(delivery), when_idle, suspect: None })
        };
        // Trips must reach the store in order, and tokio wakes those that it put off last first.
        self.trips.push_back(tokio::task::unconstrained(trip).boxed());
    }

    fn start_waiting(&mut self, board: &mut Board, now: Instant) {
        let Some((ask, order)) = self.order(board, now) else { return };
        let (courier, interrupt) = (self.courier.clone(), Arc::new(Notify::new()));
        let (at_most, interrupted) =
            (self.supply.next_due.take().map(|due| due - now), interrupt.clone());
        let claim = async move {
            let delivery = courier.wait(order, at_most, &interrupted).await?;
            Ok(Arrival { delivery: Some((ask, delivery)), ..Arrival::default() })
        };
        self.wait = Some((claim.boxed(), interrupt));
    }

    fn advance_solitude(&mut self, board: &Board, now: Instant) {
        let is_clear = || self.is_settled(board) && !self.has_claims_in_flight();
        match self.solitude {
            Solitude::Clearing(_, until) if until <= now || is_clear() => {
                let Some(suspect) = self.solitude.take_suspect(Solitude::Marking) else { return };
                let courier = self.courier.clone();
                let trip = async move {
                    courier.mark_alone(&suspect.holding, suspect.record.id).await?;
                    Ok(Arrival { suspect: Some(suspect), ..Arrival::default() })
                };
                self.trips.push_back(trip.boxed());
            }
            Solitude::Running(token) if !board.ledger.is_open(token) && self.posting == 0 => {
                (self.solitude, self.supply.more) = (Solitude::Wary, true);
            }
            _ => {}
        }
    }

    fn receive(&mut self, arrival: Arrival) {
        let now = Instant::now();
        self.posting -= arrival.posted;
        let mut admitted = Vec::new();
        if let Some((ask, delivery)) = arrival.delivery {
            if let Some(roster) = &delivery.roster {
                self.admission.roster = roster.clone();
            }
            self.supply.learn(&ask, &delivery, &self.admission, now);
            self.leases_taken += delivery.leases.len();
            self.next_due = self.supply.next_due;
            self.found_nothing =
                arrival.when_idle && delivery.leases.is_empty() && !self.supply.more;
            if matches!(self.solitude, Solitude::Wary) {
                self.solitude = Solitude::No;
            }
            for (holding, records) in delivery.leases {
                let queue =
                    holding.lease.as_ref().map_or(0, |lease| self.supply.number_of(&lease.queue));
                admitted.push(self.admission.admit(holding, records, queue, now));
            }
        }

        // The last jobs may have left work in a partition that this claim did not go to.
        if self.mode == Mode::Draining && arrival.when_idle && arrival.posted > 0 {
            self.look_again();
        }

        let floor = self.floor.clone();
        let mut state = floor.lock();
        for lease in admitted {
            self.place(&mut state.board, lease, now);
        }
        if let Some(suspect) = arrival.suspect {
            tracing::warn!(job.id = %suspect.record.id, "running a job alone, since workers keep dying with it");
            self.solitude = Solitude::Running(suspect.stub.seat.token);
            state.board.add(Ticket { stub: Stub { claimed_at: now, ..suspect.stub }, ..*suspect });
        }
        if matches!(self.solitude, Solitude::Clearing(..)) || self.mode == Mode::Closing {
            state.board.hand_back_waiting(now);
        }
        floor.rouse(state);
    }

    fn place(
        &mut self,
        board: &mut Board,
        Admitted { holding, tickets, fates }: Admitted,
        now: Instant,
    ) {
        board.ledger.open(holding, tickets.len() + fates.len());
        for (seat, fate) in fates {
            board.ledger.post(seat, fate, Urgency::Now, now);
        }
        for ticket in tickets {
            if !self.solitude.allows_claims() {
                hand_back(board, &ticket, now);
            } else if ticket.record.crashes.suspicion >= Crashes::SUSPECT {
                self.solitude = Solitude::Clearing(Box::new(ticket), now + self.courier.lease());
            } else {
                board.add(ticket);
            }
        }
    }
}

fn hand_back(board: &mut Board, ticket: &Ticket, now: Instant) {
    board.ledger.post(ticket.stub.seat, Fate::hand_back(ticket.record.id), Urgency::Now, now);
}
