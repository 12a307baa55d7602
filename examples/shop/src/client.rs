//! Calls the API without a socket, for the tests and for `--traffic`.

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{Request, StatusCode, header::CONTENT_TYPE},
};
use serde_json::{Value, json};
use tower::ServiceExt;

/// One tenant's caller.
#[derive(Clone)]
pub struct Client {
    /// From [`Shop::router`](crate::Shop::router).
    pub app: Router,
    /// What it sends as `X-Tenant`.
    pub tenant: &'static str,
}

/// A response. Its body is `null` unless it is JSON.
pub type Answer = anyhow::Result<(StatusCode, Value)>;

impl Client {
    /// Any request.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        let request = Request::builder().method(method).uri(path).header("x-tenant", self.tenant);
        let request = request.header(CONTENT_TYPE, "application/json");
        let response =
            self.app.clone().oneshot(request.body(Body::from(body.to_string()))?).await?;
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    /// `PUT /products/{sku}`
    pub async fn stock(&self, sku: &str, cents: u32, stock: u32) -> Answer {
        self.call("PUT", &format!("/products/{sku}"), json!({ "cents": cents, "stock": stock }))
            .await
    }

    /// `POST /orders`
    pub async fn order(&self, sku: &str, quantity: u16, card: &str) -> Answer {
        let order =
            json!({ "sku": sku, "quantity": quantity, "card": card, "email": "ada@example.com" });
        self.call("POST", "/orders", order).await
    }

    /// `POST /orders/{id}/cancel`
    pub async fn cancel(&self, id: &Value) -> Answer {
        self.call("POST", &format!("/orders/{id}/cancel"), Value::Null).await
    }
}
