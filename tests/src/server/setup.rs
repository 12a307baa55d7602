//! Choosing a deployment, and starting its processes.

use super::{
    Server,
    node::{Node, Ports},
};
use crate::Certificates;

/// How a deployment's servers stand to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    /// One primary.
    Single,
    /// One primary, which sentinels watch.
    Sentinel,
    /// Three primaries, with a third of the slots each.
    Cluster,
}

/// A deployment that is yet to start.
#[must_use]
pub struct Setup {
    pub(super) topology: Topology,
    pub(super) replicas: usize,
    pub(super) certificates: Option<Certificates>,
    pub(super) on_socket: bool,
    /// What goes before the hosts in its URL.
    pub(super) login: &'static str,
    settings: Vec<String>,
}

impl Setup {
    /// With no replicas, no persistence and no TLS.
    pub fn new(topology: Topology) -> Self {
        let settings = Vec::new();
        Self { topology, replicas: 0, certificates: None, on_socket: false, login: "", settings }
    }

    /// What `VALIR_TEST_TOPOLOGY` names: `single`, which is the default, `sentinel`, `cluster`,
    /// or a single server with `tls`, `unix` or `acl`.
    pub fn from_env() -> Self {
        match std::env::var("VALIR_TEST_TOPOLOGY").unwrap_or_default().as_str() {
            "" | "single" => Self::new(Topology::Single),
            "sentinel" => Self::new(Topology::Sentinel),
            "cluster" => Self::new(Topology::Cluster),
            "tls" => Self::new(Topology::Single).tls(),
            "unix" => Self::new(Topology::Single).unix(),
            "acl" => Self::new(Topology::Single).acl(),
            other => panic!("{other:?} is not single, sentinel, cluster, tls, unix or acl"),
        }
    }

    /// Gives each primary a replica. Behind Sentinel or in a Cluster, it takes over from a primary
    /// that has been silent for two seconds.
    pub fn replicated(self) -> Self {
        Self { replicas: 1, ..self }
    }

    /// Clients and nodes must show a certificate from the deployment's own root.
    pub fn tls(self) -> Self {
        Self { certificates: Some(Certificates::new(&["127.0.0.1", "redis.test"])), ..self }
    }

    /// The URL of a single server then names its Unix socket.
    pub fn unix(self) -> Self {
        Self { on_socket: true, ..self }.with(&["--unixsocket", "redis.sock"])
    }

    /// Its URL then names a user who may do only what the manual asks for.
    pub fn acl(self) -> Self {
        let manual = include_str!("../../../docs/operations.md");
        let rule = manual.lines().find_map(|line| line.strip_prefix("user valir ")).unwrap();
        let settings: Vec<_> = ["--user", "valir"].into_iter().chain(rule.split(' ')).collect();
        Self { login: "valir:PASSWORD@", ..self }.with(&settings)
    }

    /// `settings` are arguments for each data server, such as `["--appendonly", "yes"]`.
    pub fn with(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(ToString::to_string));
        self
    }

    /// Returns once every slot is served and every replica could take over.
    pub fn start(self) -> Server {
        let count = self.primaries() * (1 + self.replicas);
        let nodes = (0..count).map(|_| self.data_node()).collect();
        let mut server = Server { nodes, sentinels: Vec::new(), setup: self };
        if server.setup.topology == Topology::Cluster {
            server.form_cluster();
        } else {
            server.form_replication();
        }
        server
    }

    pub(super) fn primaries(&self) -> usize {
        if self.topology == Topology::Cluster { 3 } else { 1 }
    }

    /// After how many milliseconds of silence a primary is given up.
    pub(super) fn failure_time(&self) -> u32 {
        if self.replicas > 0 { 2000 } else { 60_000 }
    }

    fn data_node(&self) -> Node {
        Node::start("repl-diskless-sync-delay 0\n", |ports| {
            let mut arguments = self.listening(ports);
            if self.topology == Topology::Cluster {
                arguments.extend(options([
                    ("cluster-enabled", "yes".into()),
                    ("cluster-port", ports.bus.to_string()),
                    ("cluster-node-timeout", self.failure_time().to_string()),
                    ("cluster-replica-validity-factor", "0".into()),
                    ("cluster-allow-replica-migration", "no".into()),
                ]));
            }
            [arguments, self.settings.clone()].concat()
        })
    }

    pub(super) fn listening(&self, ports: &mut Ports) -> Vec<String> {
        let Some(certificates) = &self.certificates else {
            ports.public = ports.plain;
            return Vec::new();
        };
        options([
            ("tls-port", ports.public.to_string()),
            ("tls-ca-cert-file", certificates.path("root.pem")),
            ("tls-cert-file", certificates.path("chain.pem")),
            ("tls-key-file", certificates.path("key.pem")),
            ("tls-replication", "yes".into()),
            ("tls-cluster", if self.topology == Topology::Cluster { "yes" } else { "no" }.into()),
        ])
    }
}

fn options(pairs: impl IntoIterator<Item = (&'static str, String)>) -> Vec<String> {
    pairs.into_iter().flat_map(|(name, value)| [format!("--{name}"), value]).collect()
}
