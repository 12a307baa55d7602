//! Gates: some permits and a line.

use std::{collections::BTreeMap, time::Duration};

use super::{
    queue::LineKind,
    store::{Job, Place, Store},
};
use crate::backend::inspect::HeldAt;
use crate::model::{Gate, Hold, JobId, Key};

#[derive(Default)]
pub(super) struct GateState {
    /// The last job to pass.
    pub holder: Option<JobId>,
    used: u32,
    /// As the last job to come gave it.
    size: u32,
    line: BTreeMap<Turn, JobId>,
}

/// A place in a gate's line: the negated priority if that counts, and then a number.
pub(super) type Turn = (i16, u64);

impl GateState {
    pub fn seen_from(&self, key: &Key, turn: Turn) -> HeldAt {
        let ahead = self.line.range(..turn).count() as u64;
        HeldAt { key: key.clone(), permits: self.size, ahead, holder: self.holder }
    }
}

impl Store {
    /// Takes the job through the gates that it has not passed, and makes it ready if none holds it.
    pub fn pass(&mut self, job: Job) {
        let is_limit = job.next_gate().is_some_and(Gate::is_limit);
        let turn = (if is_limit { -i16::from(job.record.priority) } else { 0 }, self.tick());
        self.pass_in_turn(job, turn);
    }

    /// For a job that has had its turn, and whose run was cut short.
    pub fn pass_first(&mut self, job: Job) {
        let line = job.next_gate().and_then(|gate| self.gates.get(&gate.key));
        match line.and_then(|state| state.line.first_key_value()) {
            Some((&(rank, number), _)) => self.pass_in_turn(job, (rank, number - 1)),
            None => self.pass(job),
        }
    }

    fn pass_in_turn(&mut self, job: Job, turn: Turn) {
        let Some(gate) = job.next_gate() else {
            if job.window().is_some() {
                self.close_slot(&job);
            }
            return self.push_back(job, LineKind::Ordinary);
        };
        let state = self.gates.entry(gate.key.clone()).or_default();
        state.size = gate.permits;
        if state.used < state.size {
            state.used += 1;
            return self.go_on(job);
        }
        state.line.insert(turn, job.record.id);
        self.queues[job.queue].held.insert(job.record.id);
        self.put(job, Place::Held(turn));
    }

    /// The job has just got its next permit. A window's gate is the first, and behind it a
    /// throttled job learns when the last run started.
    fn go_on(&mut self, mut job: Job) {
        if let Some(state) = job.next_gate().and_then(|gate| self.gates.get_mut(&gate.key)) {
            state.holder = Some(job.record.id);
        }
        let keys = job.keys.get_or_insert_default();
        keys.passed += 1;
        if keys.passed == 1
            && let Some(earliest) = self.not_before(&job)
        {
            job.record.due = earliest;
            self.release_gates(&mut job, 0);
            return self.schedule(job);
        }
        self.pass(job);
    }

    /// Gives up all but the job's first `kept` permits. The last goes first, so that a job let in
    /// at one gate does not wait at the next for this job.
    pub fn release_gates(&mut self, job: &mut Job, kept: usize) {
        let Some(keys) = &mut job.keys else { return };
        for gate in keys.gates[kept..keys.passed].iter().rev() {
            self.release(&gate.key);
        }
        keys.passed = kept;
    }

    pub fn release_for_retry(&mut self, job: &mut Job) {
        let gates = job.keys.iter().flat_map(|keys| &keys.gates);
        let kept = gates.take_while(|gate| gate.hold == Hold::UntilEnd).count();
        self.release_gates(job, kept);
    }

    /// A run started `ran` ago. The permit of its rate, if it still has it, returns a window later.
    pub fn spend(&mut self, job: &mut Job, ran: Duration) {
        let Some(keys) = &mut job.keys else { return };
        let Some(Gate { key, hold: Hold::Rate(window), .. }) = keys.gates[..keys.passed].last()
        else {
            return;
        };
        keys.passed -= 1;
        if ran >= *window {
            return self.release(key);
        }
        let returns = (self.now + window.saturating_sub(ran), self.tick());
        self.wake |= self.spent.first_key_value().is_none_or(|(first, _)| returns < *first);
        self.spent.insert(returns, key.clone());
    }

    pub fn return_spent(&mut self) {
        while let Some(first) = self.spent.first_entry().filter(|first| first.key().0 <= self.now) {
            let key = first.remove();
            self.release(&key);
        }
    }

    pub fn leave_line(&mut self, job: &Job, turn: Turn) {
        if let Some(state) = job.next_gate().and_then(|gate| self.gates.get_mut(&gate.key)) {
            state.line.remove(&turn);
        }
        self.queues[job.queue].held.remove(&job.record.id);
    }

    /// Returns a permit, and lets in the first job in line: or two, if its limit was raised.
    pub fn release(&mut self, key: &Key) {
        let Some(state) = self.gates.get_mut(key) else { return };
        state.used -= 1;
        let room = state.size.saturating_sub(state.used).min(2);
        let next = [0, 1].map(|nth| (nth < room).then(|| state.line.pop_first()).flatten());
        state.used += next.iter().flatten().map(|_| 1).sum::<u32>();
        if state.used == 0 {
            self.gates.remove(key);
        }
        for (_, id) in next.into_iter().flatten() {
            if let Some(job) = self.jobs.remove(&id) {
                self.queues[job.queue].held.remove(&id);
                self.go_on(job);
            }
        }
    }
}
