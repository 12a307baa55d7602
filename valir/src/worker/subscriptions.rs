//! The subscriptions that a worker has stored, and stores again if Redis restarts without them.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::{
    backend::Topic,
    client::Valir,
    model::{Error, Subscription},
};

const AFTER_ERROR: Duration = Duration::from_secs(1);

pub(super) struct Subscriptions {
    valir: Valir,
    /// Only ever added to.
    stored: Mutex<Vec<Stored>>,
}

/// Whether the worker makes claims, whose replies tell it the epoch.
#[derive(Clone, Copy)]
pub(super) enum Claims {
    Some,
    None,
}

#[derive(Clone)]
struct Stored {
    topic: String,
    subscription: Subscription,
    /// Within this epoch, a subscription that is missing was deleted on purpose.
    epoch: u64,
}

impl Subscriptions {
    pub fn new(valir: Valir) -> Arc<Self> {
        Arc::new(Self { valir, stored: Mutex::default() })
    }

    pub async fn add(&self, topic: &str, subscription: Subscription) -> Result<(), Error> {
        let epoch = self.valir.subscribe(topic, &subscription).await?;
        self.stored.lock().push(Stored { topic: topic.into(), subscription, epoch });
        Ok(())
    }

    pub fn are_of(&self, epoch: u64) -> bool {
        self.stored.lock().iter().all(|stored| stored.epoch == epoch)
    }

    /// Asks for the epoch itself, since a claim's reply may be older than a subscription.
    pub async fn restore(&self) -> Result<(), Error> {
        let all = self.stored.lock().clone();
        for (index, Stored { topic, subscription, epoch }) in all.iter().enumerate() {
            if self.valir.backend().topic(topic, None).await?.epoch != *epoch {
                let epoch = self.valir.subscribe(topic, subscription).await?;
                self.stored.lock()[index].epoch = epoch;
            }
        }
        Ok(())
    }

    /// Looks again after each reconnection, since no claim shows that Redis is back with an older
    /// snapshot. A worker that makes no claims also looks each second. Never ends.
    pub async fn watch(self: Arc<Self>, claims: Claims) {
        let mut reconnected = self.valir.backend().watch(Topic::RECONNECTED);
        loop {
            match claims {
                Claims::Some => reconnected.hinted().await,
                Claims::None => reconnected.changed().await,
            }
            while self.restore().await.is_err() {
                sleep(AFTER_ERROR).await;
            }
        }
    }
}
