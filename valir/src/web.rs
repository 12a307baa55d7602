//! Valir inside an axum service.

mod context_layer;
mod probes;

use axum::Router;
use tokio::net::TcpListener;

pub use self::context_layer::{ContextLayer, ContextService, IntoContext};
use crate::{
    model::Error,
    worker::{Shutdown, Worker},
};

impl Worker {
    /// Serves `app` beside this worker until SIGINT or SIGTERM, and shuts the two down together,
    /// as [`run_beside`](Self::run_beside) describes.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let valir = valir::Valir::in_memory();
    /// let app = axum::Router::new().nest("/health", valir.health().router());
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    /// valir.worker().start().await?.serve(listener, app).await?;
    /// # Ok(()) }
    /// ```
    pub async fn serve(&self, listener: TcpListener, app: Router) -> Result<Shutdown, Error> {
        self.run_beside(|stop| axum::serve(listener, app).with_graceful_shutdown(stop)).await
    }
}
