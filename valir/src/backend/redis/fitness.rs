//! Whether a server is fit to hold jobs, from its `INFO`: managed services often disable `CONFIG`.

use redis::InfoDict;

use super::{
    fault::Fault,
    url::{Address, Kind},
};
use crate::model::Error;

const OLDEST_VERSION: (u32, u32) = (7, 0);
const FIRST_WITH_WAITAOF: (u32, u32) = (7, 2);

pub(super) struct Needs {
    pub kind: Kind,
    pub may_evict: bool,
    pub append_only_file: bool,
}

impl Needs {
    pub fn check(&self, info: &InfoDict, address: &Address) -> Result<(), Fault> {
        let problem = too_old(info, OLDEST_VERSION, "Valir")
            .or_else(|| self.wrong_mode(info))
            .or_else(|| cannot_sync(info).filter(|_| self.append_only_file));
        problem
            .map_or_else(|| self.check_eviction(info, address), |it| Err(unsuitable(address, &it)))
    }

    pub fn check_eviction(&self, info: &InfoDict, address: &Address) -> Result<(), Fault> {
        let problem = evicts(info).filter(|_| !self.may_evict);
        problem.map_or(Ok(()), |problem| Err(unsuitable(address, &problem)))
    }

    fn wrong_mode(&self, info: &InfoDict) -> Option<String> {
        // What sentinels point to is a single server.
        wrong_mode(info, if self.kind == Kind::Cluster { Kind::Cluster } else { Kind::Single })
    }
}

pub(super) fn unsuitable(address: &Address, problem: &str) -> Fault {
    Fault::Lasting(Error::UnsuitableServer(format!("Redis at {address} {problem}")))
}

pub(super) fn wrong_mode(info: &InfoDict, wanted: Kind) -> Option<String> {
    let mode: String = info.get("redis_mode").or_else(|| info.get("server_mode"))?;
    let (found, what, suffix) = match mode.as_str() {
        "cluster" => (Kind::Cluster, "a node of a Cluster", "+cluster"),
        "sentinel" => (Kind::Sentinel, "a sentinel", "+sentinel"),
        _ => (Kind::Single, "a single server", ""),
    };
    // Advice that named only the first would have a user of TLS send a password in the clear.
    (found != wanted).then(|| {
        format!("is {what}, which takes a redis{suffix}:// URL, or rediss{suffix}:// for TLS")
    })
}

/// A replica may be about to be promoted, or its name to point elsewhere, so this can pass.
pub(super) fn check_role(info: &InfoDict) -> Result<(), Fault> {
    match info.get::<String>("role").as_deref() {
        Some("slave" | "replica") => {
            Err(Fault::Passing("it is a replica, and Valir needs the primary".into()))
        }
        _ => Ok(()),
    }
}

fn too_old(info: &InfoDict, oldest: (u32, u32), user: &str) -> Option<String> {
    let version: String = info.get("redis_version")?;
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    ((numbers.next()??, numbers.next()??) < oldest).then(|| {
        format!("is version {version}, and {user} needs {}.{} or later", oldest.0, oldest.1)
    })
}

/// The `volatile-` policies would delete idempotency keys, results and receipts.
fn evicts(info: &InfoDict) -> Option<String> {
    info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction").map(|policy| {
        format!("has `maxmemory-policy {policy}`, which can delete jobs; set `maxmemory-policy noeviction`")
    })
}

fn cannot_sync(info: &InfoDict) -> Option<String> {
    too_old(info, FIRST_WITH_WAITAOF, "`wait_for_append_only_file`").or_else(|| {
        (info.get("aof_enabled") == Some(0))
            .then(|| "has no append-only file to wait for; set `appendonly yes`".into())
    })
}
