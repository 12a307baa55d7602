//! One primary, its replicas, and the sentinels that watch them.

use std::collections::HashMap;

use super::{Node, Server, Topology};
use crate::wait::until;

/// What the sentinels call the primary.
pub(super) const NAME: &str = "jobs";

impl Server {
    pub(super) fn form_replication(&mut self) {
        let (port, replicas) = (self.nodes[0].ports.public.to_string(), self.setup.replicas);
        for replica in &self.nodes[1..] {
            replica.call::<()>(&["REPLICAOF", "127.0.0.1", &port]);
        }
        if replicas > 0 {
            self.wait_for_replicas();
        }
        if self.setup.topology != Topology::Sentinel {
            return;
        }

        let (count, quorum) = if replicas > 0 { (3, 2) } else { (1, 1) };
        let config = format!(
            "sentinel monitor {NAME} 127.0.0.1 {port} {quorum}\n\
             sentinel down-after-milliseconds {NAME} {}\n\
             sentinel failover-timeout {NAME} 4000\n",
            self.setup.failure_time()
        );
        let arguments =
            |ports: &mut _| [self.setup.listening(ports), vec!["--sentinel".into()]].concat();
        self.sentinels = (0..count).map(|_| Node::start(&config, arguments)).collect();
        until("the sentinels know of each other and of the replicas", || {
            self.sentinels.iter().all(|sentinel| {
                let state: HashMap<String, String> = sentinel.call(&["SENTINEL", "MASTER", NAME]);
                state["num-other-sentinels"] == (count - 1).to_string()
                    && state["num-slaves"] == replicas.to_string()
            })
        });
    }

    /// The node that the first live sentinel names.
    pub(super) fn elected(&self) -> Option<usize> {
        let sentinel = self.sentinels.iter().find(|sentinel| sentinel.is_up())?;
        let (_, port): (String, u16) =
            sentinel.call(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME]);
        self.nodes.iter().position(|node| node.ports.public == port)
    }

    /// It is refused while another is under way, or no replica is fit.
    pub(super) fn ask_sentinel_to_fail_over(&self) -> bool {
        let sentinel = self.sentinels.iter().find(|sentinel| sentinel.is_up()).unwrap();
        sentinel.try_query::<()>(redis::cmd("SENTINEL").arg("FAILOVER").arg(NAME)).is_ok()
    }
}
