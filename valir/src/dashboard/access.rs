//! Who may look, who may change, and what a browser may do with the pages.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header, request::Parts, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a browser would not name the origin of the dashboard's own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    // Or nginx would hold back the progress of a bulk action.
    (HeaderName::from_static("x-accel-buffering"), "no"),
];

/// What [`Dashboard::authorize`](super::Dashboard::authorize) grants a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Nothing. It is what `false` means.
    Denied,
    /// Every page, and no action.
    ReadOnly,
    /// Everything. It is what `true` means.
    Full,
}

impl From<bool> for Access {
    fn from(is_allowed: bool) -> Self {
        if is_allowed { Self::Full } else { Self::Denied }
    }
}

/// Marks a [`Dashboard`](super::Dashboard) that has not been told who may use it.
#[derive(Debug)]
pub struct NoAccessChosen;

/// Marks a [`Dashboard`](super::Dashboard) that has been told who may use it.
#[derive(Clone)]
pub struct Guard {
    decide: Arc<dyn Fn(&Parts) -> Access + Send + Sync>,
    asks_for_password: bool,
}

/// What [`Dashboard::router`](super::Dashboard::router) needs.
#[diagnostic::on_unimplemented(
    message = "the dashboard has not been told who may use it",
    label = "it shows payloads, and can delete jobs",
    note = "before `.router()`, call `.basic_auth(user, password)`, `.authorize(|request| …)` or `.unprotected()`"
)]
pub trait AccessChosen {
    #[doc(hidden)]
    fn guard(self) -> Guard;
}

impl AccessChosen for Guard {
    fn guard(self) -> Guard {
        self
    }
}

impl Guard {
    pub(super) fn custom(decide: impl Fn(&Parts) -> Access + Send + Sync + 'static) -> Self {
        Self { decide: Arc::new(decide), asks_for_password: false }
    }

    pub(super) fn password(user: &str, password: &str) -> Self {
        if password.is_empty() {
            tracing::error!("the dashboard's password is empty, so it lets nobody in");
            return Self::custom(|_| Access::Denied);
        }
        // Digests, so that the comparison does not give away the length either.
        let expected = Sha256::digest(format!("{user}:{password}"));
        let matches = move |given| bool::from(Sha256::digest(given).ct_eq(&expected));
        let guard = Self::custom(move |request| credentials(request).is_some_and(matches).into());
        Self { asks_for_password: true, ..guard }
    }
}

fn credentials(request: &Parts) -> Option<Vec<u8>> {
    let (scheme, encoded) = text(request, header::AUTHORIZATION.as_str())?.split_once(' ')?;
    BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))
}

pub(super) async fn guard(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let mut response = match (guard.decide)(&request) {
        Access::Denied if guard.asks_for_password => {
            let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="Valir", charset="UTF-8""#)];
            (StatusCode::UNAUTHORIZED, challenge, "This dashboard needs a password.")
                .into_response()
        }
        Access::Denied => {
            (StatusCode::FORBIDDEN, "You may not use this dashboard.").into_response()
        }
        _ if !request.method.is_safe() && !is_same_origin(&request) => {
            let why = "Changes are taken only from the dashboard's own pages.";
            (StatusCode::FORBIDDEN, why).into_response()
        }
        access => {
            request.extensions.insert(access);
            next.run(Request::from_parts(request, body)).await
        }
    };
    response.headers_mut().extend(HEADERS.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

/// Browsers send `Sec-Fetch-Site` over HTTPS and to loopback, and `Origin` with every POST.
fn is_same_origin(request: &Parts) -> bool {
    if let Some(site) = text(request, "sec-fetch-site") {
        return site == "same-origin";
    }
    let origin = text(request, header::ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    let host =
        text(request, header::HOST.as_str()).or(request.uri.authority().map(Authority::as_str));
    origin.zip(host).is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
}

fn text<'a>(request: &'a Parts, header: &str) -> Option<&'a str> {
    request.headers.get(header)?.to_str().ok()
}
