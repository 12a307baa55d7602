//! A shop for many tenants. Its README says what to read first.

mod catalog;
pub mod client;
mod fulfilment;
mod orders;
pub mod partners;
mod refusal;
mod tenant;

use std::{path::Path, sync::Arc};

use axum::{
    Router,
    routing::{get, post, put},
};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};
use valir::{ContextLayer, Valir, WorkerBuilder};

use crate::partners::Partners;
pub use crate::{catalog::RebuildCatalog, fulfilment::Fulfil, tenant::Tenant};

/// What requests and jobs both work with.
#[derive(Clone)]
pub struct Shop {
    valir: Valir,
    pool: SqlitePool,
    partners: Arc<dyn Partners>,
}

impl Shop {
    /// Creates the database and its tables if they are missing.
    pub async fn open(
        valir: Valir,
        database: &Path,
        partners: Arc<dyn Partners>,
    ) -> anyhow::Result<Self> {
        let options = SqliteConnectOptions::new().filename(database).create_if_missing(true);
        let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
        sqlx::raw_sql(include_str!("schema.sql")).execute(&pool).await?;
        valir::outbox::migrate(&pool).await?;
        Ok(Self { valir, pool, partners })
    }

    /// The API, in which every request has a [`Tenant`]; the health checks; the dashboard.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/products/{sku}", put(catalog::stock))
            .route("/catalog", get(catalog::show))
            .route("/orders", post(orders::place))
            .route("/orders/{id}", get(orders::show))
            .route("/orders/{id}/cancel", post(orders::cancel))
            .route_layer(ContextLayer::new(Tenant::of))
            .nest("/health", self.valir.health().router())
            // Anyone who can connect may use it. A real service calls `basic_auth` or `authorize`.
            .nest_service("/jobs", self.valir.dashboard().unprotected().router())
            .with_state(self.clone())
    }

    /// It relays the outbox, and runs every job and event handler of this crate.
    pub fn worker(&self) -> WorkerBuilder {
        self.valir.worker().state(self.clone()).outbox(&self.pool)
    }
}
