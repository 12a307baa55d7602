//! Placing an order, through the outbox, and cancelling one, under a lock.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use sqlx::{Row, SqliteConnection};
use valir::LockGuard;

use crate::{Fulfil, RebuildCatalog, Shop, Tenant, refusal::Refusal};

#[derive(Deserialize)]
pub struct NewOrder {
    sku: String,
    quantity: std::num::NonZeroU16,
    email: String,
    /// A token from the bank, which stands for a card.
    card: String,
}

#[derive(Serialize)]
pub struct Order {
    pub id: i64,
    pub sku: String,
    pub quantity: u16,
    pub cents: i64,
    pub email: String,
    #[serde(skip)]
    pub card: String,
    pub status: String,
}

pub async fn place(
    State(shop): State<Shop>,
    tenant: Tenant,
    Json(new): Json<NewOrder>,
) -> Result<(StatusCode, Json<Order>), Refusal> {
    let mut tx = shop.pool.begin().await?;
    let sql = "INSERT INTO orders (tenant, sku, quantity, cents, email, card, status)
        SELECT tenant, sku, ?3, ?3 * cents, ?4, ?5, 'placed' FROM products
        WHERE tenant = ?1 AND sku = ?2 RETURNING id";
    let id = sqlx::query_scalar(sql)
        .bind(&tenant.0)
        .bind(new.sku)
        .bind(new.quantity.get())
        .bind(new.email)
        .bind(new.card)
        .fetch_optional(&mut *tx)
        .await?
        .ok_or(Refusal(StatusCode::NOT_FOUND, "there is no such product"))?;
    shop.valir.enqueue(Fulfil { order: id }).in_tx(&mut tx).await?;

    let order = Order::find(&mut tx, &tenant, id).await?.ok_or(MISSING)?;
    if order.move_stock(&shop, &mut tx, -1).await? < 0 {
        // The transaction rolls back, and its jobs go with the order.
        return Err(Refusal(StatusCode::CONFLICT, "there is not enough in stock"));
    }
    tx.commit().await?;
    Ok((StatusCode::CREATED, Json(order)))
}

const MISSING: Refusal = Refusal(StatusCode::NOT_FOUND, "there is no such order");

pub async fn show(
    State(shop): State<Shop>,
    tenant: Tenant,
    Path(id): Path<i64>,
) -> Result<Json<Order>, Refusal> {
    Order::find(&mut *shop.pool.acquire().await?, &tenant, id).await?.map(Json).ok_or(MISSING)
}

pub async fn cancel(
    State(shop): State<Shop>,
    tenant: Tenant,
    Path(id): Path<i64>,
) -> Result<StatusCode, Refusal> {
    let (order, _lock) = Order::lock(&shop, &tenant, id).await?.ok_or(MISSING)?;
    match &*order.status {
        "shipped" => return Err(Refusal(StatusCode::CONFLICT, "it has been shipped")),
        "cancelled" => return Ok(StatusCode::NO_CONTENT),
        // Even if it is only "placed": a crash may have come between a charge and its record.
        _ => shop.partners.refund(id).await?,
    }
    let mut tx = shop.pool.begin().await?;
    order.set_status(&mut tx, "cancelled").await?;
    order.move_stock(&shop, &mut tx, 1).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

impl Order {
    pub async fn find(
        db: &mut SqliteConnection,
        tenant: &Tenant,
        id: i64,
    ) -> sqlx::Result<Option<Self>> {
        let query = sqlx::query("SELECT * FROM orders WHERE tenant = ? AND id = ?");
        let row = query.bind(&tenant.0).bind(id).fetch_optional(db).await?;
        Ok(row.map(|row| Self {
            id,
            sku: row.get("sku"),
            quantity: row.get("quantity"),
            cents: row.get("cents"),
            email: row.get("email"),
            card: row.get("card"),
            status: row.get("status"),
        }))
    }

    /// Whoever changes an order holds its lock, in whichever process. A transaction would not do:
    /// the change includes a call to a partner, and SQLite has one writer at a time.
    pub async fn lock(
        shop: &Shop,
        tenant: &Tenant,
        id: i64,
    ) -> anyhow::Result<Option<(Self, LockGuard)>> {
        let lock = shop.valir.lock(format!("order:{id}")).timeout(Duration::from_secs(10));
        let guard = lock.acquire().await?;
        let order = Self::find(&mut *shop.pool.acquire().await?, tenant, id).await?;
        Ok(order.map(|order| (order, guard)))
    }

    pub async fn set_status(&self, db: &mut SqliteConnection, status: &str) -> sqlx::Result<()> {
        let query = sqlx::query("UPDATE orders SET status = ? WHERE id = ?");
        query.bind(status).bind(self.id).execute(db).await.map(drop)
    }

    /// Adds the order's quantity, times `sign`, to its product's stock. Returns what is left.
    async fn move_stock(
        &self,
        shop: &Shop,
        db: &mut SqliteConnection,
        sign: i64,
    ) -> anyhow::Result<i64> {
        shop.valir.enqueue(RebuildCatalog {}).in_tx(db).await?;
        let sql = "UPDATE products SET stock = stock + ?
            WHERE (tenant, sku) = (SELECT tenant, sku FROM orders WHERE id = ?) RETURNING stock";
        let change = sign * i64::from(self.quantity);
        Ok(sqlx::query_scalar(sql).bind(change).bind(self.id).fetch_one(db).await?)
    }
}
