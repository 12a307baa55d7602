//! Turns a namespace's pub/sub channel into hints. It connects when something first watches.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::StreamExt;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::server::Server;
use crate::backend::{Hints, Topic, Watch, background};

/// Watchers look again this often, since messages sent while the connection is down are gone.
const RECHECK: Duration = Duration::from_secs(1);
/// After this long without a message, a ping shows whether the connection still works.
const QUIET: Duration = Duration::from_secs(10);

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
            let listening = listen(self.server.clone(), self.channel.clone(), self.hints.clone());
            Some(AbortOnDropHandle::new(background::runtime().ok()?.spawn(listening)))
        });
        watch
    }
}

async fn listen(server: Arc<Server>, channel: String, hints: Hints) {
    loop {
        if let Ok(pubsub) = server.subscribe(&channel).await {
            hints.send_all();
            let (mut sink, mut messages) = pubsub.split();
            loop {
                match timeout(QUIET, messages.next()).await {
                    Ok(Some(message)) => {
                        let (topics, _) = message.get_payload_bytes().as_chunks();
                        hints.send(topics.iter().copied().map(Topic));
                    }
                    Err(_) if matches!(timeout(QUIET, sink.ping::<()>()).await, Ok(Ok(()))) => {}
                    Ok(None) | Err(_) => break,
                }
            }
        }
        sleep(RECHECK).await;
    }
}
