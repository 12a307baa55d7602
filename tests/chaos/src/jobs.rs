//! One job of every kind. Each writes its runs into the history.

use std::{sync::Arc, time::Duration};

use valir::{JobContext, JobError, Valir, context, debounce, event, event_handler, job, throttle};

use crate::{
    actor::LEASE,
    history::{
        ActorId, Entry, History, Kind, MILLISECOND, Micros, Outcome, Run, micros, now, sleep,
    },
};

pub const QUEUES: [&str; 3] = ["default", "keyed", "limited"];
pub const TOPIC: &str = "happened";
pub const SUBSCRIPTIONS: [&str; 2] = ["any-order", "in-order"];

pub const TICK: Micros = 100 * MILLISECOND;
pub const AT_ONCE: u32 = 3;
pub const STARTS: u32 = 5;
/// As the attributes below spell it, for a rate, a throttle and an expiry.
pub const WINDOW: Micros = 100 * MILLISECOND;

type Ended = Result<(), JobError>;

pub struct Witness {
    pub id: ActorId,
    pub history: Arc<History>,
}

/// A run that has not been written down yet.
struct Running<'a>(&'a History, Run);

impl Witness {
    fn begin(&self, kind: Kind, n: u64, job: &JobContext) -> Running<'_> {
        let (token, attempt) = (job.fencing_token(), job.attempt());
        let run = Run { kind, n, key: n, by: self.id, token, attempt, began: now(), end: None };
        Running(&self.history, run)
    }
}

impl Running<'_> {
    fn key(self, key: u64) -> Self {
        Self(self.0, Run { key, ..self.1 })
    }

    /// It heeds no cancellation, as a careless handler would not.
    async fn work(self, time: Micros) -> Self {
        self.0.write(&Entry::Run(self.1));
        sleep(time).await;
        self
    }

    fn expect(self, holds: bool, otherwise: &str) -> Self {
        if !holds {
            self.0.wrong(format!("{otherwise}: {:?}", self.1));
        }
        self
    }

    fn end(self, outcome: Outcome) -> Ended {
        self.0.write(&Entry::Run(Run { end: Some((now(), outcome)), ..self.1 }));
        match outcome {
            Outcome::Succeeded => Ok(()),
            Outcome::Failed => Err(JobError::retry_in(Duration::from_millis(10), "as planned")),
            Outcome::Snoozed => Err(JobError::snooze(Duration::from_millis(10))),
            Outcome::GaveUp => Err(JobError::permanent("as planned")),
        }
    }

    fn succeed(self) -> Ended {
        self.end(Outcome::Succeeded)
    }

    /// Fails the first attempt of every `nth` job.
    fn stumble(self, nth: u64) -> Ended {
        let fails = self.1.attempt == 1 && self.1.n.is_multiple_of(nth);
        self.end(if fails { Outcome::Failed } else { Outcome::Succeeded })
    }
}

#[job]
pub async fn plain(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Plain, n, job).succeed()
}

/// Too long to be stored in its record.
pub fn cargo(n: u64) -> String {
    format!("{n:020}").repeat(500)
}

#[job]
pub async fn large(n: u64, load: String, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Large, n, job).expect(load == cargo(n), "its payload changed").stumble(3)
}

#[context(isolate)]
pub struct Tenant(pub u64);

#[job]
pub async fn contextual(n: u64, tenant: &Tenant, witness: &Witness, job: &JobContext) -> Ended {
    let run = witness.begin(Kind::Contextual, n, job);
    run.expect(tenant.0 == n, "it has another job's context").stumble(3)
}

/// Some outlast a lease.
#[job]
pub async fn slow(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Slow, n, job).work(LEASE * (n % 16) / 10).await.succeed()
}

#[job]
pub async fn delayed(n: u64, due: Micros, witness: &Witness, job: &JobContext) -> Ended {
    let run = witness.begin(Kind::Delayed, n, job);
    run.expect(now() >= due, "it began before its time").succeed()
}

#[job]
pub async fn flaky(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Flaky, n, job).stumble(1)
}

#[job]
pub async fn snoozed(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    let run = witness.begin(Kind::Snoozed, n, job);
    if let Some(saved) = job.progress::<u64>()? {
        return run.expect(saved == n, "it has another job's progress").succeed();
    }
    let run = run.work(0).await;
    let _the_snooze_stores_it_too = job.save_progress(&n).await;
    run.end(Outcome::Snoozed)
}

#[job]
pub async fn doomed(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Doomed, n, job).end(Outcome::GaveUp)
}

#[job]
pub async fn cancellable(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Cancellable, n, job).work(5 * MILLISECOND).await.stumble(2)
}

#[job]
pub async fn idempotent(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Idempotent, n, job).succeed()
}

#[job]
pub async fn tracked(n: u64, witness: &Witness, job: &JobContext) -> Result<u64, JobError> {
    witness.begin(Kind::Tracked, n, job).stumble(3).map(|()| n)
}

#[job(queue = "keyed", serial(key = key))]
pub async fn serial(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Serial, n, job).key(key).work(MILLISECOND).await.stumble(7)
}

#[job(queue = "keyed", unique(key = key))]
pub async fn unique(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Unique, n, job).key(key).work(30 * MILLISECOND).await.stumble(5)
}

#[job(queue = "keyed")]
#[debounce("30ms", key = key)]
pub async fn debounced(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Debounced, n, job).key(key).work(30 * MILLISECOND).await.succeed()
}

#[job(queue = "keyed")]
#[throttle("100ms", key = key, leading)]
pub async fn throttled(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Throttled, n, job).key(key).work(MILLISECOND).await.succeed()
}

#[job(queue = "keyed")]
#[debounce("30ms", key = key, collect = numbers)]
pub async fn collected(numbers: Vec<u64>, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    numbers.into_iter().try_for_each(|n| witness.begin(Kind::Collected, n, job).key(key).succeed())
}

#[job(queue = "limited", concurrency(AT_ONCE, key = key))]
pub async fn limited(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Limited, n, job).key(key).work(10 * MILLISECOND).await.stumble(7)
}

#[job(queue = "limited", rate(STARTS, window = "100ms", key = key))]
pub async fn rated(n: u64, key: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Rated, n, job).key(key).stumble(7)
}

/// They wait for each other, so the last of a batch expire.
#[job(queue = "limited", concurrency(1, key = key), expires = "100ms")]
pub async fn expiring(
    n: u64,
    key: u64,
    valir: &Valir,
    witness: &Witness,
    job: &JobContext,
) -> Ended {
    let run = witness.begin(Kind::Expiring, n, job).key(key).work(20 * MILLISECOND).await;
    // A token can be a little ahead of the clock.
    let is_late = run.1.claimed() > micros(job.scheduled_for()) + WINDOW + 10 * MILLISECOND;
    // One whose worker died never expires, and only Redis knows of claims that no handler saw.
    let is_stale =
        is_late && matches!(valir.job(job.id()).details().await, Ok(Some(job)) if job.crashes == 0);
    run.expect(!is_stale, "it should have expired").succeed()
}

#[job]
pub struct Chain {
    pub n: u64,
}

#[job(handles = Chain, order = 1)]
async fn first_step(chain: Chain, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::FirstStep, chain.n, job).succeed()
}

#[job(handles = Chain, order = 2)]
async fn second_step(chain: Chain, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::SecondStep, chain.n, job).stumble(2)
}

#[event(topic = "happened", key = key)]
pub struct Happened {
    pub n: u64,
    pub key: u64,
}

#[event_handler(subscription = "any-order")]
async fn delivery(event: Happened, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Delivery, event.n, job).stumble(5)
}

#[event_handler(subscription = "in-order", serial)]
async fn serial_delivery(event: Happened, witness: &Witness, job: &JobContext) -> Ended {
    let run = witness.begin(Kind::SerialDelivery, event.n, job).key(event.key);
    run.work(MILLISECOND).await.stumble(7)
}

/// `group` is the number of its group's callback.
#[job]
pub async fn member(n: u64, group: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Member, n, job).key(group).work(n % 8 * 5 * MILLISECOND).await.stumble(5)
}

#[job]
pub async fn callback(n: u64, witness: &Witness, job: &JobContext) -> Ended {
    witness.begin(Kind::Callback, n, job).succeed()
}

/// Its number is its time.
#[job(queue = "keyed")]
pub async fn tick(witness: &Witness, job: &JobContext) -> Ended {
    let run = witness.begin(Kind::Tick, micros(job.enqueued_at()), job).key(0);
    run.work(5 * MILLISECOND).await.succeed()
}
