//! Running until a signal, and then shutting a server and the worker down in order.

use std::{fmt::Display, pin::pin};

use futures_util::future::{BoxFuture, maybe_done};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{Shutdown, Worker, signals::Signals};
use crate::model::Error;

impl Worker {
    /// Runs a server beside this worker until SIGINT or SIGTERM, until the worker is stopped, or
    /// until either fails, and then shuts both down within the
    /// [shutdown timeout](crate::WorkerBuilder::shutdown_timeout). A second signal aborts at once.
    ///
    /// `server` gets a future that completes when it should stop taking requests. For the first
    /// third of the timeout the worker goes on while the server has not ended, since requests in
    /// hand may need it. For axum, there is `serve`.
    ///
    /// ```no_run
    /// # async fn listen(stop: impl Future) -> std::io::Result<()> { Ok(()) }
    /// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
    /// # let valir = valir::Valir::in_memory();
    /// let worker = valir.worker().start().await?;
    /// worker.run_beside(|stop| listen(stop)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn run_beside<S, E: Display>(
        &self,
        server: impl FnOnce(BoxFuture<'static, ()>) -> S,
    ) -> Result<Shutdown, Error>
    where
        S: IntoFuture<Output = Result<(), E>>,
    {
        self.supervise(Signals::listen()?, server).await
    }

    pub(super) async fn supervise<S, E: Display>(
        &self,
        mut signals: Signals,
        server: impl FnOnce(BoxFuture<'static, ()>) -> S,
    ) -> Result<Shutdown, Error>
    where
        S: IntoFuture<Output = Result<(), E>>,
    {
        let leaving = CancellationToken::new();
        let server = server(Box::pin(leaving.clone().cancelled_owned())).into_future();
        let mut server = pin!(maybe_done(server));
        tokio::select! {
            () = signals.next() => {}
            () = &mut server => {}
            () = self.host.stopping.cancelled() => {}
        }
        self.courier.presence.leaving_since.get_or_init(Instant::now);
        leaving.cancel();

        let in_order = async {
            let (start, all) = (Instant::now(), self.shutdown_timeout);
            let _it_gets_more_time = timeout(all / 3, &mut server).await;
            let rest = timeout(all.saturating_sub(start.elapsed()), &mut server);
            let (stopped, ended) = tokio::join!(self.stop(), rest);
            if ended.is_err() {
                tracing::warn!(worker = self.id(), "the server did not end within the timeout");
            }
            stopped
        };
        let stopped = tokio::select! {
            stopped = in_order => stopped,
            () = signals.next() => {
                self.host.aborting.cancel();
                self.stop().await
            }
        };
        match server.take_output() {
            Some(Err(error)) => stopped.and(Err(Error::Server(error.to_string()))),
            _ => stopped,
        }
    }
}
