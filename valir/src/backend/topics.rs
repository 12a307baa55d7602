//! A topic's subscriptions, and the way of an event to the workers that listen for it.

use tokio::sync::mpsc::{self, error::TrySendError};

use crate::model::{Body, Subscription};

/// How far a worker's broadcast handlers may fall behind.
const MOST_UNHEARD: usize = 1 << 16;

#[derive(Debug, Clone, Default)]
pub(crate) struct Subscribers {
    /// Of all the namespace's topics. It is 0 until one has a subscription.
    pub version: u64,
    /// Changes only when the store has lost its topics, or a change to them.
    pub epoch: u64,
    pub all: Vec<Subscription>,
}

impl Subscribers {
    pub fn durable(&self) -> impl Iterator<Item = &Subscription> {
        self.all.iter().filter(|subscription| !subscription.broadcast)
    }
}

/// One worker's inbox for broadcasts.
pub(super) struct Inbox(mpsc::Sender<Body>);

impl Inbox {
    pub fn new() -> (Self, mpsc::Receiver<Body>) {
        let (sender, receiver) = mpsc::channel(MOST_UNHEARD);
        (Self(sender), receiver)
    }

    /// False once the worker has stopped listening.
    pub fn put(&self, event: Body) -> bool {
        if let Err(TrySendError::Full(event)) = self.0.try_send(event) {
            tracing::error!(
                topic = event.name(),
                "a broadcast was dropped: {MOST_UNHEARD} are waiting for their handlers"
            );
        }
        !self.0.is_closed()
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }
}
