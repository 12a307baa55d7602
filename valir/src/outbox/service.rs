//! A worker's relay: when it looks for rows, what it does after an error, and how it stops.

use std::{
    future::pending,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Outbox,
    relay::{Pass, Relay},
};
use crate::{client::in_tx::WRITTEN, model::Error};

/// After a row was relayed, or written by this process, the pause starts here and doubles.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// Where the database tells of commits, in case that fails.
const RECHECK: Duration = Duration::from_secs(1);
/// The relay that has the turn takes the new rows too, so this matters only if that one stops.
pub(super) const BUSY_PAUSE: Duration = Duration::from_millis(50);
const ERROR_PAUSE: Duration = Duration::from_millis(500);
/// How long a stopping relay has to end its turn. After that, the turn is left to lapse.
const GRACE: Duration = Duration::from_secs(1);

impl Outbox {
    /// Fails if the tables are missing. A database that is away may come back, so it passes.
    pub(crate) async fn check(&self) -> Result<(), Error> {
        match timeout(GRACE.max(self.valir.config().store.retry_for), self.table.probe()).await {
            Ok(Err(Error::NoOutbox)) => Err(Error::NoOutbox),
            _ => Ok(()),
        }
    }

    /// Relays until `stopping`. With `drains`, it then relays what is committed.
    pub(crate) async fn serve(self, stopping: CancellationToken, drains: bool) {
        let alarm = Alarm { commits: Notify::new(), listens: AtomicBool::new(true) };
        let overdue = async {
            stopping.cancelled().await;
            sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            () = alarm.listen(&self) => {}
            () = self.keep_relaying(&alarm, &stopping) => {}
            () = overdue => {}
        }
        if drains && let Err(error) = self.relay().await {
            tracing::warn!(%error, "the outbox was not drained");
        }
    }

    async fn keep_relaying(&self, alarm: &Alarm, stopping: &CancellationToken) {
        let mut relay = Relay::new(self, stopping);
        let (mut pause, mut trouble) = (SHORTEST_PAUSE, None);
        while !stopping.is_cancelled() {
            // Made before the pass, so that it also hears of what is written during it.
            let (written, before) = (WRITTEN.notified(), relay.relayed);
            let pass = relay.pass().await;
            // After an error, the turn that it cannot get may be its own.
            if !matches!(pass, Ok(Pass::Busy)) {
                report(&mut trouble, pass.as_ref().err());
            }
            pause = if relay.relayed > before { SHORTEST_PAUSE } else { pause * 2 };
            pause = pause.min(LONGEST_PAUSE);
            let waiting = async {
                match pass {
                    Err(_) => sleep(ERROR_PAUSE).await,
                    Ok(Pass::Busy) => sleep(BUSY_PAUSE).await,
                    Ok(Pass::Done) if alarm.listens.load(Ordering::Relaxed) => {
                        let _look_either_way = timeout(RECHECK, alarm.commits.notified()).await;
                    }
                    Ok(Pass::Done) => {
                        if timeout(pause, pin!(written)).await.is_ok() {
                            pause = SHORTEST_PAUSE / 2;
                            sleep(pause).await;
                        }
                    }
                }
            };
            stopping.run_until_cancelled(waiting).await;
        }
    }
}

struct Alarm {
    commits: Notify,
    listens: AtomicBool,
}

impl Alarm {
    /// Never returns.
    async fn listen(&self, outbox: &Outbox) {
        outbox.table.database.listen(&self.commits).await;
        self.listens.store(false, Ordering::Relaxed);
        pending::<()>().await;
    }
}

/// Logs an error once, and not on each of the tries that meet it.
fn report(trouble: &mut Option<String>, error: Option<&Error>) {
    let now = error.map(ToString::to_string);
    match &now {
        _ if now == *trouble => {}
        Some(error) => tracing::error!(error, "the outbox cannot be relayed; retrying"),
        None => tracing::info!("the outbox is being relayed again"),
    }
    *trouble = now;
}
