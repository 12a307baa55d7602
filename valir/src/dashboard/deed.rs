//! The actions: what each is called, what it warns of, and how it is carried out.

use std::str::FromStr;

use super::{Site, link::Link};
use crate::{
    inspect::{Action, Bulk},
    model::{Error, JobId},
    words::counted,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Retry,
    RunNow,
    Cancel,
    Delete,
    Pause,
    Resume,
    Purge,
    CancelGroup,
    Unschedule,
}

/// What is said of a verb.
pub(super) struct Wording {
    /// In links.
    pub name: &'static str,
    pub label: &'static str,
    past: &'static str,
    thing: &'static str,
    pub effect: &'static str,
}

impl Verb {
    const ALL: [Self; 9] = [
        Self::Retry,
        Self::RunNow,
        Self::Cancel,
        Self::Delete,
        Self::Pause,
        Self::Resume,
        Self::Purge,
        Self::CancelGroup,
        Self::Unschedule,
    ];

    pub fn wording(self) -> Wording {
        let (name, label, past, thing) = match self {
            Self::Retry => ("retry", "Retry", "Retried", "job"),
            Self::RunNow => ("run", "Run now", "Brought forward", "job"),
            Self::Cancel => ("cancel", "Cancel", "Cancelled", "job"),
            Self::Delete => ("delete", "Delete", "Deleted", "job"),
            Self::Pause => ("pause", "Pause", "Paused", "queue"),
            Self::Resume => ("resume", "Resume", "Resumed", "queue"),
            Self::Purge => ("purge", "Purge", "Purged", "job"),
            Self::CancelGroup => ("cancel-group", "Cancel", "Cancelled", "group"),
            Self::Unschedule => ("unschedule", "Remove", "Removed", "schedule"),
        };
        let effect = match self {
            Self::Retry => {
                "A dead letter gets all its attempts again. A scheduled job becomes due."
            }
            Self::RunNow => "A scheduled job becomes due at once. It still waits for its keys.",
            Self::Cancel => {
                "A waiting job is removed. A running one is told to stop, and is not retried."
            }
            Self::Delete => "A job is removed, with its payload and its errors.",
            Self::Pause => "Workers stop taking jobs from it. Those that are running go on.",
            Self::Resume => "Workers take jobs from it again.",
            Self::Purge => "Every waiting job is removed. Running jobs and dead letters stay.",
            Self::CancelGroup => "Every member that has not ended is cancelled.",
            Self::Unschedule => "It fires no more.",
        };
        Wording { name, label, past, thing, effect }
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Retry | Self::RunNow | Self::Pause | Self::Resume)
    }

    pub fn outcome(self, changed: u64) -> String {
        let Wording { past, thing, .. } = self.wording();
        match changed {
            0 => format!("Nothing was changed: there was no {thing} that it applied to."),
            _ => format!("{past} {}.", counted(changed, thing)),
        }
    }

    fn on_jobs(self) -> Option<Action> {
        match self {
            Self::Retry | Self::RunNow => Some(Action::Retry),
            Self::Cancel => Some(Action::Cancel),
            Self::Delete => Some(Action::Delete),
            _ => None,
        }
    }
}

impl FromStr for Verb {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let verb = Self::ALL.into_iter().find(|verb| verb.wording().name == text);
        verb.ok_or_else(|| Error::Invalid(format!("There is no action {text:?}.")))
    }
}

/// A verb and what it is for: the `target`s of its link, or with `all`, the link's filter.
pub(super) struct Deed {
    pub verb: Verb,
    pub link: Link,
    pub targets: Vec<String>,
}

impl Deed {
    pub fn read(link: &Link) -> Result<Self, Error> {
        let verb: Verb = link.get("action").unwrap_or_default().parse()?;
        let targets: Vec<_> = link.all("target").map(Into::into).collect();
        let is_for_all = verb.on_jobs().is_some() && link.get("all").is_some();
        if targets.is_empty() && !is_for_all {
            return Err(Error::Invalid(
                "Nothing is selected. Go back, and tick what it is for.".into(),
            ));
        }
        Ok(Self { verb, link: link.clone(), targets })
    }

    /// Where one came from.
    pub fn back(&self) -> Link {
        Link::parse(self.link.get("back").unwrap_or_default())
    }

    /// Where one goes when it is done, which is elsewhere if it removes the page that one came from.
    pub fn after(&self) -> Link {
        self.link.get("after").map_or_else(|| self.back(), Link::parse)
    }

    /// The work on jobs that it takes, not begun.
    pub async fn bulks(&self, site: &Site) -> Result<Vec<Bulk>, Error> {
        let mut bulks = Vec::new();
        match self.verb.on_jobs() {
            Some(action) if self.targets.is_empty() => {
                bulks.push(site.inspector.bulk(action, self.link.filter()?).await?);
            }
            Some(action) => {
                let ids =
                    self.targets.iter().map(|id| id.parse()).collect::<Result<Vec<JobId>, _>>()?;
                bulks.push(site.inspector.bulk_by_id(action, ids));
            }
            None if self.verb == Verb::Purge => {
                for queue in &self.targets {
                    bulks.push(site.inspector.purge(queue).await?);
                }
            }
            None => {}
        }
        Ok(bulks)
    }

    /// Does whatever else it takes, and returns how many things that changed.
    pub async fn do_the_rest(&self, site: &Site) -> Result<u64, Error> {
        let (valir, mut changed) = (&site.valir, 0);
        for target in &self.targets {
            changed += u64::from(match self.verb {
                Verb::Pause => valir.queue(target).pause().await.map(|()| true)?,
                Verb::Resume => valir.queue(target).resume().await.map(|()| true)?,
                Verb::CancelGroup => valir.group_by_id(target.parse()?).cancel().await?,
                Verb::Unschedule => valir.unschedule(target).await?,
                _ => false,
            });
        }
        Ok(changed)
    }

    /// What the confirmation asks, of the work that [`Self::bulks`] gave.
    pub fn question(&self, bulks: &[Bulk]) -> String {
        let Wording { label, thing, .. } = self.verb.wording();
        let (targets, jobs) = (self.targets.len() as u64, bulks.iter().map(Bulk::total).sum());
        let what = match self.verb {
            Verb::Purge => format!("{} from {}", counted(jobs, thing), counted(targets, "queue")),
            _ if !self.targets.is_empty() => counted(targets, thing),
            _ if bulks.iter().any(Bulk::searches) => {
                format!("every match among {}", counted(jobs, thing))
            }
            _ => counted(jobs, thing),
        };
        match self.verb {
            Verb::RunNow => format!("Run {what} now?"),
            _ => format!("{label} {what}?"),
        }
    }
}
