//! What a producer needs to know of the handlers that are linked into its program.

use std::any::TypeId;

use super::{ContextSpec, Subscription};

/// The layer that knows handlers registers this, so that the layers below need not import it.
pub(crate) struct Linked {
    /// The contexts that each job's handlers borrow.
    pub contexts: fn() -> Vec<(TypeId, &'static ContextSpec)>,
    /// The subscriptions to a topic that have handlers here.
    pub subscriptions: fn(&str) -> Vec<Subscription>,
}

inventory::collect!(Linked);

impl Linked {
    pub fn contexts() -> impl Iterator<Item = (TypeId, &'static ContextSpec)> {
        inventory::iter::<Self>().flat_map(|linked| (linked.contexts)())
    }

    pub fn subscriptions(topic: &str) -> Vec<Subscription> {
        inventory::iter::<Self>().flat_map(|linked| (linked.subscriptions)(topic)).collect()
    }
}
