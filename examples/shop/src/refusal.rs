//! A request that fails.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

pub struct Refusal(pub StatusCode, pub &'static str);

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        tracing::error!(error = %error.into(), "a request failed");
        Self(StatusCode::INTERNAL_SERVER_ERROR, "something went wrong; try again")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
