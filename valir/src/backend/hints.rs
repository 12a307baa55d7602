//! Wakes the tasks of this process that wait for something in the store to change.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::model::JobId;

/// What a hint is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Topic(pub [u8; 16]);

impl Topic {
    /// A queue that was full may have room.
    pub const ROOM: Self = Self(*b"room in a queue.");
    /// A running job was cancelled.
    pub const CANCEL: Self = Self(*b"a run cancelled.");
    /// Nobody sends this one, so it is hinted only when the connection has been down.
    pub const RECONNECTED: Self = Self(*b"connected again.");
    /// A schedule lacks its next tick.
    pub const UNPLANNED: Self = Self(*b"a tick is wanted");

    /// This tracked job, or this group, ended.
    pub fn end_of(id: JobId) -> Self {
        Self(*id.as_bytes())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Hints(Arc<Mutex<HashMap<Topic, watch::Sender<()>>>>);

impl Hints {
    /// `recheck` is how long a lost hint can go unnoticed; `None` where none is ever lost.
    pub fn watch(&self, topic: Topic, recheck: Option<Duration>) -> Watch {
        let receiver = self.0.lock().entry(topic).or_default().subscribe();
        Watch { hints: self.clone(), topic, receiver: Some(receiver), recheck }
    }

    pub fn send(&self, topics: impl IntoIterator<Item = Topic>) {
        let senders = self.0.lock();
        for sender in topics.into_iter().filter_map(|topic| senders.get(&topic)) {
            sender.send_replace(());
        }
    }

    /// For when hints may have been missed.
    pub fn send_all(&self) {
        for sender in self.0.lock().values() {
            sender.send_replace(());
        }
    }
}

/// Make one, read the state, and read it again after each [`Self::changed`].
pub(crate) struct Watch {
    hints: Hints,
    topic: Topic,
    receiver: Option<watch::Receiver<()>>,
    recheck: Option<Duration>,
}

impl Watch {
    pub async fn changed(&mut self) {
        match self.recheck {
            Some(recheck) => drop(tokio::time::timeout(recheck, self.hinted()).await),
            None => self.hinted().await,
        }
    }

    /// Waits for a hint alone, for a caller that has its own timer.
    pub async fn hinted(&mut self) {
        if let Some(receiver) = &mut self.receiver {
            let _sender_outlives_receivers = receiver.changed().await;
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut senders = self.hints.0.lock();
        self.receiver = None;
        if senders.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            senders.remove(&self.topic);
        }
    }
}
