//! The backlog: jobs in every state, with every page having something to show.

use std::time::Duration;

use anyhow::{Context, Result};
use valir::{
    Debounce, Enqueue, JobContext, JobError, JobId, Valir,
    inspect::{CauseId, Filter, State},
    job,
};

pub const WAITING: u64 = 1_000_000;
pub const DEAD: u64 = 100_000;
pub const QUEUES: u64 = 20;
const HOUR: Duration = Duration::from_hours(1);

#[job(queue = "q0", serial(key = account))]
async fn post(_account: u64, _entry: u64) {}

#[job(queue = "doomed")]
async fn charge(order: u64, _note: String) -> Result<(), JobError> {
    // Two hundred causes, which differ in letters.
    let kind: String =
        (order % 200).to_string().bytes().map(|digit| char::from(digit + 49)).collect();
    Err(JobError::permanent(format!("the gateway {kind} declined the order {order}")))
}

#[job(queue = "slow")]
async fn linger(job: &JobContext) {
    job.cancelled().await;
}

/// What links and verbs need to name.
pub struct Samples {
    pub ready: Vec<JobId>,
    pub held: JobId,
    pub dead: Vec<JobId>,
    pub cause: CauseId,
}

fn mail(valir: &Valir, n: u64) -> Enqueue {
    let payload = format!(
        r#"{{"user":{n},"to":"user{n}@example.com","template":"receipt","locale":"en-GB"}}"#
    );
    valir.queue(format!("q{}", n * QUEUES / WAITING)).enqueue_raw("send_mail", payload)
}

pub async fn fill(valir: &Valir) -> Result<Samples> {
    let worker = valir.worker().queues(["doomed", "slow"]).concurrency(1000).start().await?;
    worker.subscribe("order.placed", "audit", async |_| {}).await?;
    valir.enqueue_batch((0..DEAD).map(|order| Charge { order, note: "x".repeat(80) })).await?;
    while valir.queue("doomed").stats().await?.dead < DEAD {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    valir.enqueue_batch((0..100).map(|_| Linger)).await?;

    // Half in packs, and the rest each with a record of its own: ready, scheduled, held or pending.
    let ready = valir.enqueue_batch((0..500_000).map(|n| mail(valir, n))).await?;
    valir
        .enqueue_batch(
            (500_000..800_000).map(|n| mail(valir, n).priority((n % 2).try_into().unwrap_or(0))),
        )
        .await?;
    valir.enqueue_batch((800_000..900_000).map(|n| mail(valir, n))).delay(HOUR).await?;
    let held =
        valir.enqueue_batch((0..90_000).map(|entry| Post { account: entry % 10, entry })).await?;
    valir
        .enqueue_batch((990_000..WAITING).map(|n| mail(valir, n).debounce(Debounce::new(HOUR, n))))
        .await?;
    for n in 0..100 {
        valir
            .schedule(format!("report-{n}"))
            .every(HOUR)
            .job(Post { account: 100 + n, entry: 0 })
            .await?;
        valir.group().add(Post { account: 200 + n, entry: 0 }).await?;
    }

    let dead = valir.inspect().jobs(&Filter::new().state(State::Dead), None, 100).await?.jobs;
    Ok(Samples {
        ready: ready.iter().rev().step_by(1000).map(|job| job.id).collect(),
        held: held.last().context("nothing is held")?.id,
        dead: dead.iter().map(|job| job.id).collect(),
        cause: valir.inspect().causes(1).await?.first().context("nothing is dead")?.id,
    })
}
