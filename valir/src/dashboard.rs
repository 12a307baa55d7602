//! The dashboard: pages rendered on the server, as views of [`Inspector`].

mod access;
mod actions;
mod chart;
mod deed;
mod jobs;
mod link;
mod overview;
mod tables;
mod visit;

use std::{fmt, sync::Arc};

use askama::filters;
use axum::{
    Router,
    extract::OriginalUri,
    http::{header, request::Parts},
    middleware,
    response::Redirect,
    routing::{MethodRouter, get, post},
};

pub use self::access::{Access, AccessChosen, Guard, NoAccessChosen};
use crate::{client::Valir, inspect::Inspector, words};

/// Pages that show what is stuck and why, and rerun it. It needs the feature `dashboard`.
///
/// It becomes a router only once you have said who may use it.
///
/// ```
/// # let valir = valir::Valir::in_memory();
/// # let password = "correct horse";
/// let dashboard = valir.dashboard().basic_auth("admin", password);
/// let app: axum::Router = axum::Router::new().nest_service("/jobs", dashboard.router());
/// ```
///
/// ```compile_fail,E0277
/// # let valir = valir::Valir::in_memory();
/// let dashboard = valir.dashboard();
/// let app: axum::Router = axum::Router::new().nest_service("/jobs", dashboard.router());
/// ```
#[must_use]
pub struct Dashboard<A = NoAccessChosen> {
    site: Site,
    access: A,
}

/// What every page works with.
struct Site {
    valir: Valir,
    inspector: Inspector,
    is_read_only: bool,
}

impl Valir {
    /// A dashboard of this namespace. It needs none of the application's handlers.
    pub fn dashboard(&self) -> Dashboard {
        let site = Site { valir: self.clone(), inspector: self.inspect(), is_read_only: false };
        Dashboard { site, access: NoAccessChosen }
    }
}

impl Dashboard {
    /// Asks for this user name and password. Serve it over HTTPS, since they travel as they are.
    ///
    /// An empty password, as from a variable that was not set, lets nobody in.
    pub fn basic_auth(self, user: impl AsRef<str>, password: impl AsRef<str>) -> Dashboard<Guard> {
        Dashboard { site: self.site, access: Guard::password(user.as_ref(), password.as_ref()) }
    }

    /// Asks `decide` about each request. It returns a `bool`, or an [`Access`].
    ///
    /// ```
    /// # let valir = valir::Valir::in_memory();
    /// #[derive(Clone)]
    /// struct Admin; // put there by your own middleware
    ///
    /// let dashboard = valir.dashboard().authorize(|request| request.extensions.get::<Admin>().is_some());
    /// ```
    pub fn authorize<T: Into<Access>>(
        self,
        decide: impl Fn(&Parts) -> T + Send + Sync + 'static,
    ) -> Dashboard<Guard> {
        Dashboard { site: self.site, access: Guard::custom(move |request| decide(request).into()) }
    }

    /// Lets in whoever can reach it: for when something in front of it decides.
    pub fn unprotected(self) -> Dashboard<Guard> {
        self.authorize(|_| true)
    }
}

impl<A> Dashboard<A> {
    /// Offers no action, and refuses all.
    pub fn read_only(mut self) -> Self {
        self.site.is_read_only = true;
        self
    }

    /// Hides each field for which `hides(job_name, field_name)` is true.
    /// See [`Inspector::redact`].
    pub fn redact(mut self, hides: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Self {
        self.site.inspector = self.site.inspector.redact(hides);
        self
    }

    /// The pages, to nest under any path. [`nest_service`](Router::nest_service) serves the first
    /// at both `/jobs` and `/jobs/`, whereas [`nest`](Router::nest) never passes on the second.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S>
    where
        A: AccessChosen,
    {
        // All at one level, so that relative links hold under any prefix and behind any proxy.
        Router::new()
            .route("/", get(home))
            .route("/overview", get(overview::page))
            .route("/queues", get(tables::queues))
            .route("/jobs", get(jobs::list))
            .route("/job", get(jobs::one))
            .route("/dead", get(tables::dead))
            .route("/workers", get(tables::workers))
            .route("/schedules", get(tables::schedules))
            .route("/subscriptions", get(tables::subscriptions))
            .route("/groups", get(tables::groups))
            .route("/confirm", get(actions::confirm))
            .route("/act", post(actions::act))
            .route("/style.css", asset("text/css", include_str!("dashboard/assets/style.css")))
            .route("/live.js", asset("text/javascript", include_str!("dashboard/assets/live.js")))
            .route("/icon.svg", asset("image/svg+xml", include_str!("dashboard/assets/icon.svg")))
            .route_layer(middleware::from_fn_with_state(self.access.guard(), access::guard))
            .with_state(Arc::new(self.site))
    }
}

impl<A> fmt::Debug for Dashboard<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard").field("valir", &self.site.valir).finish_non_exhaustive()
    }
}

async fn home(OriginalUri(uri): OriginalUri) -> Redirect {
    let folder = uri.path().rsplit('/').next().filter(|last| !last.is_empty());
    Redirect::temporary(&format!(
        "./{}overview",
        folder.map(|it| format!("{it}/")).unwrap_or_default()
    ))
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<Arc<Site>> {
    get(move || async move { ([(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text) })
}

/// What `askama.toml` has every template use.
#[derive(Clone, Copy)]
pub(crate) struct Escaper;

impl filters::Escaper for Escaper {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        filters::Html.write_escaped_str(out, &words::tame(text, &['\n', '\t']))
    }
}
