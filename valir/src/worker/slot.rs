//! Slots: long-lived tasks that run one job after another.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};

use super::{
    board::{Board, Limits, Ticket},
    history::Before,
};
use crate::{
    backend::Fate,
    model::Tally,
    run::{Ended, JobContext, Plan, Started, attempt},
};

/// The board, and the slots that work from it.
pub(super) struct Floor {
    state: Mutex<State>,
    /// Tells the dispatcher to look at the board.
    pub changed: Notify,
    /// Tells that the tally has its first run.
    pub tallied: Notify,
    /// Slots are woken a few at a time, and each wakes more if jobs are left. Quick jobs then keep
    /// few slots busy, and a handler that blocks its thread strands no other job.
    most_waking: usize,
}

pub(super) struct State {
    pub board: Board,
    /// Queues that the dispatcher is to serve from now on, each with the plan for its jobs.
    pub subscribed: Vec<(String, Arc<Plan>)>,
    /// Health checks that wait for the dispatcher to come round.
    pub probes: Vec<oneshot::Sender<()>>,
    /// The runs that are not in the history yet.
    pub tally: Tally,
    idle: Vec<Arc<Notify>>,
    /// Slots that have been woken or spawned, and have not looked at the board yet.
    waking: usize,
    closed: bool,
}

impl Floor {
    pub fn new(limits: Limits) -> Arc<Self> {
        let state = State {
            board: Board::new(limits),
            subscribed: Vec::new(),
            probes: Vec::new(),
            tally: Tally::default(),
            idle: Vec::new(),
            waking: 0,
            closed: false,
        };
        let most_waking = tokio::runtime::Handle::current().metrics().num_workers();
        Arc::new(Self {
            state: Mutex::new(state),
            changed: Notify::new(),
            tallied: Notify::new(),
            most_waking,
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Wakes slots for the jobs that can start, and spawns those that do not exist yet.
    pub fn rouse(self: &Arc<Self>, mut state: MutexGuard<State>) {
        let wanted = state.board.startable().min(self.most_waking).saturating_sub(state.waking);
        if wanted == 0 {
            return;
        }
        state.waking += wanted;
        let slots: Vec<_> = (0..wanted).map(|_| state.idle.pop()).collect();
        drop(state);
        for slot in slots {
            match slot {
                Some(idle) => idle.notify_one(),
                None => drop(tokio::spawn(self.clone().slot())),
            }
        }
    }

    /// Ends each slot once it has no job.
    pub fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        state.waking += state.idle.len();
        state.idle.drain(..).for_each(|idle| idle.notify_one());
    }

    async fn slot(self: Arc<Self>) {
        let alarm = Arc::new(Notify::new());
        loop {
            let mut next = self.next_job(&alarm, |state| state.waking -= 1);
            let mut start = Instant::now();
            while let Turn::Run(ticket, started) = next {
                let (stub, before) = (ticket.stub, Before::new(&ticket));
                let ended = run(ticket, started, start).await;
                let (now, mut news) = (Instant::now(), false);
                let tally = before.tally(&ended, start, now);
                next = self.next_job(&alarm, |state| {
                    if state.tally.runs() == 0 {
                        self.tallied.notify_one();
                    }
                    state.tally.add(&tally);
                    news = state.board.finish(stub, ended, start, now);
                });
                start = now;
                if news || !matches!(next, Turn::Run(..)) {
                    self.changed.notify_one();
                }
                tokio::task::consume_budget().await;
            }
            match next {
                Turn::End => return,
                _ => alarm.notified().await,
            }
        }
    }

    fn next_job(self: &Arc<Self>, alarm: &Arc<Notify>, first: impl FnOnce(&mut State)) -> Turn {
        let mut state = self.lock();
        first(&mut state);
        if let Some(ticket) = state.board.start() {
            let started = state.board.started;
            self.rouse(state);
            return Turn::Run(ticket, started);
        }
        if state.closed {
            return Turn::End;
        }
        state.idle.push(alarm.clone());
        Turn::Sleep
    }
}

enum Turn {
    Run(Ticket, Started),
    Sleep,
    End,
}

async fn run(ticket: Ticket, started: Started, start: Instant) -> Ended {
    let Ticket { record, plan, holding, stub } = ticket;
    if holding.is_cancelled(record.id) {
        return Ended::Normally(Fate::hand_back(record.id));
    }
    attempt(JobContext::new(holding, record, plan.retry(), started), &plan, stub.claimed_at, start)
        .await
}
