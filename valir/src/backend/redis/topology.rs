//! Which server is the primary of a key.
//!
//! Behind Sentinel or in a Cluster, one task asks around whenever a call has failed. Calls go on
//! with what it found last, so those to a healthy shard never wait for it.

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "sentinel")]
mod sentinel;
#[cfg(any(feature = "cluster", feature = "sentinel"))]
mod survey;

use std::{
    future::pending,
    ops::RangeInclusive,
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    RedisOptions,
    dialer::Dialer,
    fault::Fault,
    slot,
    url::{Address, Kind, Target},
};
use crate::{backend::background, model::Error};

const BETWEEN_SURVEYS: Duration = Duration::from_millis(200);

/// A primary. One that is demoted and promoted again is another node.
pub(super) struct Node {
    pub address: Address,
    /// Set once it has been found fit.
    pub lacks_fcall: OnceLock<bool>,
    /// Its eviction policy may have changed since, so it is read again before anything is stored.
    pub may_evict: AtomicBool,
}

impl Node {
    fn new(address: Address) -> Arc<Self> {
        Arc::new(Self { address, lacks_fcall: OnceLock::new(), may_evict: false.into() })
    }
}

/// Slots, and their primary.
type Shard<T> = (RangeInclusive<u16>, T);

#[async_trait]
trait Finder: Send + Sync {
    async fn survey(&self) -> Result<Vec<Shard<Address>>, Fault>;

    /// Fires `news` when a survey would find a change that no failed call may show. Never ends.
    async fn follow(&self, _news: &Notify) {
        pending::<()>().await;
    }
}

pub(super) enum Topology {
    Single(Arc<Node>),
    Surveyed(Surveyed),
}

pub(super) struct Surveyed {
    surveyor: Arc<Surveyor>,
    /// Started by the first call.
    task: OnceLock<AbortOnDropHandle<()>>,
}

struct Surveyor {
    finder: Box<dyn Finder>,
    view: watch::Sender<View>,
    doubt: Notify,
}

#[derive(Default)]
struct View {
    /// In the order of their slots.
    shards: Vec<Shard<Arc<Node>>>,
    /// Why the last survey failed, if it did.
    fault: Option<Fault>,
}

impl Topology {
    #[cfg_attr(not(all(feature = "cluster", feature = "sentinel")), allow(unused))]
    pub fn new(target: &Target, dialer: &Dialer, options: &RedisOptions) -> Result<Self, Error> {
        let lacks = |name| {
            Error::Invalid(format!("a `redis+{name}` URL needs the feature `{name}` of valir"))
        };
        let finder: Result<Box<dyn Finder>, Error> = match target.kind {
            Kind::Single => return Ok(Self::Single(Node::new(target.addresses[0].clone()))),
            #[cfg(feature = "cluster")]
            Kind::Cluster => Ok(Box::new(cluster::Cluster::new(target, dialer))),
            #[cfg(feature = "sentinel")]
            Kind::Sentinel => Ok(Box::new(sentinel::Sentinels::new(target, dialer, options))),
            #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
            kind => Err(lacks(if kind == Kind::Cluster { "cluster" } else { "sentinel" })),
        };
        let (view, doubt) = Default::default();
        let surveyor = Arc::new(Surveyor { finder: finder?, view, doubt });
        Ok(Self::Surveyed(Surveyed { surveyor, task: OnceLock::new() }))
    }

    /// As far as is known, without asking.
    pub fn known_primary<'a>(&self, key: impl FnOnce() -> &'a [u8]) -> Option<Arc<Node>> {
        match self {
            Self::Single(node) => Some(node.clone()),
            Self::Surveyed(it) => it.surveyor.view.borrow().primary(slot::of(key())),
        }
    }

    /// Waits for a survey if none has found one yet.
    pub async fn primary(&self, key: &[u8]) -> Result<Arc<Node>, Fault> {
        let Surveyed { surveyor, task } = match self {
            Self::Single(node) => return Ok(node.clone()),
            Self::Surveyed(surveyed) => surveyed,
        };
        let (mut view, slot) = (surveyor.view.subscribe(), slot::of(key));
        if let Some(node) = view.borrow().primary(slot) {
            return Ok(node);
        }
        let runtime = background::runtime().map_err(Fault::Lasting)?;
        task.get_or_init(|| AbortOnDropHandle::new(runtime.spawn(surveyor.clone().run())));
        surveyor.doubt.notify_one();
        let _the_sender_is_borrowed = view.changed().await;
        let view = view.borrow();
        let unserved = || Fault::Passing(format!("no shard serves hash slot {slot}"));
        view.primary(slot).ok_or_else(|| view.fault.clone().unwrap_or_else(unserved))
    }

    /// A call failed, perhaps because it went to the wrong server.
    pub fn doubt(&self) {
        if let Self::Surveyed(it) = self {
            it.surveyor.doubt.notify_one();
        }
    }

    /// Returns once `node` is known to be a primary no longer.
    pub async fn retires(&self, node: &Arc<Node>) {
        let Self::Surveyed(it) = self else { return pending().await };
        let is_gone = |view: &View| view.shards.iter().all(|(_, other)| !Arc::ptr_eq(other, node));
        let _the_sender_is_borrowed = it.surveyor.view.subscribe().wait_for(is_gone).await.is_ok();
    }
}

impl Surveyor {
    async fn run(self: Arc<Self>) {
        let surveying = async {
            loop {
                self.doubt.notified().await;
                let found = self.finder.survey().await;
                self.view.send_modify(|view| view.fault = found.map(|it| view.adopt(it)).err());
                sleep(BETWEEN_SURVEYS).await;
            }
        };
        tokio::join!(surveying, self.finder.follow(&self.doubt));
    }
}

impl View {
    fn primary(&self, slot: u16) -> Option<Arc<Node>> {
        let index = self.shards.partition_point(|(slots, _)| *slots.end() < slot);
        let (slots, node) = self.shards.get(index)?;
        slots.contains(&slot).then(|| node.clone())
    }

    fn adopt(&mut self, mut found: Vec<Shard<Address>>) {
        found.sort_by_key(|(slots, _)| *slots.end());
        let before = std::mem::take(&mut self.shards);
        for (slots, address) in found {
            let known = before.iter().chain(&self.shards).find(|(_, node)| node.address == address);
            if known.is_none() && !before.is_empty() {
                tracing::info!(%address, "found a new Redis primary");
            }
            let node = known.map_or_else(|| Node::new(address), |(_, node)| node.clone());
            self.shards.push((slots, node));
        }
    }
}
