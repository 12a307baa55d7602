//! The subscriptions that a worker has stored, and stores again if Redis restarts without them.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::{
    client::Valir,
    model::{Error, Subscription},
};

/// As often as an idle worker claims.
const WATCH_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Subscriptions {
    valir: Valir,
    /// Only ever added to.
    stored: Mutex<Vec<Stored>>,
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

    /// For a worker without queues, which has no claims to learn the epoch from. Never ends.
    pub async fn watch(self: Arc<Self>) {
        loop {
            sleep(WATCH_PERIOD).await;
            let _the_next_round_tries_again = self.restore().await;
        }
    }
}
