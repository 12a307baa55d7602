//! Learns from a Cluster's nodes which of them serves each slot.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use redis::Value;
use tokio::time::sleep;

use super::{
    Finder, Shard,
    survey::{ask, first_answer},
};
use crate::{
    backend::redis::{
        dialer::Dialer,
        fault::Fault,
        request::{garbled, list, reply},
        url::{Address, Kind, Target},
    },
    model::Error,
};

/// How long one node is waited for before the next is asked as well.
const HEAD_START: Duration = Duration::from_millis(100);
const MOST_ASKED: u32 = 12;

pub(super) struct Cluster {
    dialer: Dialer,
    seeds: Vec<Address>,
    /// Primaries and replicas, from the last answer.
    members: Mutex<Vec<Address>>,
}

impl Cluster {
    pub fn new(target: &Target, dialer: &Dialer) -> Self {
        Self { dialer: dialer.clone(), seeds: target.addresses.clone(), members: Mutex::default() }
    }

    /// Each range of slots, with its primary and then its replicas.
    async fn slots(&self, asked: &Address) -> Result<Vec<Shard<Vec<Address>>>, Fault> {
        let command = redis::cmd("CLUSTER").arg("SLOTS").clone();
        let [ranges] = ask(&self.dialer, asked, Kind::Cluster, [command]).await?;
        let read = |ranges: Vec<_>| ranges.into_iter().map(|it| read_range(it, asked)).collect();
        let ranges: Vec<_> = list(ranges).and_then(read).map_err(Fault::Lasting)?;
        if ranges.is_empty() {
            return Err(Fault::Passing(format!("{asked} knows of no shard that has slots")));
        }
        Ok(ranges)
    }
}

#[async_trait]
impl Finder for Cluster {
    /// In a random order, so that no node with an old view is believed for long.
    async fn survey(&self) -> Result<Vec<Shard<Address>>, Fault> {
        let mut nodes = self.seeds.clone();
        for member in &*self.members.lock() {
            if !nodes.contains(member) {
                nodes.push(member.clone());
            }
        }
        fastrand::shuffle(&mut nodes);
        let mut answers = FuturesUnordered::new();
        for (turn, node) in (0..MOST_ASKED).zip(&nodes) {
            answers.push(async move {
                sleep(HEAD_START * turn).await;
                self.slots(node).await
            });
        }
        let ranges = first_answer(&mut answers).await?;
        *self.members.lock() = ranges.iter().flat_map(|(_, nodes)| nodes.clone()).collect();
        let primary = |(slots, nodes): Shard<Vec<_>>| Some((slots, nodes.into_iter().next()?));
        Ok(ranges.into_iter().filter_map(primary).collect())
    }
}

fn read_range(range: Value, asked: &Address) -> Result<Shard<Vec<Address>>, Error> {
    let mut fields = list(range)?.into_iter();
    let mut slot = || reply::<u16>(fields.next().ok_or_else(garbled)?);
    let slots = slot()?..=slot()?;
    Ok((slots, fields.map(|node| read_node(node, asked)).collect::<Result<_, _>>()?))
}

/// A node without a host is on the host that was asked.
fn read_node(node: Value, asked: &Address) -> Result<Address, Error> {
    let mut fields = list(node)?.into_iter();
    let (host, port) = fields.next().zip(fields.next()).ok_or_else(garbled)?;
    match (reply::<Option<String>>(host)?.filter(|host| !host.is_empty()).as_ref(), asked) {
        (Some(host), _) | (None, Address::Tcp(host, _)) => {
            Ok(Address::Tcp(host.clone(), reply(port)?))
        }
        (None, Address::Unix(_)) => Err(garbled()),
    }
}
