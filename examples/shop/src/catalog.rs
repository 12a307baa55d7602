//! Products, and a page of them that is rebuilt once the changes have stopped: a debounce.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use serde::Deserialize;
use serde_json::{Value, json};
use valir::{debounce, job};

use crate::{Shop, Tenant, refusal::Refusal};

#[derive(Deserialize)]
pub struct Product {
    cents: u32,
    stock: u32,
}

pub async fn stock(
    State(shop): State<Shop>,
    tenant: Tenant,
    Path(sku): Path<String>,
    Json(product): Json<Product>,
) -> Result<StatusCode, Refusal> {
    let mut tx = shop.pool.begin().await?;
    sqlx::query("INSERT OR REPLACE INTO products VALUES (?, ?, ?, ?)")
        .bind(&tenant.0)
        .bind(sku)
        .bind(product.cents)
        .bind(product.stock)
        .execute(&mut *tx)
        .await?;
    shop.valir.enqueue(RebuildCatalog {}).in_tx(&mut tx).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn show(State(shop): State<Shop>, tenant: Tenant) -> Result<Json<Value>, Refusal> {
    let page: Option<String> = sqlx::query_scalar("SELECT page FROM catalogs WHERE tenant = ?")
        .bind(&tenant.0)
        .fetch_optional(&shop.pool)
        .await?;
    Ok(Json(page.map_or(Ok(json!([])), |page| page.parse())?))
}

/// Lists the tenant's products that are in stock. A burst of changes costs one run.
#[job(queue = "catalog")]
#[debounce("1s", max_wait = "10s")]
pub async fn rebuild_catalog(shop: &Shop, tenant: &Tenant) -> sqlx::Result<()> {
    let sql = "INSERT OR REPLACE INTO catalogs
        SELECT ?1, json_group_array(json_object('sku', sku, 'cents', cents) ORDER BY sku)
        FROM products WHERE tenant = ?1 AND stock > 0";
    sqlx::query(sql).bind(&tenant.0).execute(&shop.pool).await.map(drop)
}
