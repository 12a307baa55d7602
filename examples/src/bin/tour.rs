//! A small shop at work: a job, a delay, a retry and a dead letter.
//!
//! It runs in memory, or on Redis when `VALIR_URL` is set.

use std::time::{Duration, Instant};

use anyhow::bail;
use valir::{JobContext, JobError, Valir, job};

/// State: every handler that borrows it gets the worker's.
struct Log(Instant);

impl Log {
    fn say(&self, line: &str) {
        println!("{:>5} ms  {line}", self.0.elapsed().as_millis());
    }
}

#[job(queue = "mail")]
async fn send_mail(to: String, subject: String, log: &Log) {
    log.say(&format!("mailed {to}: {subject}"));
}

#[job(max_attempts = 3, backoff = "100ms")]
async fn charge(order: u64, cents: i64, job: &JobContext, log: &Log) -> anyhow::Result<u64> {
    if cents < 0 {
        bail!(JobError::permanent("a charge cannot be negative"));
    }
    if job.attempt() == 1 {
        log.say(&format!("order {order}: the bank timed out, so this will be retried"));
        bail!("the bank timed out");
    }
    log.say(&format!("order {order}: charged {cents} cents on attempt {}", job.attempt()));
    Ok(9000 + order)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("VALIR_URL").unwrap_or_else(|_| {
        println!("Running in memory. Set VALIR_URL=redis://127.0.0.1 to use Redis.\n");
        "memory://".into()
    });
    let valir = Valir::builder().namespace("tour").connect(url).await?;
    let worker = valir.worker().state(Log(Instant::now())).start().await?;

    let mail = |subject: &str| SendMail { to: "ada@example.com".into(), subject: subject.into() };
    valir.enqueue(mail("welcome")).await?;
    let later =
        valir.enqueue(mail("how was it?")).delay(Duration::from_millis(400)).track().await?;
    let paid = valir.enqueue(Charge { order: 1, cents: 1999 }).track().await?;
    let refused = valir.enqueue(Charge { order: 2, cents: -5 }).track().await?;

    later.result().await?;
    println!("\nOrder 1 has receipt {}.", paid.result().await?);
    if refused.result().await.is_err() {
        for dead in valir.queue("default").dead().await? {
            println!("Dead letter {}: {}.", dead.envelope.name, dead.error().unwrap_or_default());
            valir.job(dead.envelope.id).delete().await?;
        }
    }
    worker.stop().await?;
    Ok(())
}
