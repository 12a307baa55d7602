//! What happens to an order in the background: a chain of two steps, and then an event.
//!
//! A step may run again after a crash, so each first looks at what is done.

use anyhow::{Context as _, Result};
use valir::{event, event_handler, job};

use crate::{Shop, Tenant, orders::Order};

/// Charges for an order, and ships it. If shipping fails, the retry does not charge again.
#[job(queue = "orders", max_attempts = 5, backoff = "2s", requires(Tenant), handlers(charge, ship))]
pub struct Fulfil {
    /// The order's id.
    pub order: i64,
}

#[job(handles = Fulfil, order = 1)]
async fn charge(job: Fulfil, shop: &Shop, tenant: &Tenant) -> Result<()> {
    let (order, _lock) = Order::lock(shop, tenant, job.order).await?.context("no such order")?;
    if order.status == "placed" {
        shop.partners.charge(order.id, &order.card, order.cents).await?;
        order.set_status(&mut *shop.pool.acquire().await?, "paid").await?;
    }
    Ok(())
}

#[job(handles = Fulfil, order = 2)]
async fn ship(job: Fulfil, shop: &Shop, tenant: &Tenant) -> Result<()> {
    let (order, _lock) = Order::lock(shop, tenant, job.order).await?.context("no such order")?;
    if order.status == "paid" {
        shop.partners.ship(order.id).await?;
        let mut tx = shop.pool.begin().await?;
        order.set_status(&mut tx, "shipped").await?;
        shop.valir.publish(Shipped { order: order.id, email: order.email }).in_tx(&mut tx).await?;
        tx.commit().await?;
    }
    Ok(())
}

#[event(topic = "order.shipped")]
struct Shipped {
    order: i64,
    email: String,
}

/// The tenant has come from the request, through a job and two outbox rows.
#[event_handler(subscription = "receipts", backoff = "2s")]
async fn send_receipt(event: Shipped, shop: &Shop, tenant: &Tenant) -> Result<()> {
    let text = format!("{} has shipped your order {}", tenant.0, event.order);
    shop.partners.mail(&event.email, &text).await
}
