//! Lists of jobs, and one job's page.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use tokio::try_join;

use super::{
    deed::Verb,
    link::{FILTER, Link, to},
    visit::{Visit, When, html},
};
use crate::{
    inspect::{Content, Cursor, Form, JobReport, JobSummary, Page, QueueSummary, State, Wait},
    model::{Error, JobId, JobStatus},
    words::{self, Words},
};

const PAGE: usize = 50;
/// How much of a value a job's page shows, in characters.
const MOST_SHOWN: usize = 100_000;

#[derive(Template)]
#[template(path = "jobs.html")]
struct List<'a> {
    visit: &'a Visit,
    /// The first page of this list.
    first: Link,
    state: Option<State>,
    queues: Vec<QueueSummary>,
    page: Page,
    next: Option<Link>,
    /// How many jobs this page and those before it looked at.
    seen: u64,
}

pub(super) async fn list(visit: Visit) -> Response {
    let (here, inspector) = (&visit.here, &visit.site.inspector);
    if let Ok(Some(id)) = here.parsed::<JobId>("q")
        && let Ok(Some(_)) = visit.site.valir.job(id).status().await
    {
        return Redirect::to(&to("job").with("id", id).to_string()).into_response();
    }
    let page = async {
        let (filter, from) = (here.filter()?, here.parsed::<Cursor>("from")?);
        let (page, queues) =
            try_join!(inspector.jobs(&filter, from.as_ref(), PAGE), inspector.queues())?;
        let (first, seen) =
            (here.keeping(|name| FILTER.contains(&name)), here.count("seen") + page.examined);
        let next = page.next.as_ref().map(|next| first.with("from", next).with("seen", seen));
        html(&List { visit: &visit, first, state: here.parsed("state")?, queues, page, next, seen })
    };
    visit.answer(page).await
}

impl List<'_> {
    /// Each state, its link, and its count if that is known.
    fn tabs(&self) -> impl Iterator<Item = (State, Link, Option<u64>)> {
        let is_chosen =
            |queue: &&QueueSummary| self.first.get("queue").is_none_or(|it| it == queue.name);
        State::ALL.iter().map(move |state| {
            let counts = self.queues.iter().filter(is_chosen).map(|queue| match state {
                State::Ready => Some(queue.stats.ready),
                State::Scheduled => Some(queue.stats.scheduled),
                State::Held => Some(queue.stats.held),
                State::Running => Some(queue.stats.running),
                State::Dead => Some(queue.stats.dead),
                State::Unhandled => Some(queue.stats.unhandled),
                State::Pending => None,
            });
            let count = counts.sum::<Option<u64>>().filter(|_| *state != State::Pending);
            (*state, self.first.without("cause").with("state", state), count)
        })
    }

    fn is_search(&self) -> bool {
        self.first.get("q").or(self.first.get("name")).is_some()
    }

    /// A search that has found nothing yet goes on by itself.
    fn searching(&self) -> Option<&Link> {
        self.next.as_ref().filter(|_| self.page.jobs.is_empty())
    }

    fn verbs(&self) -> &'static [Verb] {
        match self.state {
            _ if !self.visit.can_change => &[],
            None => &[Verb::Retry, Verb::Cancel, Verb::Delete],
            Some(State::Dead) => &[Verb::Retry, Verb::Delete],
            Some(State::Scheduled | State::Pending) => &[Verb::RunNow, Verb::Cancel],
            Some(_) => &[Verb::Cancel],
        }
    }

    /// The confirmation of an action on every page of this list.
    fn for_all(&self, action: &str) -> Link {
        self.first.on("confirm").with("all", 1).with("action", action).with("back", &self.first)
    }

    /// What would be here.
    fn explanation(&self) -> &'static str {
        match self.state {
            None => "A job shows here from when it is enqueued until it succeeds.",
            Some(State::Ready) => "Jobs that are due wait here until a worker takes them.",
            Some(State::Scheduled) => "Delayed jobs and retries wait here for their time.",
            Some(State::Held) => {
                "Jobs wait here while others have their serial, unique, concurrency or rate key."
            }
            Some(State::Running) => "Jobs show here while a worker has them.",
            Some(State::Dead) => {
                "Jobs that use up their attempts stay here until you retry or delete them."
            }
            Some(State::Unhandled) => "Jobs wait here when no worker has a handler for their name.",
            Some(State::Pending) => {
                "Debounced and throttled calls wait here while later calls merge into them."
            }
        }
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct One<'a> {
    visit: &'a Visit,
    report: &'a JobReport,
    job: &'a JobSummary,
    /// The job that has the key that this one waits for.
    holder: Option<JobSummary>,
}

pub(super) async fn one(visit: Visit) -> Response {
    let inspector = &visit.site.inspector;
    let page = async {
        let id = visit
            .here
            .parsed("id")?
            .ok_or_else(|| Error::Invalid("The link names no job.".into()))?;
        let Some(report) = inspector.job(id).await? else {
            let (title, detail) = match visit.site.valir.job(id).status().await? {
                Some(JobStatus::Succeeded) => {
                    ("This job has succeeded", "Only its result is kept.")
                }
                Some(JobStatus::Cancelled) => {
                    ("This job was cancelled", "Nothing else is kept of it.")
                }
                _ => (
                    "This job is gone",
                    "It has succeeded, expired or been cancelled, or it never existed.",
                ),
            };
            return Ok(visit.problem(StatusCode::NOT_FOUND, title, detail));
        };
        let holder = match report.waits.first() {
            Some(Wait::Key { holder: Some(holder), .. }) => inspector.job(*holder).await?,
            _ => None,
        };
        let holder = holder.map(|holder| holder.summary);
        html(&One { visit: &visit, report: &report, job: &report.summary, holder })
    };
    visit.answer(page).await
}

impl One<'_> {
    fn actions(&self) -> impl Iterator<Item = (Verb, Link)> {
        let verbs: &[_] = match self.job.status {
            _ if !self.visit.can_change => &[],
            JobStatus::Dead => &[Verb::Retry, Verb::Delete],
            JobStatus::Scheduled => &[Verb::RunNow, Verb::Cancel],
            _ => &[Verb::Cancel],
        };
        verbs.iter().map(|verb| {
            let ask = self.visit.ask(verb.wording().name).with("target", self.job.id);
            let list =
                to("jobs").with("state", self.job.status.words()).with("queue", &self.job.queue);
            (*verb, if verb.is_final() { ask.with("after", list) } else { ask })
        })
    }
}

/// A value on a job's page.
trait Shown {
    fn shown(&self) -> String;

    fn caption(&self) -> String;
}

impl Shown for Content {
    fn shown(&self) -> String {
        let text =
            if self.text.len() > MOST_SHOWN { self.text.as_str().into() } else { self.pretty() };
        words::clip(&text, MOST_SHOWN).into()
    }

    fn caption(&self) -> String {
        let size = words::counted(self.size as u64, "byte");
        match self.form {
            _ if self.text.len() > MOST_SHOWN => format!("{size}; `valir show` prints all of it"),
            Form::Base64 => format!("{size}, in Base64"),
            _ => size,
        }
    }
}
