//! Redis as it is deployed: TLS, ACLs, Sentinel, Cluster and partitions, and their faults.

mod access;
mod durability;
mod failover;
mod kinds;
mod names;
mod partitions;
mod scene;
mod slots;
mod tls;
mod tour;
