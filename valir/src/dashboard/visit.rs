//! One request for a page: what it asks, what it may do, and how it can fail.

use std::{convert::Infallible, sync::Arc, time::SystemTime};

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    response::{Html, IntoResponse, Response},
};

use super::{
    Access, Site,
    deed::Verb,
    link::{Link, to},
};
use crate::{
    model::Error,
    words::{self, Words},
};

/// The navigation: each page's name in links, and for people.
const SECTIONS: [(&str, &str); 8] = [
    ("overview", "Overview"),
    ("queues", "Queues"),
    ("jobs", "Jobs"),
    ("dead", "Dead letters"),
    ("workers", "Workers"),
    ("schedules", "Schedules"),
    ("subscriptions", "Subscriptions"),
    ("groups", "Groups"),
];

pub(super) struct Visit {
    pub site: Arc<Site>,
    /// This page, without the word on what was just done.
    pub here: Link,
    pub can_change: bool,
    pub notice: Option<String>,
}

impl FromRequestParts<Arc<Site>> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Infallible> {
        let asked = request.uri.path_and_query().map_or("", |asked| asked.as_str());
        let here = Link::parse(asked.trim_start_matches('/'));
        let did = here.parsed::<Verb>("did").ok().flatten();
        Ok(Self {
            site: site.clone(),
            can_change: !site.is_read_only && request.extensions.get() == Some(&Access::Full),
            notice: did.map(|verb| verb.outcome(here.count("changed"))),
            here: here.without("did").without("changed"),
        })
    }
}

impl Visit {
    pub fn namespace(&self) -> &str {
        &self.site.valir.config().store.namespace
    }

    /// Each with whether this page is in it.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &str, bool)> {
        let own = if self.here.page == "job" { "jobs" } else { &self.here.page };
        SECTIONS.into_iter().map(move |(page, title)| (page, title, page == own))
    }

    /// The confirmation of an action, after which one comes back here.
    pub fn ask(&self, action: &str) -> Link {
        self.form().with("action", action)
    }

    /// The same, where a form's buttons name the action.
    pub fn form(&self) -> Link {
        to("confirm").with("back", &self.here)
    }

    /// `page` renders this visit's page, or fails, and then the error is the page.
    pub async fn answer(&self, page: impl Future<Output = Result<Response, Error>>) -> Response {
        page.await.unwrap_or_else(|error| {
            let (status, title) = match error {
                Error::Invalid(_) | Error::TooLarge { .. } => {
                    (StatusCode::BAD_REQUEST, "That cannot be done")
                }
                _ => (StatusCode::SERVICE_UNAVAILABLE, "The store does not answer"),
            };
            self.problem(status, title, &error.to_string())
        })
    }

    pub fn problem(&self, status: StatusCode, title: &str, detail: &str) -> Response {
        match html(&Problem { visit: self, title, detail }) {
            Ok(page) => (status, page).into_response(),
            Err(_) => status.into_response(),
        }
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    visit: &'a Visit,
    title: &'a str,
    detail: &'a str,
}

pub(super) fn render(template: &impl Template) -> Result<String, Error> {
    template.render().map_err(|error| Error::Invalid(format!("cannot show this page: {error}")))
}

pub(super) fn html(template: &impl Template) -> Result<Response, Error> {
    Ok(Html(render(template)?).into_response())
}

/// A time as its distance from now, with the instant itself for whoever points at it.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ utc }}" title="{{ utc }}">{{ words }}</time>"#
)]
pub(super) struct Moment {
    utc: String,
    words: String,
}

pub(super) trait When {
    fn when(&self) -> askama::filters::Safe<Moment>;
}

impl When for SystemTime {
    fn when(&self) -> askama::filters::Safe<Moment> {
        askama::filters::Safe(Moment { utc: words::utc(*self), words: self.words() })
    }
}
