//! A worker that links other handlers and contexts than `tests/context/services.rs` does.
//!
//! Its arguments are a URL and a queue. It stops when its input closes.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use valir::{JobContext, JobResult, Valir, context, job};

#[context(isolate)]
struct Region(String);

#[context(isolate)]
struct Customer {
    id: u32,
    plan: String,
}

#[job(queue = "services")]
struct Relay;

#[job(queue = "other")]
async fn begin(region: String, valir: &Valir) -> JobResult {
    let customer = Customer { id: 7, plan: "gold".into() };
    valir.enqueue(Relay).context(Region(region)).context(customer).await?;
    Ok(())
}

#[job(queue = "other")]
async fn describe(customer: &Customer, region: &Region) -> JobResult<String> {
    Ok(format!("{} in {}", customer.plan, region.0))
}

#[job(queue = "services")]
struct Checkout;

#[job(handles = Checkout)]
async fn charge() {}

#[job(queue = "services", output = String)]
struct Ship;

#[job(handles = Ship)]
async fn pack() {}

#[job(handles = Ship, order = 1)]
async fn label() -> JobResult<String> {
    Ok("labelled".into())
}

#[job(queue = "exports")]
async fn resume(job: &JobContext) -> JobResult {
    job.save_progress(&40).await?;
    println!();
    std::future::pending().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let url = arguments.next().unwrap_or_default();
    let valir = Valir::builder().lease(Duration::from_secs(2)).connect(url).await?;
    let worker = valir.worker().queues(arguments).start().await?;
    println!();
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    worker.stop().await?;
    Ok(())
}
