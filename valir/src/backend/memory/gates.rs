//! Gates: some permits and a line.

use std::collections::BTreeMap;

use super::{
    queue::LineKind,
    store::{Job, Place, Store},
};
use crate::model::{Hold, JobId, Key};

#[derive(Default)]
pub(super) struct GateState {
    used: u32,
    line: BTreeMap<u64, JobId>,
}

impl Store {
    /// Takes the job through the gates that it has not passed, and makes it ready if none holds it.
    pub fn pass(&mut self, mut job: Job) {
        while let Some(keys) = &mut job.keys
            && let Some(gate) = keys.gates.get(keys.passed)
        {
            let number = self.tick();
            let state = self.gates.entry(gate.key.clone()).or_default();
            if state.used >= gate.permits {
                state.line.insert(number, job.record.id);
                self.queues[job.queue].held.insert(job.record.id);
                return self.put(job, Place::Held(number));
            }
            state.used += 1;
            keys.passed += 1;
        }
        if let Some(earliest) = self.not_before(&job) {
            job.record.due = earliest;
            self.release_gates(&mut job, 0);
            return self.schedule(job);
        }
        if job.window().is_some() {
            self.close_slot(&job);
        }
        self.push_back(job, LineKind::Ordinary);
    }

    /// Gives up all but the job's first `kept` permits.
    pub fn release_gates(&mut self, job: &mut Job, kept: usize) {
        let Some(keys) = &mut job.keys else { return };
        for gate in &keys.gates[kept..keys.passed] {
            self.release(&gate.key);
        }
        keys.passed = kept;
    }

    pub fn release_for_retry(&mut self, job: &mut Job) {
        let gates = job.keys.iter().flat_map(|keys| &keys.gates);
        let kept = gates.take_while(|gate| gate.hold == Hold::UntilEnd).count();
        self.release_gates(job, kept);
    }

    pub fn leave_line(&mut self, job: &Job, number: u64) {
        let gate = job.keys.as_ref().and_then(|keys| keys.gates.get(keys.passed));
        if let Some(state) = gate.and_then(|gate| self.gates.get_mut(&gate.key)) {
            state.line.remove(&number);
        }
        self.queues[job.queue].held.remove(&job.record.id);
    }

    /// Hands a permit to the first job in line, or returns it.
    pub fn release(&mut self, key: &Key) {
        let Some(state) = self.gates.get_mut(key) else { return };
        if let Some(mut next) = state.line.pop_first().and_then(|(_, id)| self.jobs.remove(&id)) {
            self.queues[next.queue].held.remove(&next.record.id);
            next.keys.get_or_insert_default().passed += 1;
            self.pass(next);
        } else if state.used > 1 {
            state.used -= 1;
        } else {
            self.gates.remove(key);
        }
    }
}
