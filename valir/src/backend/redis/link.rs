//! Connections that reconnect, follow a key to its primary, and resend until a deadline.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use redis::{Cmd, Value};
use tokio::time::{Instant, sleep, timeout};

use super::{
    connection::{Connection, Sharing},
    fault::Fault,
    request::{REPLY_TIME, Request},
    server::Server,
    topology::Node,
};
use crate::model::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const SHORTEST_TRY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// When to stop resending.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(duration: Duration) -> Self {
        Self::since(Instant::now(), duration)
    }

    pub fn since(start: Instant, duration: Duration) -> Self {
        Self(Some(start + duration.min(Duration::from_hours(24 * 365))))
    }

    pub fn left(self) -> Duration {
        self.0.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()))
    }
}

/// Shared, so that whoever polls it drives it: no caller depends on another being polled.
type Connecting = Shared<BoxFuture<'static, Result<Connection, Fault>>>;

/// At most one connection to each primary.
pub(super) struct Link {
    server: Arc<Server>,
    sharing: Sharing,
    connections: Mutex<Vec<(Weak<Node>, Connecting)>>,
}

/// How far a try has come.
#[derive(Default)]
struct Progress {
    route: Option<(Arc<Node>, Connecting)>,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Connecting,
    Sent,
    Confirming,
}

impl Link {
    pub fn new(server: Arc<Server>, sharing: Sharing) -> Self {
        Self { server, sharing, connections: Mutex::default() }
    }

    pub async fn send(&self, request: &Request, deadline: Deadline) -> Result<Value, Error> {
        let (mut pause, mut patience) = (FIRST_PAUSE, request.timeout);
        let (mut wait, mut may_have_happened) = (request.wait.as_ref(), false);
        loop {
            let (mut progress, began) = (Progress::default(), Instant::now());
            // Even a call with no time left gets a fair try, and a large one the time to be sent.
            let fair = SHORTEST_TRY + request.timeout.saturating_sub(REPLY_TIME);
            let limit = patience.min(deadline.left().max(fair));
            let fault =
                match timeout(limit, self.try_once(request, wait.take(), &mut progress)).await {
                    Ok(Ok(reply)) => return Ok(reply),
                    Ok(Err(fault)) => fault,
                    Err(_) => self.lateness(&progress.stage, limit),
                };
            let cause = self.recover(&fault, progress);
            match fault {
                Fault::Lasting(error) if !may_have_happened || deadline.0.is_none() => {
                    return Err(error);
                }
                // The caller must learn that the first try may have been stored.
                Fault::Lasting(_) => return Err(self.unreachable(cause, true)),
                Fault::Cut(_) => may_have_happened = true,
                Fault::Passing(_) | Fault::Moving => {}
            }
            if pause == FIRST_PAUSE {
                tracing::warn!(
                    address = self.server.address,
                    cause,
                    "a call to Redis failed; retrying"
                );
            }
            if deadline.left().is_zero() {
                return Err(self.unreachable(cause, may_have_happened));
            }
            if began.elapsed() >= patience && !request.urgent {
                // A reply that is slow because it is large must get through in the end.
                patience = (patience * 2).min(request.timeout * 8);
            }
            sleep(pause.saturating_sub(began.elapsed()).min(deadline.left())).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    pub fn unreachable(&self, cause: String, may_have_happened: bool) -> Error {
        Error::Unreachable { address: self.server.address.clone(), cause, may_have_happened }
    }

    async fn try_once(
        &self,
        request: &Request,
        wait: Option<&Cmd>,
        progress: &mut Progress,
    ) -> Result<Value, Fault> {
        let Server { topology, dialer, durability, .. } = &*self.server;
        let node = match topology.known_primary(|| request.key()) {
            Some(node) => node,
            None => Box::pin(topology.primary(request.key())).await?,
        };
        let connecting = self.connecting(&node);
        let (node, connecting) = progress.route.insert((node, connecting));
        let mut connection = match connecting.peek() {
            Some(connected) => connected.clone()?,
            None => connecting.clone().await?,
        };
        progress.stage = Stage::Sent;
        if Server::doubts(node, request) {
            Box::pin(self.server.check_eviction(node, &mut connection)).await?;
        }
        let reply = connection.run(request, wait).await;
        let reply = reply.map_err(|error| dialer.fault(&error, &node.address))?;
        if let Some(write) = &request.confirm {
            progress.stage = Stage::Confirming;
            match Box::pin(durability.confirm(&mut connection, write)).await {
                Ok(true) => {}
                Ok(false) => return Err(Fault::Cut(durability.shortfall())),
                Err(error) => {
                    return Err(Fault::Cut(format!("{}: {error}", durability.shortfall())));
                }
            }
        }
        Ok(reply)
    }

    fn lateness(&self, stage: &Stage, limit: Duration) -> Fault {
        match stage {
            Stage::Connecting => Fault::Passing(self.server.dialer.lateness(limit)),
            Stage::Sent => Fault::Cut(format!("no reply within {limit:.1?}")),
            Stage::Confirming => Fault::Cut(self.server.durability.shortfall()),
        }
    }

    /// Gives the next try a better chance, and returns what to say of this one.
    fn recover(&self, fault: &Fault, Progress { route, stage }: Progress) -> String {
        let Some((node, connecting)) = route else { return fault.cause() };
        let was_answered = match fault {
            Fault::Lasting(Error::Authentication { .. }) | Fault::Cut(_) | Fault::Passing(_) => {
                false
            }
            Fault::Lasting(_) | Fault::Moving => matches!(stage, Stage::Sent),
        };
        if !was_answered {
            // Unless another caller has already replaced it.
            self.connections.lock().retain(|(_, other)| !other.ptr_eq(&connecting));
            self.server.topology.doubt();
        }
        if self.server.is_single() {
            fault.cause()
        } else {
            format!("{} (at {})", fault.cause(), node.address)
        }
    }

    fn connecting(&self, node: &Arc<Node>) -> Connecting {
        let mut connections = self.connections.lock();
        let is_to_node = |other: &Weak<Node>| other.as_ptr() == Arc::as_ptr(node);
        if let Some((_, found)) = connections.iter().find(|(other, _)| is_to_node(other))
            && !matches!(found.peek(), Some(Ok(open)) if open.is_closed())
        {
            return found.clone();
        }
        connections.retain(|(other, _)| !is_to_node(other) && other.strong_count() > 0);
        let (server, sharing, primary) = (self.server.clone(), self.sharing, node.clone());
        let connecting = async move { server.connect(&primary, sharing).await }.boxed().shared();
        connections.push((Arc::downgrade(node), connecting.clone()));
        connecting
    }
}
