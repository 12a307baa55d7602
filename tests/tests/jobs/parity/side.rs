//! Applies operations to one backend, and words its answers without ids or times.

use std::{
    fmt::Debug,
    hash::{DefaultHasher, Hash, Hasher},
    iter::repeat_n,
};

use valir::{Claim, Enqueue, Enqueued, Envelope, JobDetails, JobId, JobRef, Valir};

use super::operation::{Operation, Pick, QUEUES, Request};
use crate::rig::HOUR;

pub struct Side {
    valir: Valir,
    /// A job's place here stands for its id.
    jobs: Vec<JobId>,
    claims: Vec<Claim>,
    requests: u8,
    answers: Vec<String>,
}

impl Side {
    pub fn new(valir: Valir) -> Self {
        Self { valir, jobs: Vec::new(), claims: Vec::new(), requests: 0, answers: Vec::new() }
    }

    /// What the operation answered, and then each queue's stats.
    pub async fn apply(&mut self, operation: &Operation) -> Vec<String> {
        match *operation {
            Operation::Enqueue(ref request) => {
                let enqueued = self.request(request).await.unwrap();
                self.note_enqueued(enqueued);
            }
            Operation::Batch(ref runs) => {
                let requests = runs.iter().flat_map(|(request, copies)| repeat_n(request, *copies));
                let requests: Vec<_> = requests.map(|request| self.request(request)).collect();
                for enqueued in self.valir.enqueue_batch(requests).await.unwrap() {
                    self.note_enqueued(enqueued);
                }
            }
            Operation::Claim(queue, most) => self.claim(queue, most).await,
            Operation::Extend(pick) => {
                if let Some(place) = place(&self.claims, pick) {
                    self.note(self.claims[place].extend(HOUR).await);
                }
            }
            Operation::Complete(pick) => self.settle(pick, Claim::complete).await,
            Operation::Fail(pick) => self.settle(pick, |it| it.fail(pick.to_string())).await,
            Operation::Release(pick, delay) => self.settle(pick, |it| it.release(delay)).await,
            Operation::Cancel(pick) => self.note(self.job(pick).cancel().await),
            Operation::Retry(pick) => self.note(self.job(pick).retry().await),
            Operation::Delete(pick) => self.note(self.job(pick).delete().await),
            Operation::Inspect(pick) => self.inspect(pick).await,
            Operation::InspectAll => {
                for pick in 0..self.jobs.len() {
                    self.inspect(pick).await;
                }
            }
            Operation::Pause(queue) => self.note(self.valir.queue(queue).pause().await),
            Operation::Resume(queue) => self.note(self.valir.queue(queue).resume().await),
            Operation::Purge(queue) => self.note(self.valir.queue(queue).purge().await),
            Operation::Dead(queue) => {
                for dead in self.valir.queue(queue).dead().await.unwrap() {
                    self.note_details(&dead);
                }
            }
        }
        for queue in QUEUES {
            self.note(self.valir.queue(queue).stats().await);
        }
        std::mem::take(&mut self.answers)
    }

    fn request(&mut self, request: &Request) -> Enqueue {
        let &Request { queue, priority, delay, backoff, max_attempts, key, size } = request;
        self.requests = self.requests.wrapping_add(1);
        let mut request = self.valir.queue(queue).enqueue_raw("job", vec![self.requests; size]);
        if !delay.is_zero() {
            request = request.delay(delay);
        }
        if let Some(key) = key {
            request = request.idempotency_key(key);
        }
        request.priority(priority).backoff(backoff).max_attempts(max_attempts)
    }

    async fn claim(&mut self, queue: &str, most: usize) {
        for _ in 0..most {
            let Some(claim) = self.valir.queue(queue).claim("parity", HOUR).await.unwrap() else {
                return;
            };
            self.note_envelope(claim.envelope());
            self.claims.push(claim);
        }
    }

    async fn settle<F: Future<Output: Debug>>(&mut self, pick: Pick, how: impl FnOnce(Claim) -> F) {
        if let Some(place) = place(&self.claims, pick) {
            let answer = how(self.claims.remove(place)).await;
            self.note(answer);
        }
    }

    async fn inspect(&mut self, pick: Pick) {
        let job = self.job(pick);
        self.note(job.status().await);
        if let Some(details) = job.details().await.unwrap() {
            self.note_details(&details);
        }
    }

    /// Before there is any job, one that does not exist.
    fn job(&self, pick: Pick) -> JobRef {
        let unknown = || "0".repeat(32).parse().unwrap();
        self.valir.job(place(&self.jobs, pick).map_or_else(unknown, |place| self.jobs[place]))
    }

    fn number(&self, id: JobId) -> Option<usize> {
        self.jobs.iter().position(|known| *known == id)
    }

    fn note(&mut self, answer: impl Debug) {
        self.answers.push(format!("{answer:?}"));
    }

    fn note_enqueued(&mut self, Enqueued { id, is_duplicate, .. }: Enqueued) {
        self.note((self.number(id), is_duplicate));
        if !is_duplicate {
            self.jobs.push(id);
        }
    }

    fn note_envelope(&mut self, it: &Envelope) {
        let mut payload = DefaultHasher::new();
        it.payload.hash(&mut payload);
        self.note((self.number(it.id), &it.name, &it.queue, payload.finish(), it.priority));
        self.note((it.attempts, it.max_attempts, it.lease, &it.idempotency_key));
    }

    fn note_details(&mut self, job: &JobDetails) {
        self.note_envelope(&job.envelope);
        self.note((job.status, job.crashes, &job.errors));
    }
}

fn place<T>(all: &[T], pick: Pick) -> Option<usize> {
    Some(all.len().checked_sub(1)? - pick % all.len())
}
