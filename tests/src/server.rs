//! A private Redis on loopback: one server, a primary behind Sentinel, or a Cluster.

mod cluster;
mod node;
mod sentinel;
mod setup;

use redis::{Arg, Cmd, FromRedisValue, Value};

pub use self::{
    cluster::Migration,
    node::Node,
    setup::{Setup, Topology},
};
use crate::{Certificates, wait::until};

/// A key of the default namespace's first partition.
const HOME: &str = "valir:{default:0}:";

/// A deployment, whose processes are killed when it is dropped. [`Setup`] starts any kind.
pub struct Server {
    /// The data servers: first those that began as primaries, and then their replicas.
    pub nodes: Vec<Node>,
    /// Empty unless the topology is Sentinel.
    pub sentinels: Vec<Node>,
    setup: Setup,
}

impl Server {
    /// With Redis's defaults and no persistence, in the topology of [`Setup::from_env`].
    pub fn start() -> Self {
        Setup::from_env().start()
    }

    /// Always one server. `settings` are arguments, such as `["--appendonly", "yes"]`.
    pub fn with(settings: &[&str]) -> Self {
        Setup::new(Topology::Single).with(settings).start()
    }

    /// For tests of memory, which Redis's statistics count towards. They grow on a busy machine.
    pub fn without_statistics() -> Self {
        Self::with(&["--latency-tracking", "no", "--slowlog-max-len", "0"])
    }

    /// How its servers stand to each other.
    pub fn topology(&self) -> Topology {
        self.setup.topology
    }

    /// Where its first node listens without TLS.
    pub fn port(&self) -> u16 {
        self.nodes[0].port()
    }

    /// Those of [`Setup::tls`].
    pub fn certificates(&self) -> &Certificates {
        self.setup.certificates.as_ref().expect("it has no TLS")
    }

    /// For `Valir::connect`. It holds all that is needed to get in.
    pub fn url(&self) -> String {
        if self.setup.on_socket {
            return format!("redis+unix://{}", self.nodes[0].path("redis.sock").display());
        }
        let Some(certificates) = &self.setup.certificates else { return self.bare_url() };
        let [root, chain, key] =
            ["root.pem", "chain.pem", "key.pem"].map(|it| certificates.path(it));
        let url = self.bare_url();
        format!("{url}?root_certificate={root}&client_certificate={chain}&client_key={key}")
    }

    /// Without certificates.
    pub fn bare_url(&self) -> String {
        let scheme = if self.setup.certificates.is_some() { "rediss" } else { "redis" };
        self.url_with(scheme, |node| node.ports.public)
    }

    pub(crate) fn url_with(&self, scheme: &str, port: impl Fn(&Node) -> u16) -> String {
        let hosts = |nodes: &[Node]| {
            let hosts = nodes.iter().map(|node| format!("127.0.0.1:{}", port(node)));
            [self.setup.login, &hosts.collect::<Vec<_>>().join(",")].concat()
        };
        match self.setup.topology {
            Topology::Single => format!("{scheme}://{}", hosts(&self.nodes[..1])),
            Topology::Cluster => format!("{scheme}+cluster://{}", hosts(&self.nodes[..2])),
            Topology::Sentinel => {
                format!("{scheme}+sentinel://{}/{}", hosts(&self.sentinels), sentinel::NAME)
            }
        }
    }

    /// Runs one command as if there were one server.
    ///
    /// A setting goes to every node. `KEYS`, `DBSIZE` and `PUBSUB` add up the primaries' answers.
    /// A command with a key goes to its primary, and any other to that of the default namespace.
    pub fn call<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.query(redis::cmd(command[0]).arg(&command[1..]))
    }

    /// Like [`call`](Self::call), for arguments that are not text.
    pub fn query<T: FromRedisValue>(&self, command: &Cmd) -> T {
        let ask = |node: &Node| node.try_query::<Value>(command);
        let primaries = || self.nodes.iter().filter(|node| node.is_primary());
        let Some(Arg::Simple(name)) = command.args_iter().next() else { panic!("no command") };
        let reply = match name {
            _ if self.nodes.len() == 1 => ask(&self.nodes[0]).unwrap(),
            b"CONFIG" | b"ACL" | b"SCRIPT" => {
                self.live_nodes().map(|node| ask(node).unwrap()).collect::<Vec<_>>().remove(0)
            }
            b"KEYS" | b"DBSIZE" | b"PUBSUB" | b"FUNCTION" | b"FLUSHALL" => {
                primaries().map(|node| ask(node).unwrap()).reduce(add).unwrap()
            }
            _ => {
                let nodes = [&self.nodes[self.primary_of(HOME)]].into_iter().chain(primaries());
                let is_moved = |error: &redis::RedisError| error.code() == Some("MOVED");
                nodes.map(ask).find(|it| !it.as_ref().is_err_and(is_moved)).unwrap().unwrap()
            }
        };
        T::from_redis_value(reply).unwrap()
    }

    /// The place in [`nodes`](Self::nodes) of the live primary of `key`. It waits for one.
    pub fn primary_of(&self, key: &str) -> usize {
        let serves = |node: &Node| {
            let answer = || node.try_query::<()>(&Cmd::exists(key));
            node.is_primary()
                && answer().map_or_else(|error| error.code() == Some("ASK"), |()| true)
        };
        let mut found = None;
        until("a live primary serves the key", || {
            found = match self.setup.topology {
                Topology::Sentinel => self.elected().filter(|index| serves(&self.nodes[*index])),
                _ => self.nodes.iter().position(serves),
            };
            found.is_some()
        });
        found.unwrap()
    }

    /// Has the replica of the primary of `key` take over, as an operator would, and returns its
    /// place. Behind Sentinel, the old primary learns of it only some ten seconds later.
    pub fn fail_over(&self, key: &str) -> usize {
        self.wait_for_replicas();
        let old = self.primary_of(key);
        let ask = || match self.setup.topology {
            Topology::Cluster => self.replicas_of(&self.nodes[old]).any(|replica| {
                replica.try_query::<()>(redis::cmd("CLUSTER").arg("FAILOVER")).is_ok()
            }),
            Topology::Sentinel => self.ask_sentinel_to_fail_over(),
            Topology::Single => panic!("nothing fails a single server over"),
        };
        // A failover that takes too long is given up, so it may have to be asked for again.
        let (mut new, mut asked) = (old, None::<std::time::Instant>);
        until("the replica has taken over", || {
            if asked.is_none_or(|asked| asked.elapsed().as_secs() > 10) && ask() {
                asked = Some(std::time::Instant::now());
            }
            new = self.primary_of(key);
            new != old
        });
        new
    }

    /// Returns once the deployment has no more primaries than it began with, and every other live
    /// node has copied its own.
    pub fn wait_for_replicas(&self) {
        let is_linked =
            |node: &&Node| node.info::<String>("master_link_status").is_some_and(|it| it == "up");
        until("every replica follows a primary", || {
            self.live_nodes().filter(|node| !is_linked(node)).count() <= self.setup.primaries()
        });
    }

    /// Every data server, with SIGKILL.
    pub fn kill(&mut self) {
        self.nodes.iter_mut().for_each(Node::kill);
    }

    /// Their connections stay open, and what they are sent waits until [`thaw`](Self::thaw).
    pub fn freeze(&mut self) {
        self.nodes.iter_mut().for_each(Node::freeze);
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&mut self) {
        self.nodes.iter_mut().for_each(Node::thaw);
    }

    /// Every data server, on the same ports, from whatever it had saved.
    pub fn restart(&mut self) {
        self.kill();
        self.nodes.iter_mut().for_each(Node::restart);
        if self.setup.topology == Topology::Cluster {
            self.wait_for_cluster();
        }
    }

    fn live_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_up())
    }

    fn replicas_of(&self, primary: &Node) -> impl Iterator<Item = &Node> {
        let port = primary.ports.public;
        self.live_nodes().filter(move |node| node.info("master_port") == Some(port))
    }
}

fn add(sum: Value, more: Value) -> Value {
    match (sum, more) {
        (Value::Int(sum), Value::Int(more)) => Value::Int(sum + more),
        (Value::Array(all), Value::Array(more)) => Value::Array([all, more].concat()),
        (first, _) => first,
    }
}
