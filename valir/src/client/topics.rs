//! Which subscriptions each topic has: reading that, remembering it, and changing it.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::{Queue, Valir};
use crate::{
    backend::{Backend, Subscribers},
    model::{Error, Linked, Subscription, delivery_name, limits},
};

/// The most topics that a client remembers, since raw ones may be made up without end.
const MOST_TOPICS: usize = 10_000;

/// What was last read. The store refuses a publish that rests on an outdated entry.
#[derive(Default)]
pub(crate) struct Topics(Mutex<HashMap<String, Arc<Subscribers>>>);

impl Topics {
    pub fn known(&self, topic: &str) -> Option<Arc<Subscribers>> {
        self.0.lock().get(topic).cloned()
    }

    /// Also creates the subscriptions whose handlers are linked here, and those of `also`, so that
    /// nothing is lost before their first worker starts.
    pub async fn refresh(
        &self,
        backend: &dyn Backend,
        topic: &str,
        also: &[Subscription],
    ) -> Result<Arc<Subscribers>, Error> {
        let linked = Linked::subscriptions(topic);
        let add_missing = |all: &mut Vec<Subscription>| {
            for subscription in linked.iter().chain(also) {
                if !all.iter().any(|stored| stored.is_same_as(subscription)) {
                    all.push(subscription.clone());
                }
            }
        };
        let current = Arc::new(change(backend, topic, add_missing).await?);
        let mut known = self.0.lock();
        if known.len() >= MOST_TOPICS {
            known.clear();
        }
        known.insert(topic.into(), current.clone());
        Ok(current)
    }
}

/// Edits a topic's subscriptions, starting over if another process got in between.
async fn change(
    backend: &dyn Backend,
    topic: &str,
    mut edit: impl FnMut(&mut Vec<Subscription>) + Send,
) -> Result<Subscribers, Error> {
    let mut current = backend.topic(topic, None).await?;
    loop {
        let mut wanted = current.clone();
        edit(&mut wanted.all);
        if wanted.all == current.all {
            return Ok(current);
        }
        current = backend.topic(topic, Some(&wanted)).await?;
    }
}

impl Valir {
    /// The queue in which a subscription's events wait: for its stats and dead letters, or to
    /// pause it. Its name is `subscription@topic`.
    pub fn subscription(&self, topic: &str, subscription: &str) -> Queue {
        Queue::new(self, &delivery_name(topic, subscription), check_names(topic, subscription))
    }

    /// Deletes a subscription, and the events that wait for it. Its dead letters stay.
    /// Returns false if there was none.
    ///
    /// A program that still links its handler creates it again.
    pub async fn unsubscribe(&self, topic: &str, subscription: &str) -> Result<bool, Error> {
        check_names(topic, subscription)?;
        let mut removed = Vec::new();
        let remove = |all: &mut Vec<Subscription>| {
            removed.extend(all.extract_if(.., |stored| stored.name == subscription));
        };
        change(self.backend(), topic, remove).await?;
        let aliases = removed.iter().flat_map(|it| &it.aliases).map(String::as_str);
        for name in aliases.chain([subscription]) {
            self.subscription(topic, name).purge().await?;
        }
        Ok(!removed.is_empty())
    }

    /// A worker's word on a subscription replaces what is stored, under its name or an alias.
    /// Returns the [epoch](Subscribers::epoch) in which it was stored.
    pub(crate) async fn subscribe(
        &self,
        topic: &str,
        subscription: &Subscription,
    ) -> Result<u64, Error> {
        check_names(topic, &subscription.name)?;
        let replace = |all: &mut Vec<Subscription>| {
            all.retain(|stored| stored == subscription || !stored.is_same_as(subscription));
            if !all.contains(subscription) {
                all.push(subscription.clone());
            }
        };
        Ok(change(self.backend(), topic, replace).await?.epoch)
    }
}

fn check_names(topic: &str, subscription: &str) -> Result<(), Error> {
    limits::check_name("the topic", topic)?;
    limits::check_name("the subscription's name", subscription)
}
