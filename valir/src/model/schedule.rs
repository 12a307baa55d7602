//! Schedules: when they fire, and which tick comes next.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Error, Gate, Head, Hold, JobId, Submission, Timestamp, body, limits, micros, sealed};

/// How long after its time a tick may still start under [`Missed::Skip`].
const GRACE: Duration = Duration::from_mins(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// When a schedule fires.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Timing {
    /// At the times that a cron expression names.
    Cron {
        /// Five fields, six with the second first, or a name such as `@daily`.
        expression: String,
        /// The IANA name of the zone whose clock it reads.
        timezone: String,
    },
    /// At this interval, counted from when the schedule began.
    Every(Duration),
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron { expression, timezone } => write!(f, "{expression} ({timezone})"),
            Self::Every(interval) => write!(f, "every {interval:?}"),
        }
    }
}

/// What becomes of the ticks that pass while no worker runs, or while an earlier tick does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missed {
    /// None of them runs. A tick is missed once it is a minute late, or the next one is due.
    Skip,
    /// One run stands for all of them.
    #[default]
    Once,
    /// Each of them runs, oldest first.
    All,
}

impl fmt::Display for Missed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skip => "skip",
            Self::Once => "once",
            Self::All => "all",
        })
    }
}

/// A stored schedule, as [`Valir::schedules`](crate::Valir::schedules) lists it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its name. For one that `#[job]` declares, that is the job's.
    pub name: String,
    /// When it fires.
    pub timing: Timing,
    /// What becomes of missed ticks.
    pub missed: Missed,
    /// The name of the job that it runs.
    pub job: String,
    /// That job's queue.
    pub queue: String,
    /// Whether it comes from `#[job]`, and not from `Valir::schedule`.
    pub is_declared: bool,
    /// The time of the first tick that has not run, which is in the past while that one waits or
    /// runs. `None` if no tick is stored and this program cannot read the timing.
    pub next_tick: Option<SystemTime>,
    /// The time of the latest tick that has run or was dropped.
    pub last_tick: Option<SystemTime>,
    /// The job of the next tick, once a worker has stored it.
    pub tick: Option<JobId>,
}

/// What decides the times of the ticks. A schedule starts afresh when this changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rhythm {
    pub timing: Timing,
    /// In microseconds. Without one, the schedule begins when it is stored.
    pub start: Option<u64>,
}

/// The rest of what a client reads of a schedule.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct About {
    pub declared: bool,
    pub job: String,
    pub queue: String,
}

/// Differs between any two definitions that differ.
pub(crate) type Digest = [u8; 16];

/// A schedule on its way into a backend.
#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub name: String,
    pub rhythm: Rhythm,
    pub missed: Missed,
    pub about: About,
    pub digest: Digest,
    /// What each tick is a copy of.
    pub job: Submission,
}

impl Definition {
    pub fn new(
        name: String,
        rhythm: Rhythm,
        missed: Missed,
        about: About,
        mut job: Submission,
    ) -> Result<Self, Error> {
        limits::check_name("the schedule's name", &name)?;
        Ticks::new(&rhythm.timing)?;

        // A tick is stored long before its time, so a call that merged into it would wait as long.
        let rules = job.rules.get_or_insert_default();
        (rules.slot, rules.window, job.max_len) = (None, None, None);
        // Retries and revived dead letters run beside later ticks, and must not overlap them.
        let kept = rules.gates.iter().take_while(|gate| gate.hold == Hold::UntilEnd).count();
        rules.gates.insert(
            kept,
            Gate { key: ["tick:", &name].concat(), permits: 1, hold: Hold::UntilSettle },
        );
        rules.schedule = Some(name.clone());

        let Head { name: _, codec, contexts, retry, idempotency_key, event } = job.body.head();
        let head = (codec, sealed::untraced(contexts), retry, idempotency_key, event);
        let described = (&rhythm, missed, &about, job.priority, rules, head);
        let hash = Sha256::new_with_prefix(body::append(&described, Vec::with_capacity(256)));
        let hash = hash.chain_update(job.body.payload()).finalize();
        Ok(Self { name, rhythm, missed, about, digest: std::array::from_fn(|at| hash[at]), job })
    }
}

/// How far a schedule has come.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Position {
    /// When it was first stored with its rhythm.
    pub stored: Timestamp,
    /// The time of the latest tick that is over. Like the next two, it is zero before the first.
    pub after: Timestamp,
    /// When that tick's first run started, and ended.
    pub started: Timestamp,
    pub ended: Timestamp,
}

/// All that it takes to work out a schedule's next tick.
#[derive(Debug, Clone)]
pub(crate) struct Course {
    pub name: String,
    /// Changes whenever the schedule loses its tick or is replaced.
    pub version: u64,
    pub rhythm: Rhythm,
    pub missed: Missed,
    pub position: Position,
}

/// A schedule as a backend lists it.
#[derive(Debug, Clone)]
pub(crate) struct ScheduleState {
    pub course: Course,
    pub about: About,
    pub digest: Digest,
    /// The stored tick, and its time.
    pub tick: Option<(JobId, Timestamp)>,
}

/// The next tick of the schedule that was read at `version`.
#[derive(Debug)]
pub(crate) struct Tick {
    pub name: String,
    pub version: u64,
    pub at: Timestamp,
    /// How long after that it may still start.
    pub grace: Option<Duration>,
}

impl Course {
    pub fn next_tick(&self, ticks: &Ticks, now: Timestamp) -> Option<Tick> {
        let Position { stored, after, started, ended } = self.position;
        // A start that was given can be a tick itself.
        let (origin, after) = match self.rhythm.start {
            Some(start) => (Timestamp(start), after.max(Timestamp(start.saturating_sub(1)))),
            None => (stored, after.max(stored)),
        };
        let next = |time: Timestamp| ticks.first_after(after.max(time), origin);
        let grace = |at| next(at).map_or(GRACE, |following| following.since(at).min(GRACE));
        let (at, grace) = match self.missed {
            Missed::All => (next(after)?, None),
            Missed::Once => (next(started)?, None),
            Missed::Skip => {
                let at = next(ended).filter(|&at| at + grace(at) > now).or_else(|| next(now))?;
                (at, Some(grace(at)))
            }
        };
        Some(Tick { name: self.name.clone(), version: self.version, at, grace })
    }
}

impl ScheduleState {
    pub fn info(self, now: Timestamp) -> ScheduleInfo {
        let Self { course, about, tick, .. } = self;
        let planned = || Some(course.next_tick(&Ticks::new(&course.rhythm.timing).ok()?, now)?.at);
        let next_tick = tick.map(|(_, at)| at).or_else(planned).map(Into::into);
        let has_fired = course.position.ended > Timestamp::default();
        ScheduleInfo {
            name: course.name,
            timing: course.rhythm.timing,
            missed: course.missed,
            job: about.job,
            queue: about.queue,
            is_declared: about.declared,
            next_tick,
            last_tick: has_fired.then(|| course.position.after.into()),
            tick: tick.map(|(id, _)| id),
        }
    }
}

/// A [`Timing`] that has been read.
pub(crate) enum Ticks {
    #[cfg(feature = "cron")]
    Cron(Box<valir_calendar::Expression>, valir_calendar::Zone),
    /// In microseconds.
    Every(u64),
}

impl Ticks {
    pub fn new(timing: &Timing) -> Result<Self, Error> {
        match timing {
            Timing::Every(interval) if *interval < SHORTEST_INTERVAL => {
                Err(Error::Invalid(format!("`every` must be at least {SHORTEST_INTERVAL:?}")))
            }
            Timing::Every(interval) => Ok(Self::Every(micros(*interval))),
            #[cfg(feature = "cron")]
            Timing::Cron { expression, timezone } => {
                limits::check_size("`cron`", expression.len(), limits::KEY)?;
                Ok(Self::Cron(
                    Box::new(
                        valir_calendar::Expression::parse(expression).map_err(Error::Invalid)?,
                    ),
                    valir_calendar::Zone::named(timezone).map_err(Error::Invalid)?,
                ))
            }
            #[cfg(not(feature = "cron"))]
            Timing::Cron { .. } => Err(Error::Invalid(
                "a cron expression needs the feature `cron`; run `cargo add valir --features cron`"
                    .into(),
            )),
        }
    }

    fn first_after(&self, time: Timestamp, origin: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => {
                let passed = time.0.checked_sub(origin.0).map_or(0, |since| since / interval + 1);
                Some(Timestamp(origin.0 + passed * interval))
            }
            #[cfg(feature = "cron")]
            Self::Cron(expression, zone) => {
                const SECOND: u64 = 1_000_000;
                let second = expression.next_after((time.0 / SECOND).cast_signed(), zone)?;
                Some(Timestamp(second.cast_unsigned() * SECOND))
            }
        }
    }
}
