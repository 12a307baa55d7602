//! Storing, removing and listing schedules, and working out their next ticks.

use std::{
    collections::HashMap,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;

use super::{Draft, Options, Valir, draft::job_options};
use crate::{
    backend::schedules::{Removal, Which},
    model::{
        About, Contexts, Definition, Error, Job, Missed, Rhythm, ScheduleInfo, Ticks, Timestamp,
        Timing, limits,
    },
};

impl Valir {
    /// Makes a request to store the schedule called `name`, or to replace the one that is.
    pub fn schedule(&self, name: impl Into<String>) -> Schedule {
        Schedule {
            valir: self.clone(),
            name: name.into(),
            cron: None,
            timezone: None,
            every: None,
            start: None,
            missed: Missed::default(),
            draft: None,
            options: Options::default(),
        }
    }

    /// Removes a schedule, and its next tick unless that is running. Returns false if there was
    /// none. One that `#[job]` declares goes only with its code, so naming it is an error.
    pub async fn unschedule(&self, name: impl AsRef<str>) -> Result<bool, Error> {
        let name = name.as_ref();
        limits::check_name("the schedule's name", name)?;
        match self.backend().remove_schedule(name, None).await? {
            Removal::Declared => Err(is_declared(name)),
            removal => Ok(removal == Removal::Removed),
        }
    }

    /// Up to 100 schedules, by name. For the next page, pass the name of the last.
    pub async fn schedules(&self, after: Option<&str>) -> Result<Vec<ScheduleInfo>, Error> {
        let (now, states) = self.backend().schedules(Which::Page(after)).await?;
        Ok(states.into_iter().map(|state| state.info(now)).collect())
    }

    /// Stores the next tick of some of the schedules that have none.
    pub(crate) async fn plan_ticks(&self) -> Result<Planned, Error> {
        let (now, courses) = self.backend().unplanned().await?;
        let (mut timings, mut ticks, mut obstacle) = (HashMap::new(), Vec::new(), None);
        for course in &courses {
            let timing = &course.rhythm.timing;
            let read = timings.entry(timing).or_insert_with(|| Ticks::new(timing));
            match read.as_ref().map(|read| course.next_tick(read, now)) {
                Ok(Some(tick)) => ticks.push(tick),
                Ok(None) => obstacle = Some(format!("{:?} has no later tick", course.name)),
                Err(error) => obstacle = Some(format!("{:?}: {error}", course.name)),
            }
        }
        if let Some(obstacle) = obstacle.filter(|_| ticks.is_empty()) {
            return Ok(Planned::Unable(obstacle));
        }
        // With no ticks, this still clears the store's note that some are wanted.
        Ok(if self.backend().plan(&ticks).await? { Planned::Some } else { Planned::All })
    }
}

pub(crate) enum Planned {
    All,
    Some,
    /// This program cannot plan those that it read, and why not one of them.
    Unable(String),
}

/// A schedule that is not stored yet. Give it a timing and a job, then await it.
///
/// Storing it again unchanged does nothing, so a program can do that whenever it starts. With
/// another job or other options it keeps its times, and with another timing it begins afresh.
///
/// ```
/// use std::time::Duration;
/// use valir::{Valir, job};
///
/// #[job]
/// async fn report(account: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// valir.schedule("report-7").every(Duration::from_hours(6)).job(Report { account: 7 }).await?;
/// assert_eq!(valir.schedules(None).await?[0].name, "report-7");
/// assert!(valir.unschedule("report-7").await?);
/// # Ok(()) }
/// ```
#[must_use = "the schedule is stored only when the request is awaited"]
pub struct Schedule {
    valir: Valir,
    name: String,
    cron: Option<String>,
    timezone: Option<String>,
    every: Option<Duration>,
    start: Option<Timestamp>,
    missed: Missed,
    draft: Option<Result<Draft, Error>>,
    options: Options,
}

impl Schedule {
    /// Fires at the times of a cron expression: five fields, six with the second first, or a name
    /// such as `@daily`. It needs the feature `cron`.
    pub fn cron(self, expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..self }
    }

    /// The zone whose clock [`cron`](Self::cron) reads, by its IANA name. The default is UTC.
    pub fn timezone(self, zone: impl Into<String>) -> Self {
        Self { timezone: Some(zone.into()), ..self }
    }

    /// Fires at this interval, first one interval after it is stored.
    pub fn every(self, interval: Duration) -> Self {
        Self { every: Some(interval), ..self }
    }

    /// Begins at `time` instead of now. With [`every`](Self::every), that is its first tick.
    /// Ticks that are then in the past count as [missed](Self::missed).
    pub fn starting_at(self, time: SystemTime) -> Self {
        Self { start: Some(time.into()), ..self }
    }

    /// What becomes of missed ticks. The default is [`Missed::Once`].
    pub fn missed(self, missed: Missed) -> Self {
        Self { missed, ..self }
    }

    /// What each tick runs, with the contexts now in scope.
    pub fn job(self, job: impl Job) -> Self {
        self.job_under(job, Contexts::capture())
    }

    job_options!();

    pub(crate) fn job_under(self, job: impl Job, contexts: Contexts) -> Self {
        Self { draft: Some(Draft::typed(&self.valir, job, contexts)), ..self }
    }

    /// As code declares it.
    pub(crate) fn declared(self) -> Result<Definition, Error> {
        self.define(|about| About { declared: true, ..about })
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    fn define(self, amend: fn(About) -> About) -> Result<Definition, Error> {
        let invalid = |what| Error::Invalid(format!("the schedule {:?} {what}", self.name));
        let timing = match (self.cron, self.timezone, self.every) {
            (Some(expression), timezone, None) => {
                Timing::Cron { expression, timezone: timezone.unwrap_or_else(|| "UTC".into()) }
            }
            (None, None, Some(interval)) => Timing::Every(interval),
            (None, _, None) => return Err(invalid("needs `cron` or `every`")),
            (Some(_), _, Some(_)) => return Err(invalid("has both `cron` and `every`; keep one")),
            (None, Some(_), Some(_)) => {
                return Err(invalid("has a `timezone`, which is for `cron` and not for `every`"));
            }
        };
        let draft = self.draft.ok_or_else(|| invalid("needs a `job`"))?;
        let job = draft?.finish(&self.valir, &self.options)?;
        let about = amend(About {
            declared: false,
            job: job.body.name().into(),
            queue: job.queue.to_string(),
        });
        let rhythm = Rhythm { timing, start: self.start.map(|start| start.0) };
        Definition::new(self.name, rhythm, self.missed, about, job)
    }
}

impl IntoFuture for Schedule {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let (valir, schedule) = (self.valir.clone(), self.define(|about| about));
        Box::pin(async move {
            let schedule = schedule?;
            let name = schedule.name.clone();
            let is_stored = valir.backend().put_schedule(schedule).await?;
            if is_stored { Ok(()) } else { Err(is_declared(&name)) }
        })
    }
}

fn is_declared(name: &str) -> Error {
    Error::Invalid(format!(
        "the schedule {name:?} is declared by `#[job]`, so only a change to that code can replace or remove it"
    ))
}
