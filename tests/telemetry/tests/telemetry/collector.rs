//! Receives OTLP over HTTP: from this process, and from the services that tests start.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Mutex},
    thread,
};

use axum::{Json, Router, extract::DefaultBodyLimit, routing::post};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use valir_telemetry_tests::export_spans;
use valir_tests::{eventually, http};

static SPANS: Mutex<Vec<Span>> = Mutex::new(Vec::new());

/// Its first use starts the collector, and this process's exporter.
pub static ENDPOINT: LazyLock<String> = LazyLock::new(|| {
    let start = || {
        let runtime = Box::leak(Box::new(Runtime::new().unwrap()));
        let app = Router::new().route("/v1/traces", post(receive));
        let address = runtime.block_on(http::host(app.layer(DefaultBodyLimit::disable())));
        let endpoint = format!("http://{address}/v1/traces");
        export_spans("web", &endpoint);
        endpoint
    };
    thread::spawn(start).join().unwrap()
});

#[derive(Debug, Clone)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub kind: &'static str,
    pub attributes: BTreeMap<String, String>,
    /// The ids of spans.
    pub links: Vec<String>,
    /// All of it, as it was sent.
    pub raw: Value,
}

async fn receive(Json(export): Json<Value>) -> Json<Value> {
    for resource in each(&export["resourceSpans"]) {
        let service = &attributes(&resource["resource"])["service.name"];
        let spans = each(&resource["scopeSpans"]).flat_map(|scope| each(&scope["spans"]));
        SPANS.lock().unwrap().extend(spans.map(|span| Span {
            service: service.clone(),
            name: text(&span["name"]),
            trace: text(&span["traceId"]),
            id: text(&span["spanId"]),
            parent: text(&span["parentSpanId"]),
            kind: match span["kind"].as_u64() {
                Some(3) => "client",
                Some(4) => "producer",
                Some(5) => "consumer",
                _ => "other",
            },
            attributes: attributes(span),
            links: each(&span["links"]).map(|link| text(&link["spanId"])).collect(),
            raw: span.clone(),
        }));
    }
    Json(json!({}))
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub fn attributes(owner: &Value) -> BTreeMap<String, String> {
    let value = |pair: &Value| pair["value"].as_object().unwrap().values().map(text).collect();
    each(&owner["attributes"]).map(|pair| (text(&pair["key"]), value(pair))).collect()
}

/// Waits for a span that is `wanted`.
pub async fn find(what: &str, wanted: impl Fn(&Span) -> bool) -> Span {
    let found = || SPANS.lock().unwrap().iter().find(|span| wanted(span)).cloned();
    eventually(&format!("the span of {what} arrives"), async || found().is_some()).await;
    found().unwrap()
}

impl Span {
    /// Waits for its child with this name.
    pub async fn child(&self, name: &str) -> Self {
        find(name, |it| it.trace == self.trace && it.parent == self.id && it.name == name).await
    }

    /// An attribute, or nothing.
    pub fn says(&self, key: &str) -> &str {
        self.attributes.get(key).map_or("", String::as_str)
    }

    /// The message of its status, if that is an error.
    pub fn error(&self) -> Option<&str> {
        self.raw["status"]["message"].as_str().filter(|_| self.raw["status"]["code"] == 2)
    }
}
