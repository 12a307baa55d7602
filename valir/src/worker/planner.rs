//! A worker's share of keeping schedules going. Any worker may do any of it, at any time.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use crate::{
    backend::{Claimed, Roster, Topic, schedules::Which},
    client::{Planned, Valir},
    model::{Definition, Digest, Error},
    run::Host,
};

/// The pause after a step that failed, or could do nothing.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Planner {
    valir: Valir,
    declared: Vec<Definition>,
    /// One that the stored schedules have not been compared with.
    roster: Mutex<Option<Roster>>,
    wanted: Notify,
}

/// Whose version of a schedule stands, while live workers declare several.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Precedence {
    /// This worker's, since it is the latest to start.
    Own,
    Stored,
}

impl Planner {
    pub fn new(valir: Valir, declared: Vec<Definition>) -> Arc<Self> {
        Arc::new(Self { valir, declared, roster: Mutex::default(), wanted: Notify::new() })
    }

    /// What the worker adds to its steps, so that the others know of its schedules.
    pub fn steps(&self) -> impl Iterator<Item = (String, String)> {
        self.declared.iter().map(|schedule| step(&schedule.name, schedule.digest))
    }

    pub fn hear(&self, claimed: &Claimed) {
        if claimed.unplanned {
            self.wanted.notify_one();
        }
    }

    pub fn learn(&self, roster: &Roster) {
        *self.roster.lock() = Some(roster.clone());
        self.wanted.notify_one();
    }

    /// Brings the schedules up to date before the worker's first claim, and goes on until it stops.
    pub async fn start(self: Arc<Self>, host: &Host, roster: &Roster) {
        *self.roster.lock() = Some(roster.clone());
        let mut hints = self.valir.backend().watch(Topic::UNPLANNED);
        let mut precedence = Precedence::Own;
        // A full Redis refuses a schedule, and must not keep the worker from draining it.
        let _tried_again_at_once = self.reconcile(&mut precedence).await;
        let tend = async move {
            let mut reported = None;
            loop {
                let reconciled = self.reconcile(&mut precedence).await;
                let obstacle = match (self.valir.plan_ticks().await, reconciled) {
                    (Ok(Planned::Some), _) => continue,
                    (Ok(Planned::All), Ok(())) => None,
                    (Ok(Planned::Unable(obstacle)), _) => Some(obstacle),
                    (Err(error), _) | (_, Err(error)) => Some(error.to_string()),
                };
                if let Some(error) = &obstacle {
                    if reported.is_none() {
                        tracing::warn!(error, "this worker cannot keep a schedule going");
                    }
                    sleep(PAUSE).await;
                } else {
                    tokio::select! {
                        () = self.wanted.notified() => {}
                        () = hints.hinted() => {}
                    }
                }
                reported = obstacle;
            }
        };
        tokio::spawn(host.stopping.clone().run_until_cancelled_owned(tend));
    }

    async fn reconcile(&self, precedence: &mut Precedence) -> Result<(), Error> {
        let Some(roster) = self.roster.lock().take() else { return Ok(()) };
        let done = self.follow(&roster, *precedence).await;
        match done {
            Ok(()) => *precedence = Precedence::Stored,
            Err(_) => drop(self.roster.lock().get_or_insert(roster)),
        }
        done
    }

    /// Removes the schedules that no live worker declares, and stores this worker's own.
    async fn follow(&self, roster: &Roster, precedence: Precedence) -> Result<(), Error> {
        let backend = self.valir.backend();
        let (_, stored) = backend.schedules(Which::Declared).await?;
        for name in stored.iter().map(|schedule| &schedule.course.name) {
            let versions = step(name, [0; 16])..=step(name, [u8::MAX; 16]);
            if roster.steps.range(versions).next().is_none() {
                backend.remove_schedule(name, Some(roster.version)).await?;
            }
        }
        for own in &self.declared {
            let is_live = stored.iter().any(|stored| {
                stored.course.name == own.name
                    && roster.steps.contains(&step(&own.name, stored.digest))
            });
            if precedence == Precedence::Own || !is_live {
                backend.put_schedule(own.clone()).await?;
            }
        }
        Ok(())
    }
}

/// A schedule as a step of the job with the empty name, which no job has.
fn step(name: &str, digest: Digest) -> (String, String) {
    (String::new(), format!("{}:{name}:{:032x}", name.len(), u128::from_be_bytes(digest)))
}
