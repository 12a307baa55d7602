//! A worker that links other handlers and contexts than `tests/context/services.rs` does.
//!
//! Its arguments are a URL, a queue and a lease in seconds.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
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
    println!("saved");
    std::future::pending().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    let arguments: Vec<_> = std::env::args().collect();
    let [_, url, queue, lease] = &arguments[..] else { anyhow::bail!("wrong arguments") };
    let valir = Valir::builder().lease(Duration::from_secs(lease.parse()?)).connect(url).await?;

    let mut terminate = signal(SignalKind::terminate())?;
    let worker = valir.worker().queues([queue]).start().await?;
    println!("started");
    terminate.recv().await;
    worker.stop().await?;
    Ok(())
}
