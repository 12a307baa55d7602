//! Forming a Cluster, and moving its slots.

use super::{Node, Server};
use crate::wait::until;

/// As `redis-cli --cluster create` divides them.
const RANGES: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

/// A slot on its way between two primaries, as `redis-cli --cluster reshard` moves one.
#[must_use = "the slot stays between its shards until `finish`"]
pub struct Migration<'a> {
    server: &'a Server,
    slot: String,
    from: &'a Node,
    to: &'a Node,
}

impl Server {
    pub(super) fn form_cluster(&self) {
        for (epoch, (node, [first, last])) in (1..).zip(self.nodes.iter().zip(RANGES)) {
            node.call::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &format!("{epoch}")]);
            node.call::<()>(&["CLUSTER", "ADDSLOTSRANGE", first, last]);
        }
        for (index, node) in self.nodes.iter().enumerate() {
            for other in &self.nodes[..index] {
                let (port, bus) = (other.ports.public.to_string(), other.ports.bus.to_string());
                node.call::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port, &bus]);
            }
        }
        let (primaries, replicas) = self.nodes.split_at(RANGES.len());
        for (replica, primary) in replicas.iter().zip(primaries) {
            let command = redis::cmd("CLUSTER").arg("REPLICATE").arg(id(primary)).clone();
            until("a replica has met its primary", || replica.try_query::<()>(&command).is_ok());
        }
        self.wait_for_replicas();
        let knows_replicas = |node: &Node| {
            node.call::<String>(&["CLUSTER", "NODES"]).matches("slave ").count() == replicas.len()
        };
        until("every node knows of the replicas", || self.nodes.iter().all(knows_replicas));
        self.wait_for_cluster();
    }

    pub(super) fn wait_for_cluster(&self) {
        let is_ok =
            |node: &Node| node.call::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
        until("the Cluster is up", || self.live_nodes().all(is_ok));
    }

    /// Moves the slot of `key` to another primary.
    pub fn move_slot(&self, key: &str) {
        self.begin_moving(key).finish();
    }

    /// Marks the slot of `key` as moving to another primary, and moves none of its keys yet.
    pub fn begin_moving(&self, key: &str) -> Migration<'_> {
        let owner = self.primary_of(key);
        let mut others = self.nodes[owner + 1..].iter().chain(&self.nodes[..owner]);
        let (from, to) = (&self.nodes[owner], others.find(|node| node.is_primary()).unwrap());
        let slot = from.call::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
        // After a failover or another move, either may not have heard yet.
        until("the target imports the slot", || set_slot(to, &slot, "IMPORTING", from));
        until("the source gives the slot up", || set_slot(from, &slot, "MIGRATING", to));
        Migration { server: self, slot, from, to }
    }
}

impl Migration<'_> {
    /// Moves up to `most` keys, and returns how many.
    pub fn move_keys(&self, most: usize) -> usize {
        let keys: Vec<Vec<u8>> =
            self.from.call(&["CLUSTER", "GETKEYSINSLOT", &self.slot, &most.to_string()]);
        if !keys.is_empty() {
            let mut migrate = redis::cmd("MIGRATE");
            migrate.arg("127.0.0.1").arg(self.to.ports.public).arg("").arg(0).arg(30_000);
            self.from.try_query::<()>(migrate.arg("KEYS").arg(&keys)).unwrap();
        }
        keys.len()
    }

    /// Moves the rest, and hands the slot over.
    pub fn finish(self) {
        while self.move_keys(100) > 0 {}
        let primaries = self.server.nodes.iter().filter(|node| node.is_primary());
        for node in [self.to, self.from].into_iter().chain(primaries) {
            until("the slot is handed over", || set_slot(node, &self.slot, "NODE", self.to));
        }
    }
}

fn id(node: &Node) -> String {
    node.call(&["CLUSTER", "MYID"])
}

fn set_slot(node: &Node, slot: &str, state: &str, other: &Node) -> bool {
    let command = redis::cmd("CLUSTER").arg("SETSLOT").arg(slot).arg(state).arg(id(other)).clone();
    node.try_query::<()>(&command).is_ok()
}
