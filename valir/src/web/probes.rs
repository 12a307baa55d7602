//! Health checks over HTTP.

use axum::{
    Json, Router,
    http::{StatusCode, header::CACHE_CONTROL},
    routing::get,
};

use crate::health::{Health, HealthReport};

impl Health {
    /// `GET /live` and `GET /ready`, which run the checks with those tags. They answer 200, or 503
    /// if one is unhealthy, with each check's name and status as JSON.
    ///
    /// ```
    /// # let valir = valir::Valir::in_memory();
    /// let app: axum::Router = axum::Router::new().nest("/health", valir.health().router());
    /// ```
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        self.routes(|report| report.checks.iter_mut().for_each(|check| check.detail = None))
    }

    /// Like [`router`](Self::router), and says what is wrong. That names queues, workers and
    /// servers, so keep it from the public.
    pub fn detailed_router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        self.routes(|_| {})
    }

    fn routes<S: Clone + Send + Sync + 'static>(&self, edit: fn(&mut HealthReport)) -> Router<S> {
        let probe = |tag| {
            let health = self.tagged(tag);
            get(move || async move {
                let mut report = health.check().await;
                edit(&mut report);
                let status =
                    if report.is_ok() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
                (status, [(CACHE_CONTROL, "no-store")], Json(report))
            })
        };
        Router::new().route("/live", probe("live")).route("/ready", probe("ready"))
    }
}
