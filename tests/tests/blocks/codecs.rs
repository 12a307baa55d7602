//! `MessagePack`, and values as text.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeSeed};
use tokio::sync::mpsc;
use valir::{
    BoxError, Codec, JobResult, Json, MessagePack, Valir, context, event, event_handler, job,
};
use valir_tests::{Server, Store, on_both_backends};

use crate::scene::{LONG, assert_refused, connect, keys, open};

on_both_backends!(
    payloads_contexts_and_results_travel_as_message_pack,
    events_travel_as_message_pack,
);

#[context(shared)]
struct Caller(String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Route {
    Direct { address: IpAddr, weights: BTreeMap<String, f64> },
    Nowhere,
}

fn route() -> Route {
    Route::Direct { address: [10, 0, 0, 1].into(), weights: [("é".into(), 0.1)].into() }
}

#[job(queue = "codecs")]
async fn echo(n: u32, route: Route, caller: &Caller) -> JobResult<(u32, Route, String)> {
    Ok((n, route, caller.0.clone()))
}

async fn send(valir: &Valir, n: u32) -> valir::JobHandle<(u32, Route, String)> {
    valir.enqueue(Echo { n, route: route() }).context(Caller("ada".into())).track().await.unwrap()
}

async fn payloads_contexts_and_results_travel_as_message_pack(store: &Store) {
    let valir = store.connect_with(Valir::builder().codec(MessagePack)).await;
    let handle = send(&valir, 7).await;
    let stored = valir.job(handle.id()).details().await.unwrap().unwrap().envelope.payload;
    assert_eq!(stored, MessagePack.encode(&Echo { n: 7, route: route() }).unwrap());
    let _worker = valir.worker().queues(["codecs"]).start().await.unwrap();
    assert_eq!(handle.result().await.unwrap(), (7, route(), "ada".into()));
}

#[event]
struct Rerouted {
    route: Route,
}

#[event_handler(subscription = "routes")]
async fn pass_on(event: Rerouted, heard: &mpsc::UnboundedSender<Route>) {
    heard.send(event.route).unwrap();
}

async fn events_travel_as_message_pack(store: &Store) {
    let valir = store.connect_with(Valir::builder().codec(MessagePack)).await;
    valir.publish(Rerouted { route: route() }).await.unwrap();
    let claim =
        valir.subscription("Rerouted", "routes").claim("test", LONG).await.unwrap().unwrap();
    assert_eq!(claim.envelope().payload, MessagePack.encode(&Rerouted { route: route() }).unwrap());
    claim.release(Duration::ZERO).await.unwrap();

    let (sender, mut heard) = mpsc::unbounded_channel::<Route>();
    valir.worker().queues(["routes"]).state(sender).start().await.unwrap();
    assert_eq!(heard.recv().await, Some(route()));
}

struct Named(&'static str);

impl Codec for Named {
    fn name(&self) -> &'static str {
        self.0
    }

    fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError> {
        MessagePack.encode(value)
    }

    fn decode<S, T>(&self, bytes: &[u8], seed: S) -> Result<T, BoxError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        MessagePack.decode(bytes, seed)
    }
}

#[test]
fn a_codec_cannot_pass_for_a_built_in_one() {
    let open = |builder: valir::Builder| builder.connect_lazy("memory://");
    for (name, complaint) in [("json", "built-in"), ("msgpack", "built-in"), ("", "empty")] {
        assert_refused(open(Valir::builder().codec(Named(name))), complaint);
        assert_refused(open(Valir::builder().also_read(Named(name)).codec(Json)), complaint);
    }
    open(Valir::builder().also_read(Named("mine")).also_read(MessagePack).codec(Json)).unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_fleet_switches_to_message_pack_with_jobs_waiting_and_loses_none() {
    let server = Server::start();
    let old = connect(server.url()).await;
    let new = Valir::builder().codec(MessagePack).connect(server.url()).await.unwrap();
    // Each kind of worker in turn meets a backlog from both kinds of producer.
    for fleet in [&old, &new] {
        let mut handles = Vec::new();
        for (n, producer) in (0..200).zip([&old, &new].into_iter().cycle()) {
            handles.push(send(producer, n).await);
        }
        let worker = fleet.worker().queues(["codecs"]).start().await.unwrap();
        for (n, handle) in (0..).zip(handles) {
            assert_eq!(
                valir_tests::soon(handle.result()).await.unwrap(),
                (n, route(), "ada".into())
            );
        }
        worker.stop().await.unwrap();
    }
}

#[tokio::test]
async fn cache_values_go_through_the_codec_and_name_it() {
    let server = Server::start();
    let new = Valir::builder().codec(MessagePack).connect(server.url()).await.unwrap();
    open(&new).await.set("a", route()).await.unwrap();
    let stored: Vec<u8> = server.query(redis::cmd("GET").arg(keys(&server, "*:entry:a")));
    assert!(stored.ends_with(&MessagePack.encode(&route()).unwrap()));
    let old = open(&connect(server.url()).await).await;
    assert!(old.compare_and_set("a", &route(), Route::Nowhere).await.unwrap());
}

#[test]
fn a_type_can_gain_lose_and_reorder_fields() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Later {
        added: Option<bool>,
        route: Route,
    }
    let text = MessagePack.to_text(&Echo { n: 7, route: route() }).unwrap();
    assert_eq!(
        MessagePack.from_text::<Later>(&text).unwrap(),
        Later { added: None, route: route() }
    );
}

#[test]
fn text_is_utf_8_for_json_and_base64_for_message_pack() {
    assert_eq!(Json.to_text("é").unwrap(), "\"é\"");
    assert_eq!(MessagePack.to_text(&[1, 2]).unwrap(), "kgEC");
    assert_eq!(Json.from_text::<Route>(&Json.to_text(&route()).unwrap()).unwrap(), route());
    assert_eq!(MessagePack.from_text::<[u8; 2]>("kgEC\n").unwrap(), [1, 2]);
}

#[test]
fn bad_text_gets_an_error_that_does_not_quote_it() {
    assert_refused(MessagePack.from_text::<u8>("[1]"), "Base64");
    assert_refused(MessagePack.from_text::<u8>("AQE="), "malformed");
    assert_refused(Json.to_text(&f64::NAN), "NaN");
    let text = MessagePack.to_text(&BTreeMap::from([("n", "secret")])).unwrap();
    let error = MessagePack.from_text::<Echo>(&text).err().unwrap().to_string();
    assert!(error.contains("`n`") && !error.contains("secret"), "{error}");
}

#[test]
fn whatever_nesting_is_written_can_be_read_and_no_deeper() {
    let nested =
        |levels| (0..levels).fold(serde_json::json!(1), |inner, _| serde_json::json!([inner]));
    let text = MessagePack.to_text(&nested(127)).unwrap();
    assert_eq!(MessagePack.from_text::<serde_json::Value>(&text).unwrap(), nested(127));
    assert_refused(MessagePack.to_text(&nested(128)), "nested");
    assert_refused(MessagePack.from_text::<serde_json::Value>(&"kZGR".repeat(10_000)), "malformed");
}
