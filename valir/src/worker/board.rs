//! What the dispatcher and the slots share: jobs that wait to start, and the fates of the others.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    ledger::{Ledger, Seat, Urgency},
    pace::{HORIZON, MOST_AHEAD, Pace},
};
use crate::{
    backend::Fate,
    model::Record,
    run::{Ended, Holding, Plan, Started},
};

/// A job that has waited this long, and still cannot start, goes back for another worker.
const STALE: Duration = Duration::from_millis(20);
/// How long a queue is left alone after its first job found every blocking thread taken.
const STALL: Duration = Duration::from_secs(1);
const MOST_BYTES_AHEAD: usize = 4 << 20;

/// A claimed job that this worker can run.
pub(super) struct Ticket {
    pub record: Record,
    pub plan: Arc<Plan>,
    pub holding: Arc<Holding>,
    pub stub: Stub,
}

/// What the board needs back when a job has run.
#[derive(Clone, Copy)]
pub(super) struct Stub {
    pub queue: usize,
    pub seat: Seat,
    pub blocks: bool,
    pub claimed_at: Instant,
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub concurrency: usize,
    pub blocking: usize,
}

pub(super) struct Board {
    limits: Limits,
    queues: Vec<Column>,
    /// The queues that have waiting jobs, in the order of their turns.
    turns: VecDeque<usize>,
    waiting: usize,
    waiting_bytes: usize,
    pub running: usize,
    running_blocking: usize,
    pub ledger: Ledger,
    pub started: Started,
    /// Runs that a shutdown cut short. While the worker drains they stay here, or it would only
    /// claim them again.
    interrupted: Vec<(Seat, Fate)>,
    pub interruptions: u64,
}

/// One queue's part of the board.
struct Column {
    concurrency: usize,
    waiting: VecDeque<Ticket>,
    running: usize,
    pace: Pace,
    stalled_until: Option<Instant>,
}

/// How many more jobs the worker could take.
pub(super) struct Room {
    pub total: usize,
    /// How much of the worker's capacity is for claiming ahead.
    pub ahead: usize,
    pub queues: Vec<usize>,
}

impl Board {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            queues: Vec::new(),
            turns: VecDeque::new(),
            waiting: 0,
            waiting_bytes: 0,
            running: 0,
            running_blocking: 0,
            ledger: Ledger::default(),
            started: Started::BeforeStop,
            interrupted: Vec::new(),
            interruptions: 0,
        }
    }

    /// Queues are numbered in the order in which they are added.
    pub fn add_queue(&mut self, concurrency: usize) {
        let pace = Pace::new(Instant::now());
        self.queues.push(Column {
            concurrency,
            waiting: VecDeque::new(),
            running: 0,
            pace,
            stalled_until: None,
        });
    }

    pub fn add(&mut self, ticket: Ticket) {
        let column = &mut self.queues[ticket.stub.queue];
        if column.waiting.is_empty() {
            self.turns.push_back(ticket.stub.queue);
        }
        self.waiting += 1;
        self.waiting_bytes += ticket.record.body.stored().len();
        column.waiting.push_back(ticket);
    }

    /// An upper bound on the jobs that could start now.
    pub fn startable(&self) -> usize {
        self.waiting.min(self.limits.concurrency - self.running)
    }

    pub fn concurrency(&self) -> usize {
        self.limits.concurrency
    }

    pub fn is_idle(&self) -> bool {
        self.waiting + self.running == 0
    }

    /// The next job that may start. Queues take turns.
    pub fn start(&mut self) -> Option<Ticket> {
        if self.running == self.limits.concurrency {
            return None;
        }
        for _ in 0..self.turns.len() {
            let queue = self.turns.pop_front()?;
            let ticket =
                self.can_start(queue).then(|| self.queues[queue].waiting.pop_front()).flatten();
            if !self.queues[queue].waiting.is_empty() {
                self.turns.push_back(queue);
            }
            if let Some(ticket) = ticket {
                self.waiting -= 1;
                self.waiting_bytes -= ticket.record.body.stored().len();
                self.running += 1;
                self.running_blocking += usize::from(ticket.stub.blocks);
                self.queues[queue].running += 1;
                return Some(ticket);
            }
        }
        None
    }

    /// Returns whether the dispatcher should look at the board.
    pub fn finish(&mut self, stub: Stub, ended: Ended, start: Instant, now: Instant) -> bool {
        self.running -= 1;
        self.queues[stub.queue].running -= 1;
        if stub.blocks {
            self.running_blocking -= 1;
            self.queues.iter_mut().for_each(|column| column.stalled_until = None);
        }
        let fate = match ended {
            Ended::Normally(fate) => fate,
            Ended::Interrupted(fate) => {
                self.interrupted.push((stub.seat, fate));
                self.interruptions += 1;
                return true;
            }
        };
        let quick = now.duration_since(start) < HORIZON;
        if quick {
            self.queues[stub.queue].pace.count_quick_run(&fate);
        }
        let urgency = if quick && fate.can_wait() { Urgency::Soon } else { Urgency::Now };
        self.ledger.post(stub.seat, fate, urgency, now) || !quick
    }

    /// `asked` is what claims in flight may still bring, for each queue.
    pub fn room(&mut self, asked: &[usize], asked_total: usize, now: Instant) -> Room {
        let mut ahead = 0;
        let may_claim_ahead = self.waiting_bytes < MOST_BYTES_AHEAD;
        let room_of = |(column, asked): (&mut Column, &usize)| {
            let own = if may_claim_ahead { column.pace.ahead(now) } else { 0 };
            ahead += own;
            column.stalled_until.take_if(|until| *until <= now);
            let room = column
                .concurrency
                .saturating_add(own)
                .saturating_sub(column.running + column.waiting.len() + asked);
            if column.stalled_until.is_some() { 0 } else { room }
        };
        let queues = self.queues.iter_mut().zip(asked).map(room_of).collect();
        let ahead = ahead.min(MOST_AHEAD);
        let capacity = self.limits.concurrency.saturating_add(ahead);
        Room {
            total: capacity.saturating_sub(self.running + self.waiting + asked_total),
            ahead,
            queues,
        }
    }

    /// When a waiting job may next become stale, or a stall ends.
    pub fn next_review(&self, now: Instant) -> Option<Instant> {
        let oldest = |column: &Column| Some(column.waiting.front()?.stub.claimed_at + STALE);
        let stale = self.turns.iter().filter_map(|&queue| oldest(&self.queues[queue])).min();
        let stalls = self.queues.iter().filter_map(|column| column.stalled_until);
        stale.map(|at| at.max(now + HORIZON)).into_iter().chain(stalls).min()
    }

    /// Hands back the jobs that were claimed ahead and did not start.
    pub fn hand_back_stale(&mut self, now: Instant) {
        let mut free = self.limits.concurrency - self.running;
        for queue in self.turns.clone() {
            let column = &self.queues[queue];
            // Those that have a slot are only waiting for the runtime to get to them.
            let keep = if self.can_start(queue) {
                free.min(column.concurrency - column.running)
            } else {
                0
            };
            free -= keep.min(column.waiting.len());
            let Some(first) =
                column.waiting.get(keep).filter(|it| it.stub.claimed_at + STALE <= now)
            else {
                continue;
            };
            let stalled = first.stub.blocks && self.running_blocking == self.limits.blocking;
            self.queues[queue].stalled_until = stalled.then(|| now + STALL);
            self.queues[queue].pace = Pace::new(now);
            self.hand_back(queue, keep, now);
        }
    }

    pub fn hand_back_waiting(&mut self, now: Instant) {
        for queue in self.turns.clone() {
            self.hand_back(queue, 0, now);
        }
    }

    pub fn hand_back_interrupted(&mut self, now: Instant) {
        for (seat, fate) in self.interrupted.drain(..) {
            self.ledger.post(seat, fate, Urgency::Now, now);
        }
    }

    fn hand_back(&mut self, queue: usize, keep: usize, now: Instant) {
        for ticket in self.queues[queue].waiting.drain(keep..) {
            self.waiting -= 1;
            self.waiting_bytes -= ticket.record.body.stored().len();
            self.ledger.post(
                ticket.stub.seat,
                Fate::hand_back(ticket.record.id),
                Urgency::Now,
                now,
            );
        }
        self.turns.retain(|&turn| turn != queue || keep > 0);
    }

    fn can_start(&self, queue: usize) -> bool {
        let column = &self.queues[queue];
        let has_thread =
            |first: &Ticket| !first.stub.blocks || self.running_blocking < self.limits.blocking;
        column.running < column.concurrency && column.waiting.front().is_some_and(has_thread)
    }
}
