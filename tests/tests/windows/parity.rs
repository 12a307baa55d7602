//! Random operations on windows give the same answers in memory and on Redis.

use std::{collections::VecDeque, pin::pin};

use fastrand::Rng;
use tokio::time::sleep;
use valir::{Claim, JobId, Valir};
use valir_tests::{Server, Store, soon};

use crate::bench::{Form, Gather, HOUR, Save, ms};

const KEYS: u32 = 4;

/// One backend. Every wait is an hour, so nothing depends on how fast it is.
struct Side {
    valir: Valir,
    rng: Rng,
    ids: Vec<JobId>,
    claims: VecDeque<Claim>,
}

impl Side {
    /// Does the next random thing, and says what it was and what came of it.
    async fn step(&mut self, number: u32) -> String {
        let (key, pending) = (self.rng.u32(..KEYS), self.valir.pending());
        let name = if collects(key) { "gather" } else { "save" };
        match self.rng.u32(..40) {
            0..15 => self.call(key, number).await,
            15..23 => {
                let claim = self.claim().await;
                let answer = format!("claim: {:?}", claim.as_ref().map(describe));
                self.claims.extend(claim);
                answer
            }
            23..30 => self.settle().await,
            30..35 if !self.ids.is_empty() => self.amend().await,
            35 => format!("cancel {key}: {:?}", texts(pending.cancel_raw(name, key).await)),
            36 => {
                format!(
                    "keep {key}: {:?}",
                    texts(pending.cancel_raw(name, key).keep_window().await)
                )
            }
            37 => format!("clear: {}", pending.clear().await.unwrap()),
            38 => format!("purge: {}", self.valir.queue("default").purge().await.unwrap()),
            _ => self.flush().await,
        }
    }

    async fn call(&mut self, key: u32, number: u32) -> String {
        let form = Form::ALL[self.rng.usize(..4)];
        let once = self.rng.bool().then(|| self.rng.u8(..12).to_string());
        let enqueued = if collects(key) {
            let request = self.valir.enqueue(Gather { key, ids: vec![number] });
            form.on(request.max_attempts(2), HOUR, key).track().await.unwrap().id()
        } else {
            let request =
                form.on(self.valir.enqueue(Save { key, text: number.to_string() }), HOUR, key);
            once.into_iter().fold(request, valir::Enqueue::idempotency_key).await.unwrap().id
        };
        self.ids.push(enqueued);
        format!("{form:?} {key}: job {:?}", self.ids.iter().position(|id| *id == enqueued))
    }

    async fn claim(&self) -> Option<Claim> {
        self.valir.queue("default").claim("test", HOUR).await.unwrap()
    }

    async fn settle(&mut self) -> String {
        let Some(claim) = self.claims.pop_front() else { return "nothing to settle".into() };
        match self.rng.u8(..4) {
            0 => format!("complete: {:?}", claim.complete().await),
            1 => format!("release: {:?}", claim.release(HOUR).await),
            _ => format!("fail: {:?}", claim.fail("no").await),
        }
    }

    async fn amend(&mut self) -> String {
        let place = self.rng.usize(self.ids.len().saturating_sub(6)..self.ids.len());
        let job = self.valir.job(self.ids[place]);
        match self.rng.u8(..4) {
            0 => format!("cancel job {place}: {:?}", job.cancel().await),
            _ => format!("retry job {place}: {:?}", job.retry().await),
        }
    }

    /// Completes whatever the flush waits for. Keys are flushed in no set order.
    async fn flush(&mut self) -> String {
        for claim in std::mem::take(&mut self.claims) {
            claim.complete().await.unwrap();
        }
        let mut ran = self.complete_all().await;
        let pending = self.valir.pending();
        let mut flush = pin!(pending.flush());
        loop {
            tokio::select! {
                flushed = &mut flush => break flushed.unwrap(),
                () = sleep(ms(2)) => ran.extend(self.complete_all().await),
            }
        }
        ran.sort();
        format!("flush: {ran:?}")
    }

    async fn complete_all(&self) -> Vec<String> {
        let mut ran = Vec::new();
        while let Some(claim) = self.claim().await {
            ran.push(describe(&claim));
            claim.complete().await.unwrap();
        }
        ran
    }

    async fn state(&self) -> String {
        let mut statuses = Vec::new();
        for id in self.ids.iter().rev().take(4) {
            statuses.push(self.valir.job(*id).status().await.unwrap());
        }
        format!("{:?} {statuses:?}", self.valir.queue("default").stats().await.unwrap())
    }
}

fn collects(key: u32) -> bool {
    key.is_multiple_of(2)
}

fn describe(claim: &Claim) -> String {
    let job = claim.envelope();
    format!("{} after {}", String::from_utf8_lossy(&job.payload), job.attempts)
}

fn texts(calls: Result<Vec<Vec<u8>>, valir::Error>) -> Vec<String> {
    calls.unwrap().into_iter().map(|call| String::from_utf8(call).unwrap()).collect()
}

async fn history(store: &Store, seed: u64) -> Vec<String> {
    let valir = store.connect_with(Valir::builder().namespace(format!("seed-{seed}"))).await;
    let mut side =
        Side { valir, rng: Rng::with_seed(seed), ids: Vec::new(), claims: VecDeque::new() };
    let mut history = Vec::new();
    for number in 0..120 {
        history.push(format!("{} -> {}", side.step(number).await, side.state().await));
    }
    history
}

#[tokio::test]
async fn both_backends_answer_random_operations_alike() {
    let redis = Store::Redis(Server::start());
    for seed in 0..25 {
        let in_memory = soon(history(&Store::Memory, seed)).await;
        for (step, on_redis) in soon(history(&redis, seed)).await.iter().enumerate() {
            let earlier = in_memory[..step].join("\n");
            assert_eq!(in_memory[step], *on_redis, "seed {seed}, after:\n{earlier}");
        }
    }
}
