//! Made-up customers, so that there is something to watch.

use std::time::Duration;

use axum::{Router, http::StatusCode};
use shop::client::Client;
use tokio::time::sleep;

const TENANTS: [&str; 3] = ["acme", "globex", "initech"];
const SKUS: [&str; 4] = ["mug", "kettle", "teapot", "spoon"];

/// About five orders a second, until it is dropped.
pub async fn generate(app: Router) {
    loop {
        let client = Client { app: app.clone(), tenant: TENANTS[fastrand::usize(..TENANTS.len())] };
        if let Err(error) = visit(&client).await {
            tracing::error!(%error, "a made-up customer failed");
        }
        sleep(Duration::from_millis(fastrand::u64(..400))).await;
    }
}

async fn visit(client: &Client) -> anyhow::Result<()> {
    let sku = SKUS[fastrand::usize(..SKUS.len())];
    let card = if fastrand::u8(..25) == 0 { "declined" } else { "visa" };
    let (status, order) = client.order(sku, fastrand::u16(1..4), card).await?;
    if status != StatusCode::CREATED {
        client.stock(sku, fastrand::u32(100..5000), 50).await?;
    } else if fastrand::u8(..20) == 0 {
        client.cancel(&order["id"]).await?;
    }
    Ok(())
}
