//! A small shop at work: the five attributes, a delay, a retry and a dead letter.
//!
//! It runs in memory, or on Redis when `VALIR_URL` is set.

use std::time::{Duration, Instant};

use anyhow::bail;
use valir::{JobContext, JobError, Valir, context, debounce, event, event_handler, job, throttle};

/// A context: it follows work from where it was enqueued into every handler.
#[context(isolate)]
struct Shop(String);

/// State: a handler that borrows it gets the worker's.
struct Log(Instant);

impl Log {
    fn say(&self, line: &str) {
        let shop = Shop::current().map(|shop| shop.0).unwrap_or_default();
        println!("{:>4} ms  [{shop}] {line}", self.0.elapsed().as_millis());
    }
}

#[event(key = order)]
struct OrderPaid {
    order: u64,
}

#[job(max_attempts = 3, backoff = "100ms")]
async fn charge(
    order: u64,
    cents: i64,
    job: &JobContext,
    valir: &Valir,
    log: &Log,
) -> anyhow::Result<()> {
    if cents < 0 {
        bail!(JobError::permanent("a charge cannot be negative"));
    }
    if job.attempt() == 1 {
        log.say(&format!("job: the bank timed out on order {order}, so it will be retried"));
        bail!("the bank timed out");
    }
    log.say(&format!("job: charged order {order} on attempt {}", job.attempt()));
    valir.publish(OrderPaid { order }).await?;
    Ok(())
}

#[job(queue = "mail")]
async fn ask_for_review(order: u64, log: &Log) {
    log.say(&format!("delayed job: how was order {order}?"));
}

#[event_handler]
async fn send_receipt(event: OrderPaid, log: &Log) {
    log.say(&format!("event handler: sent the receipt for order {}", event.order));
}

#[debounce("200ms", key = user)]
async fn save_search(user: u64, text: String, log: &Log) {
    log.say(&format!("debounce: saved user {user}'s last search, {text:?}"));
}

#[throttle("250ms", key = item, leading)]
async fn show_stock(item: String, left: usize, log: &Log) {
    log.say(&format!("throttle: {left} of {item} left"));
}

async fn trade(valir: &Valir) -> anyhow::Result<()> {
    valir.enqueue(Charge { order: 1, cents: 1999 }).await?;
    let refused = valir.enqueue(Charge { order: 2, cents: -5 }).track().await?;
    for text in ["t", "te", "tea"] {
        valir.enqueue(SaveSearch { user: 7, text: text.into() }).await?;
        valir.enqueue(ShowStock { item: "tea".into(), left: 10 - text.len() }).await?;
    }
    let review = valir.enqueue(AskForReview { order: 1 }).delay(Duration::from_millis(500));
    review.track().await?.result().await?;

    if let Err(error) = refused.result().await {
        let dead = valir.queue("default").stats().await?.dead;
        println!("\n{dead} dead letter: {error}");
        valir.job(refused.id()).delete().await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("VALIR_URL").unwrap_or_else(|_| {
        println!("Running in memory. Set VALIR_URL=redis://127.0.0.1 to use Redis.\n");
        "memory://".into()
    });
    let valir = Valir::builder().namespace("tour").connect(url).await?;
    let worker = valir.worker().state(Log(Instant::now())).start().await?;
    Shop("teas".into()).scope(trade(&valir)).await?;
    worker.stop().await?;
    Ok(())
}
