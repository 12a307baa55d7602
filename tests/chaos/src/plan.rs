//! The faults of a run, which its seed alone decides.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{
    Servers,
    actor::LEASE,
    history::{MILLISECOND, Micros, SECOND},
};

pub const WORKERS: usize = 4;
pub const PRODUCERS: usize = 2;
/// The mean time between faults.
pub const PACE: Micros = SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fault {
    /// SIGKILL, and a new process later.
    Kill,
    /// SIGTERM, and a new process later.
    Stop,
    /// SIGSTOP.
    Freeze,
    /// The actor's connections are closed.
    Cut,
    /// A connection is closed after Redis ran a script, before the reply.
    LoseReply,
    /// Every message is held back.
    Delay,
    /// No connection can be made.
    Refuse,
    /// Packets are dropped. The connections that were open stay silent for good.
    Blackhole,
    /// A worker noticed that it had not been running. It is never planned.
    Stall,

    /// Redis is killed, and comes back from its append-only file.
    Restart,
    FreezeRedis,
    /// A Cluster's replica takes over in agreement with its primary, which loses no write.
    HandOver,
    /// Sentinel promotes the replica while the primary still takes writes, which are then lost.
    Demote,
    /// A primary is killed, and its replica takes over without the last writes.
    KillPrimary,
    MoveSlot,
}

#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub fault: Fault,
    pub target: Target,
    pub length: Micros,
    /// The pause before it.
    pub after: Micros,
}

#[derive(Debug, Clone, Copy)]
pub enum Target {
    /// Workers come first, and then producers.
    Seat(usize),
    /// The server that has this partition.
    Partition(u8),
}

/// Too short to cost a lease, and long enough to.
const BRIEF: Micros = LEASE / 8;
const LONG: Micros = LEASE * 7 / 4;

const ON_WORKERS: &[(Fault, Micros)] = &[
    (Fault::Kill, BRIEF),
    (Fault::Kill, LONG),
    (Fault::Stop, LEASE),
    (Fault::Freeze, BRIEF),
    (Fault::Freeze, LONG),
    (Fault::Cut, 0),
    (Fault::LoseReply, 0),
    (Fault::Delay, LEASE),
    (Fault::Refuse, LONG),
    (Fault::Blackhole, BRIEF),
    (Fault::Blackhole, LONG),
];

const ON_PRODUCERS: &[(Fault, Micros)] = &[
    (Fault::Kill, BRIEF),
    (Fault::LoseReply, 0),
    (Fault::Blackhole, BRIEF),
    (Fault::Refuse, LONG),
];

impl Servers {
    pub fn partitions(self) -> u8 {
        if self == Self::Cluster { 6 } else { 1 }
    }

    fn faults(self) -> &'static [(Fault, Micros)] {
        match self {
            Self::Single => {
                &[(Fault::Restart, 0), (Fault::Restart, LONG), (Fault::FreezeRedis, LONG)]
            }
            Self::Sentinel => &[(Fault::Demote, 0), (Fault::KillPrimary, 0)],
            Self::Cluster => &[(Fault::HandOver, 0), (Fault::KillPrimary, 0), (Fault::MoveSlot, 0)],
        }
    }
}

/// Dealt from a deck of 18 at most, so that a run of that many has every fault.
pub fn plan(seed: u64, servers: Servers) -> impl Iterator<Item = Step> {
    let mut rng = Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        let mut deck = Vec::new();
        let mut add = |faults: &[(Fault, Micros)], target: &dyn Fn(&mut Rng) -> Target| {
            for &(fault, length) in faults {
                let after = rng.u64(100 * MILLISECOND..2 * PACE - 100 * MILLISECOND);
                deck.push(Step { fault, target: target(&mut rng), length, after });
            }
        };
        add(ON_WORKERS, &|rng| Target::Seat(rng.usize(..WORKERS)));
        add(ON_PRODUCERS, &|rng| Target::Seat(WORKERS + rng.usize(..PRODUCERS)));
        // The first partition has everything with a key, so it gets more than its share.
        add(servers.faults(), &|rng| {
            Target::Partition(if rng.bool() { 0 } else { rng.u8(..servers.partitions()) })
        });
        rng.shuffle(&mut deck);
        deck
    })
    .flatten()
}
