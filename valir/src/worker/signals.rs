//! The operating system's requests to stop.

use crate::model::Error;

/// SIGINT and SIGTERM. They are caught from when this is made.
#[cfg(unix)]
pub(super) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub fn listen() -> Result<Self, Error> {
        use tokio::signal::unix::{SignalKind, signal};
        let listen = |kind| signal(kind).map_err(|error| unavailable(&error));
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// Ctrl-C. It is caught from when this is made.
#[cfg(windows)]
pub(super) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub fn listen() -> Result<Self, Error> {
        tokio::signal::windows::ctrl_c().map(Self).map_err(|error| unavailable(&error))
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}

fn unavailable(error: &std::io::Error) -> Error {
    Error::Startup(vec![format!("cannot listen for signals: {error}")])
}
