//! Which runs a fault may have touched.
//!
//! An excuse is narrow: it needs a fault that can cost a lease, on that run's own worker, between
//! the claim and the time by which the result must have reached Redis. A cut, a delay, a short
//! freeze and any outage of Redis that loses no write excuse nothing by themselves.

use std::{collections::HashMap, ops::Range};

use crate::{
    actor::LEASE,
    history::{ActorId, Blow, Micros, Run, SECOND},
    plan::Fault,
};

/// How long a result takes to reach Redis and its replica on a busy machine, at most.
const SETTLING: Micros = SECOND;
/// A silent connection is found out by a timeout, which doubles if the next is silent too.
const FINDING_OUT: Micros = 8 * SECOND;

type Span = Range<Micros>;

pub struct Excuses {
    actors: HashMap<ActorId, Troubles>,
    /// For an actor that no fault was aimed at.
    spared: Troubles,
    /// When Redis may have lost writes that it had acknowledged.
    rollbacks: Vec<Span>,
}

/// In order of time.
struct Troubles {
    /// When the actor's results may have been kept from Redis.
    hindrances: Vec<Span>,
    /// When it may have lost leases.
    absences: Vec<Span>,
}

impl Excuses {
    pub fn new(mut blows: Vec<Blow>) -> Self {
        blows.sort_by_key(|blow| blow.span.start);
        let troubles = |actor| {
            let felt = blows.iter().filter(|blow| blow.victim.is_none() || blow.victim == actor);
            Troubles::new(&felt.collect::<Vec<_>>())
        };
        let victims = blows.iter().filter_map(|blow| blow.victim);
        let loses_writes = |blow: &&Blow| matches!(blow.fault, Fault::Demote | Fault::KillPrimary);
        Self {
            actors: victims.map(|actor| (actor, troubles(Some(actor)))).collect(),
            spared: troubles(None),
            rollbacks: blows.iter().filter(loses_writes).map(|blow| blow.span.clone()).collect(),
        }
    }

    /// The time from which the run may have been without its lease, if there is one.
    pub fn doubt(&self, run: &Run) -> Option<Micros> {
        let (troubles, exposed) = self.exposure(run);
        let spans = troubles.absences.iter().chain(&self.rollbacks);
        spans.filter(|span| overlap(span, &exposed)).map(|span| span.start).min()
    }

    /// Whether Redis may have forgotten the run's claim or its result.
    pub fn may_be_forgotten(&self, run: &Run) -> bool {
        let (_, exposed) = self.exposure(run);
        self.rollbacks.iter().any(|span| overlap(span, &exposed))
    }

    /// Whether Redis may have forgotten a write that was made at some time in `span`.
    pub fn may_be_undone(&self, span: &Span) -> bool {
        self.rollbacks.iter().any(|rollback| overlap(rollback, &(span.start..span.end + SETTLING)))
    }

    /// From the run's claim until its result is surely stored.
    fn exposure(&self, run: &Run) -> (&Troubles, Span) {
        let troubles = self.actors.get(&run.by).unwrap_or(&self.spared);
        let Some(ended) = run.ended() else {
            // It went on until its process ended, which is the last that an actor suffers.
            let death = troubles.absences.last().map_or(run.began, |span| span.start);
            return (troubles, run.claimed()..death.max(run.began) + SETTLING);
        };
        let mut settled = ended + SETTLING;
        for hindrance in &troubles.hindrances {
            if overlap(hindrance, &(ended..settled)) {
                settled = settled.max(hindrance.end + SETTLING);
            }
        }
        (troubles, run.claimed()..settled)
    }
}

impl Troubles {
    fn new(blows: &[&Blow]) -> Self {
        let hindrance = |blow: &&Blow| {
            let lingers = if blow.fault == Fault::Blackhole { FINDING_OUT } else { 0 };
            blow.span.start..blow.span.end + lingers
        };

        // Silences with no time for a renewal between them add up.
        let mut silences: Vec<(Span, bool)> = Vec::new();
        let mut absences = Vec::new();
        for blow in blows {
            let is_own = blow.victim.is_some();
            match (blow.fault, silences.last_mut()) {
                (Fault::Kill | Fault::Stop, _) => absences.push(blow.span.start..Micros::MAX),
                (Fault::Cut | Fault::LoseReply | Fault::Delay, _) => {}
                (_, Some((silence, has_own))) if blow.span.start < silence.end + LEASE / 2 => {
                    silence.end = silence.end.max(blow.span.end);
                    *has_own |= is_own;
                }
                _ => silences.push((blow.span.clone(), is_own)),
            }
        }
        // A renewal can be a third of a lease old, and the next takes a while to get through.
        let costly = silences.into_iter().filter(|(silence, has_own)| {
            *has_own && silence.end.saturating_sub(silence.start) > LEASE / 4
        });
        absences.extend(costly.map(|(silence, _)| silence.start..silence.end + LEASE / 2));
        absences.sort_by_key(|span| (span.end, span.start));
        Self { hindrances: blows.iter().map(hindrance).collect(), absences }
    }
}

fn overlap(a: &Span, b: &Span) -> bool {
    a.start <= b.end && b.start <= a.end
}
