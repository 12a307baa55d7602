//! Runs a job that keeps being there when workers die with nothing beside it, so that one more
//! crash can be blamed on it and on no other.

use tokio::time::Instant;

use super::board::Ticket;

#[derive(Default)]
pub(super) enum Solitude {
    #[default]
    No,
    /// Nothing is claimed, and other work has until the given time to end.
    Clearing(Box<Ticket>, Instant),
    /// The store is being told.
    Marking,
    /// The suspect is on the board, under the lease with this token.
    Running(u64),
    /// Suspects come in groups, so jobs are claimed one at a time until an ordinary one comes.
    Wary,
}

impl Solitude {
    pub fn allows_claims(&self) -> bool {
        matches!(self, Self::No | Self::Wary)
    }

    pub fn most_jobs(&self) -> usize {
        if matches!(self, Self::Wary) { 1 } else { usize::MAX }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Self::Clearing(_, until) = self { Some(*until) } else { None }
    }

    /// The suspect, if it has not started.
    pub fn take_suspect(&mut self, then: Self) -> Option<Box<Ticket>> {
        match std::mem::take(self) {
            Self::Clearing(ticket, _) => {
                *self = then;
                Some(ticket)
            }
            other => {
                *self = other;
                None
            }
        }
    }
}
