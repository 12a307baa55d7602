//! Two shops on one worker. Each job runs as the shop that enqueued it, with that shop's database.
//!
//! It runs in memory, or on Redis when `VALIR_URL` is set.

use valir::{JobResult, Valir, context, job, scoped};

/// `isolate` makes the shop a part of every key, so both shops can have an order 1.
#[context(isolate)]
struct Shop(String);

struct Cluster {
    host: &'static str,
}

struct ShopDb {
    url: String,
}

/// Built once for each run that needs it.
#[scoped]
fn shop_db(cluster: &Cluster, shop: &Shop) -> ShopDb {
    ShopDb { url: format!("{}/{}", cluster.host, shop.0) }
}

#[job(serial(key = order))]
struct PlaceOrder {
    order: u64,
}

#[job(handles = PlaceOrder, order = 1)]
async fn reserve_stock(job: PlaceOrder, db: &ShopDb) {
    println!("{}: reserved stock for order {}", db.url, job.order);
}

#[job(handles = PlaceOrder, order = 2)]
async fn confirm(job: PlaceOrder, valir: &Valir) -> JobResult {
    // Nothing here names the shop, and the receipt gets it all the same.
    valir.enqueue(SendReceipt { order: job.order }).await?;
    Ok(())
}

#[job]
async fn send_receipt(order: u64, shop: &Shop) {
    println!("{} thanks you for order {order}", shop.0);
}

/// What a web handler would do, inside the scope that its middleware opened.
async fn checkout(valir: &Valir, order: u64) -> anyhow::Result<()> {
    let request = valir.enqueue(PlaceOrder { order }).idempotency_key(order.to_string());
    let placed = request.track().await?;
    placed.result().await?;
    if placed.is_duplicate() {
        println!("order {order} had been placed already");
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let url = std::env::var("VALIR_URL").unwrap_or_else(|_| "memory://".into());
    // The short window lets the example start afresh when it is run again.
    let window = std::time::Duration::from_secs(2);
    let valir =
        Valir::builder().namespace("tenants").idempotency_window(window).connect(url).await?;
    let worker = valir.worker().state(Cluster { host: "db.internal" });
    let worker = worker.drain_on_shutdown(true).start().await?;

    for shop in ["acme", "globex", "acme"] {
        Shop(shop.into()).scope(checkout(&valir, 1)).await?;
    }
    if let Err(error) = checkout(&valir, 2).await {
        println!("outside any shop: {error}");
    }
    worker.stop().await?;
    Ok(())
}
