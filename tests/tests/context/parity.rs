//! Seeded sequences of operations on keyed jobs, which both backends must answer alike.

use std::{collections::HashSet, time::Duration};

use fastrand::Rng;
use valir::{Claim, Error, JobId, JobStatus, QueueStats, Valir, job};
use valir_tests::{Server, Store, soon};

use crate::{
    held::lasting_keys,
    stage::{HOUR, Tenant},
};

const QUEUES: [&str; 2] = ["left", "right"];
const SEEDS: u64 = 20;
const STEPS: u32 = 150;

#[job(serial(key = call.key, name = "line"))]
struct InLine {
    call: Call,
}

#[job(unique(key = call.other_key))]
struct Merging {
    call: Call,
}

#[job(serial(key = call.key, name = "line"), unique(key = call.other_key))]
struct Both {
    call: Call,
}

#[job(serial(key = call.key, name = "line"), concurrency(call.other_key + 1, name = "limit"))]
struct Limited {
    call: Call,
}

#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
struct Call {
    kind: u8,
    key: u8,
    other_key: u8,
    tenant: u32,
    queue: usize,
    priority: i8,
    delayed: bool,
    once: Option<u8>,
    tracked: bool,
}

/// Jobs and claims are picked by number, since ids differ between the backends.
#[derive(Debug, Clone)]
enum Operation {
    Enqueue(Vec<Call>),
    Claim(usize),
    Complete(usize),
    Fail(usize),
    Release(usize, Duration),
    Cancel(usize),
    Delete(usize),
    Retry(usize),
    /// Both queues. The order in which one queue's purge admits the other's jobs is unspecified.
    Purge,
}

impl Call {
    fn random(rng: &mut Rng) -> Self {
        Self {
            kind: rng.u8(..4),
            key: rng.u8(..2),
            other_key: rng.u8(..3),
            tenant: rng.u32(..5) / 4,
            queue: rng.usize(..2),
            priority: rng.i8(..) / 100,
            delayed: rng.u8(..8) == 0,
            once: (rng.u8(..4) == 0).then(|| rng.u8(..4)),
            tracked: rng.bool(),
        }
    }

    fn request(self, valir: &Valir) -> valir::Enqueue {
        let request = match self.kind {
            0 => valir.enqueue(InLine { call: self }),
            1 => valir.enqueue(Merging { call: self }),
            2 => valir.enqueue(Both { call: self }),
            _ => valir.enqueue(Limited { call: self }),
        };
        let request = request.queue(QUEUES[self.queue]).priority(self.priority);
        let request = request.context(Tenant(self.tenant)).max_attempts(2).backoff(HOUR);
        let request = if self.delayed { request.delay(HOUR) } else { request };
        self.once.into_iter().fold(request, |request, key| request.idempotency_key(key.to_string()))
    }

    /// What no other running job may have.
    fn permits(self) -> impl Iterator<Item = (u32, u8, u8)> {
        let line = (self.kind != 1).then_some((self.tenant, 0, self.key));
        let unique = matches!(self.kind, 1 | 2).then_some((self.tenant, self.kind, self.other_key));
        line.into_iter().chain(unique)
    }
}

impl Operation {
    fn random(rng: &mut Rng) -> Self {
        let pick = rng.usize(..1000);
        match rng.u8(..100) {
            0..20 => Self::Enqueue((0..=pick % 3).map(|_| Call::random(rng)).collect()),
            20..50 => Self::Claim(pick % 2),
            50..60 => Self::Complete(pick),
            60..72 => Self::Fail(pick),
            72..79 => Self::Release(pick, if rng.bool() { HOUR } else { Duration::ZERO }),
            79..84 => Self::Cancel(pick),
            84..87 => Self::Delete(pick),
            87..99 => Self::Retry(pick),
            _ => Self::Purge,
        }
    }
}

struct Side {
    valir: Valir,
    ids: Vec<JobId>,
    claims: Vec<Claim>,
}

impl Side {
    async fn new(store: &Store, seed: u64) -> Self {
        let valir = store.connect_with(Valir::builder().namespace(format!("seed-{seed}"))).await;
        Self { valir, ids: Vec::new(), claims: Vec::new() }
    }

    /// Returns the backend's answer.
    async fn apply(&mut self, operation: &Operation) -> Result<String, Error> {
        match *operation {
            Operation::Enqueue(ref calls) => self.enqueue(calls).await,
            Operation::Claim(queue) => Ok(format!("{:?}", self.claim(QUEUES[queue]).await?)),
            Operation::Complete(pick) | Operation::Fail(pick) | Operation::Release(pick, _) => {
                let Some(pick) = pick.checked_rem(self.claims.len()) else {
                    return Ok(String::new());
                };
                let claim = self.claims.remove(pick);
                match *operation {
                    Operation::Fail(_) => claim.fail("failed").await?,
                    Operation::Release(_, delay) => claim.release(delay).await?,
                    _ => claim.complete().await?,
                }
                Ok("settled".into())
            }
            Operation::Cancel(pick) | Operation::Delete(pick) | Operation::Retry(pick) => {
                let Some(pick) = pick.checked_rem(self.ids.len()) else { return Ok(String::new()) };
                let job = self.valir.job(self.ids[pick]);
                let changed = match operation {
                    Operation::Cancel(_) => job.cancel().await?,
                    Operation::Delete(_) => job.delete().await?,
                    _ => job.retry().await?,
                };
                Ok(format!("{pick} {changed}"))
            }
            Operation::Purge => {
                let [left, right] = QUEUES.map(|name| self.valir.queue(name));
                Ok(format!("{} {}", left.purge().await?, right.purge().await?))
            }
        }
    }

    async fn enqueue(&mut self, calls: &[Call]) -> Result<String, Error> {
        let batch = self.valir.enqueue_batch(calls.iter().map(|call| call.request(&self.valir)));
        let answers: Vec<_> = if calls[0].tracked {
            batch.track().await?.iter().map(|it| (it.id(), it.is_duplicate())).collect()
        } else {
            batch.await?.iter().map(|it| (it.id, it.is_duplicate)).collect()
        };
        self.ids.extend(answers.iter().filter(|(_, duplicate)| !duplicate).map(|(id, _)| id));
        let numbers: Vec<_> = answers.iter().map(|(id, _)| self.number(*id)).collect();
        Ok(format!("{numbers:?}"))
    }

    async fn claim(&mut self, queue: &str) -> Result<Option<(usize, u32, Call)>, Error> {
        let Some(claim) = self.valir.queue(queue).claim("test", HOUR).await? else {
            return Ok(None);
        };
        let answer = (self.number(claim.envelope().id), claim.envelope().attempts, call_of(&claim));
        self.claims.push(claim);
        let mut taken = HashSet::new();
        let mut permits = self.claims.iter().flat_map(|claim| call_of(claim).permits());
        assert!(permits.all(|permit| taken.insert(permit)), "two runs overlap: {answer:?}");
        Ok(Some(answer))
    }

    fn number(&self, id: JobId) -> usize {
        self.ids.iter().position(|known| *known == id).unwrap()
    }

    async fn stats(&self) -> Result<[QueueStats; 2], Error> {
        let [left, right] = QUEUES.map(|name| self.valir.queue(name));
        Ok([left.stats().await?, right.stats().await?])
    }

    async fn statuses(&self) -> Result<Vec<Option<JobStatus>>, Error> {
        let status = async |id: &JobId| self.valir.job(*id).status().await;
        futures_util::future::try_join_all(self.ids.iter().map(status)).await
    }

    /// Finishes every job, which a lost permit would make impossible.
    async fn finish(&mut self) -> Result<(), Error> {
        for id in &self.ids {
            self.valir.job(*id).retry().await?;
        }
        loop {
            for queue in QUEUES {
                self.claim(queue).await?;
            }
            let Some(claim) = self.claims.pop() else { return Ok(()) };
            let id = claim.envelope().id;
            claim.complete().await?;
            assert!(self.valir.job(id).details().await?.is_none());
        }
    }
}

fn call_of(claim: &Claim) -> Call {
    serde_json::from_slice::<InLine>(&claim.envelope().payload).unwrap().call
}

async fn compare(redis: &Store, seed: u64) -> Result<(), Error> {
    let (mut memory, mut redis) =
        (Side::new(&Store::Memory, seed).await, Side::new(redis, seed).await);
    let mut rng = Rng::with_seed(seed);
    for step in 0..STEPS {
        let operation = Operation::random(&mut rng);
        assert_eq!(
            (memory.apply(&operation).await?, memory.stats().await?),
            (redis.apply(&operation).await?, redis.stats().await?),
            "seed {seed}, step {step}: {operation:?}"
        );
    }
    assert_eq!(memory.statuses().await?, redis.statuses().await?, "seed {seed}");
    for side in [&mut memory, &mut redis] {
        side.finish().await?;
        assert_eq!(side.stats().await?, [QueueStats::default(); 2], "seed {seed}");
    }
    Ok(())
}

#[tokio::test]
async fn both_backends_treat_keyed_jobs_alike_and_leave_no_gate_behind() {
    let store = Store::Redis(Server::start());
    for seed in 0..SEEDS {
        soon(compare(&store, seed)).await.unwrap();
    }
    let Store::Redis(server) = &store else { unreachable!() };
    for key in lasting_keys(server).into_keys() {
        let key = String::from_utf8_lossy(&key);
        let of_a_job = ["records", "permits", "slots", "line:", "held:"];
        assert!(!of_a_job.iter().any(|part| key.contains(part)), "{key} is left");
    }
}
