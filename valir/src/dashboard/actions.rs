//! Confirming an action, and carrying it out.
//!
//! Long work answers with a page that grows as it goes, so progress needs no script and no state
//! on the server, and closing the page stops the work.

use std::{convert::Infallible, time::Duration};

use askama::Template;
use axum::{
    body::Body,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{
    deed::{Deed, Verb},
    link::{FILTER, Link},
    visit::{Visit, html, render},
};
use crate::{inspect::Bulk, model::Error, words::Words};

/// Work that is done by then needs no page of its own.
const AT_ONCE: Duration = Duration::from_millis(40);
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);
/// Where `progress.html` takes its reports.
const REPORTS: &str = "<!-- reports -->";

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirm<'a> {
    visit: &'a Visit,
    deed: Deed,
    question: String,
    /// The filter's parameters and their values.
    conditions: Vec<(&'static str, &'a str)>,
}

pub(super) async fn confirm(visit: Visit) -> Response {
    let page = async {
        let deed = Deed::read(&visit.here)?;
        let question = deed.question(&deed.bulks(&visit.site).await?);
        let conditions = FILTER.into_iter().filter_map(|name| Some((name, visit.here.get(name)?)));
        html(&Confirm { visit: &visit, deed, question, conditions: conditions.collect() })
    };
    unless_read_only(&visit, page).await
}

pub(super) async fn act(visit: Visit) -> Response {
    let page = async {
        let deed = Deed::read(&visit.here)?;
        tracing::info!(action = deed.verb.wording().name, "a user of the dashboard makes a change");
        let (bulks, changed) =
            (deed.bulks(&visit.site).await?, deed.do_the_rest(&visit.site).await?);
        let mut work = Work { verb: deed.verb, back: deed.after(), bulks, done: 0, changed };
        let report = work.go_on(AT_ONCE).await;
        if let (Some(next), None) = (&report.next, &report.error) {
            return Ok(Redirect::to(&next.to_string()).into_response());
        }
        let page = render(&Progress { visit: &visit, verb: deed.verb })?;
        let (start, end) = page.split_once(REPORTS).unwrap_or((&page, ""));
        let reports = stream::unfold(report.next.is_none().then_some(work), async |work| {
            let mut work = work?;
            let report = work.go_on(BETWEEN_REPORTS).await;
            Some((render(&report).unwrap_or_default(), report.next.is_none().then_some(work)))
        });
        let (start, end) = ([start.to_owned(), render(&report)?], [end.to_owned()]);
        let parts = stream::iter(start).chain(reports).chain(stream::iter(end));
        Ok(Html(Body::from_stream(parts.map(Ok::<_, Infallible>))).into_response())
    };
    unless_read_only(&visit, page).await
}

async fn unless_read_only(
    visit: &Visit,
    page: impl Future<Output = Result<Response, Error>>,
) -> Response {
    if visit.can_change {
        return visit.answer(page).await;
    }
    visit.problem(
        StatusCode::FORBIDDEN,
        "Read-only",
        "You can look at jobs here, but not change them.",
    )
}

#[derive(Template)]
#[template(path = "progress.html")]
struct Progress<'a> {
    visit: &'a Visit,
    verb: Verb,
}

#[derive(Template)]
#[template(path = "progress_report.html")]
struct Report {
    examined: u64,
    total: u64,
    changed: u64,
    error: Option<Error>,
    /// Where to go, once the work has ended.
    next: Option<Link>,
}

struct Work {
    verb: Verb,
    back: Link,
    bulks: Vec<Bulk>,
    /// How many of those are finished.
    done: usize,
    /// Things other than jobs.
    changed: u64,
}

impl Work {
    async fn go_on(&mut self, time: Duration) -> Report {
        let (start, mut error) = (Instant::now(), None);
        while let Some(bulk) = self.bulks.get_mut(self.done)
            && error.is_none()
            && start.elapsed() < time
        {
            match bulk.step().await {
                Ok(more) => self.done += usize::from(!more),
                Err(failure) => error = Some(failure),
            }
        }
        let sum = |count: fn(&Bulk) -> u64| self.bulks.iter().map(count).sum::<u64>();
        let (examined, changed) = (sum(Bulk::examined), self.changed + sum(Bulk::changed));
        let has_ended = error.is_some() || self.done == self.bulks.len();
        let next = self.back.with("did", self.verb.wording().name).with("changed", changed);
        let total = sum(Bulk::total).max(examined);
        Report { examined, total, changed, error, next: has_ended.then_some(next) }
    }
}
