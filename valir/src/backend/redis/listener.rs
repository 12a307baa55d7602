//! Turns a namespace's pub/sub channel into hints. It connects when something first watches.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::StreamExt;
use redis::aio::PubSub;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::server::{Server, Subscription};
use crate::backend::{Hints, Topic, Watch, background};

/// Watchers look again this often, since messages sent while the connection is down are gone.
pub(super) const RECHECK: Duration = Duration::from_secs(1);
/// After this long without a message, a ping shows whether the connection still works.
pub(super) const QUIET: Duration = Duration::from_secs(3);

pub(super) struct Listener {
    server: Arc<Server>,
    channel: String,
    hints: Hints,
    task: OnceLock<Option<AbortOnDropHandle<()>>>,
}

impl Listener {
    pub fn new(server: Arc<Server>, channel: String) -> Self {
        Self { server, channel, hints: Hints::default(), task: OnceLock::new() }
    }

    pub fn watch(&self, topic: Topic) -> Watch {
        let watch = self.hints.watch(topic, Some(RECHECK));
        self.task.get_or_init(|| {
            let (server, channel, hints) =
                (self.server.clone(), self.channel.clone(), self.hints.clone());
            let listening = async move {
                let heard =
                    |message: &[u8]| hints.send(message.as_chunks().0.iter().copied().map(Topic));
                listen(&server, &channel, || hints.send_all(), heard).await;
            };
            Some(AbortOnDropHandle::new(background::runtime().ok()?.spawn(listening)))
        });
        watch
    }
}

/// Never ends. `subscribed` is called on each connection, since messages may have been missed.
pub(super) async fn listen(
    server: &Server,
    channel: &str,
    mut subscribed: impl FnMut(),
    heard: impl Fn(&[u8]),
) {
    loop {
        if let Ok(subscription) = server.subscribe(channel).await {
            subscribed();
            hear(subscription, QUIET, &heard).await;
        }
        sleep(RECHECK).await;
    }
}

/// Like [`receive`], and also returns when its server is no longer a primary: one that was cut off
/// from the others would stay quiet and answer pings.
pub(super) async fn hear(subscription: Subscription<'_>, quiet: Duration, heard: impl Fn(&[u8])) {
    let Subscription { pubsub, node, topology } = subscription;
    tokio::select! {
        () = receive(pubsub, quiet, heard) => topology.doubt(),
        () = topology.retires(&node) => {}
    }
}

/// Returns when the connection is cut, or after `quiet` does not answer a ping within as long.
pub(super) async fn receive(pubsub: PubSub, quiet: Duration, heard: impl Fn(&[u8])) {
    let (mut sink, mut messages) = pubsub.split();
    loop {
        match timeout(quiet, messages.next()).await {
            Ok(Some(message)) => heard(message.get_payload_bytes()),
            Err(_) if matches!(timeout(quiet, sink.ping::<()>()).await, Ok(Ok(()))) => {}
            Ok(None) | Err(_) => break,
        }
    }
}
