//! The Redis that a URL names, be it one server or several: connections to the right one.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use redis::{Cmd, InfoDict, aio::PubSub};

use super::{
    RedisOptions,
    connection::{Connection, Sharing},
    dialer::Dialer,
    durability::Durability,
    fault::Fault,
    fitness::{self, Needs},
    format, library,
    request::{Request, reply},
    topology::{Node, Topology},
    url::{self, Kind},
};
use crate::model::Error;

pub(super) struct Server {
    /// For errors. It holds no credentials.
    pub address: String,
    pub dialer: Dialer,
    pub topology: Topology,
    pub durability: Durability,
    needs: Needs,
    meta_key: String,
}

/// A connection that hears one channel.
pub(super) struct Subscription<'a> {
    pub pubsub: PubSub,
    pub node: Arc<Node>,
    pub topology: &'a Topology,
}

impl Server {
    pub fn new(url: &str, options: &RedisOptions, prefix: &str) -> Result<Self, Error> {
        let target = url::parse(url)?;
        let dialer = Dialer::new(&target, options)?;
        let RedisOptions { may_evict, durability, .. } = *options;
        Ok(Self {
            address: target.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(","),
            topology: Topology::new(&target, &dialer, options)?,
            dialer,
            durability,
            needs: Needs { kind: target.kind, may_evict, append_only_file: durability.on_disk },
            meta_key: format!("{prefix}meta"),
        })
    }

    /// The first connection to a node also checks it.
    pub async fn connect(&self, node: &Node, sharing: Sharing) -> Result<Connection, Fault> {
        let connecting = self.dialer.in_time(async {
            let mut connection = self.dialer.connect(&node.address, sharing).await?;
            if node.lacks_fcall.get().is_none() {
                self.check(node, &mut connection).await?;
                let _another_check_may_have_won =
                    node.lacks_fcall.set(lacks_fcall(&mut connection).await);
            } else {
                // It may have restarted with other settings, or its name may now be another's.
                node.may_evict.store(true, Relaxed);
                if self.needs.kind == Kind::Sentinel {
                    // A demoted primary would go on answering reads.
                    fitness::check_role(&self.info(node, &mut connection).await?)?;
                }
            }
            if node.lacks_fcall.get() == Some(&true) {
                connection.use_scripts_only();
            }
            Ok(connection)
        });
        connecting.await
    }

    /// Whether [`check_eviction`](Self::check_eviction) must come before `request`. A server that
    /// evicts is like a full one: it gets no new jobs, and workers still drain it.
    pub fn doubts(node: &Node, request: &Request) -> bool {
        node.may_evict.load(Relaxed) && request.script.is_some_and(|script| script.grows())
    }

    pub async fn check_eviction(
        &self,
        node: &Node,
        connection: &mut Connection,
    ) -> Result<(), Fault> {
        let info = self.info(node, connection).await.map_err(Fault::before_sending)?;
        self.needs.check_eviction(&info, &node.address)?;
        node.may_evict.store(false, Relaxed);
        Ok(())
    }

    /// A Cluster passes each message to all of its nodes, so any one will do.
    pub async fn subscribe(&self, channel: &str) -> Result<Subscription<'_>, Fault> {
        let node = self.topology.primary(channel.as_bytes()).await?;
        let pubsub = self.dialer.in_time(self.dialer.subscribe(&node.address, channel)).await;
        let pubsub = pubsub.inspect_err(|_| self.topology.doubt())?;
        Ok(Subscription { pubsub, node, topology: &self.topology })
    }

    pub fn database(&self) -> u32 {
        self.dialer.database
    }

    pub fn is_single(&self) -> bool {
        self.needs.kind == Kind::Single
    }

    async fn check(&self, node: &Node, connection: &mut Connection) -> Result<(), Fault> {
        let info = self.info(node, connection).await?;
        self.needs.check(&info, &node.address)?;
        fitness::check_role(&info)?;
        let request = Request::command(Cmd::hget(&self.meta_key, "format"));
        let stored = match connection.run(&request, None).await {
            Ok(stored) => reply(stored).map_err(Fault::Lasting)?,
            Err(error) if error.redirect_node().is_some() => None,
            Err(error) => return Err(self.dialer.fault(&error, &node.address)),
        };
        match stored {
            Some(found) if found > u32::from(format::VERSION) => {
                Err(Fault::Lasting(format::newer(found)))
            }
            _ => Ok(()),
        }
    }

    async fn info(&self, node: &Node, connection: &mut Connection) -> Result<InfoDict, Fault> {
        let info = connection.run(&Request::command(redis::cmd("INFO")), None).await;
        reply(info.map_err(|error| self.dialer.greeting_fault(&error, &node.address))?)
            .map_err(Fault::Lasting)
    }
}

/// A real call cannot find this out: Redis quotes the arguments of an unknown command, and an
/// error with binary ones does not parse.
async fn lacks_fcall(connection: &mut Connection) -> bool {
    let mut probe = redis::cmd("FCALL");
    probe.arg("valir_absent").arg(0);
    let answer = connection.run(&Request::command(probe), None).await;
    answer.is_err_and(|error| library::is_forbidden(&error))
}
