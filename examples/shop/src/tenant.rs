//! Whose shop a request or a job is about.

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use valir::context;

use crate::refusal::Refusal;

/// It follows a request into its jobs, and those into their events. `isolate` gives each tenant
/// debounce windows of its own.
#[context(isolate)]
pub struct Tenant(pub String);

impl Tenant {
    /// A real service would take it from the caller's credentials.
    pub(crate) fn of(request: &Parts) -> Result<Self, Refusal> {
        let name = request.headers.get("x-tenant").and_then(|name| name.to_str().ok());
        let name = name.filter(|name| (1..=64).contains(&name.len()));
        name.map(|name| Self(name.into()))
            .ok_or(Refusal(StatusCode::BAD_REQUEST, "send an X-Tenant header of 1 to 64 bytes"))
    }
}

impl<S: Sync> FromRequestParts<S> for Tenant {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Self::of(request)
    }
}
