//! A plain job does without serde's derive, and must not differ from a job that has it.

use own_serde::{Deserialize, de::value};
use valir::{JobError, Valir, job};

use crate::json;

mod plain {
    #[valir::job(name = "plain", derive(Debug))]
    async fn send(id: u64, r#type: String, note: Option<String>) -> Result<(), valir::JobError> {
        super::report(id, &r#type, note.as_deref())
    }

    pub fn read(text: &str) -> String {
        super::both_ways::<Send>(text)
    }
}

mod derived {
    // Any `#[serde]` option brings the derive back.
    #[valir::job(name = "derived", derive(Debug))]
    #[serde(rename = "Send")]
    async fn send(id: u64, r#type: String, note: Option<String>) -> Result<(), valir::JobError> {
        super::report(id, &r#type, note.as_deref())
    }

    pub fn read(text: &str) -> String {
        super::both_ways::<Send>(text)
    }
}

/// As an error, which a test can read as it does one about the payload.
fn report(id: u64, kind: &str, note: Option<&str>) -> Result<(), JobError> {
    Err(JobError::permanent(format!("ran with {id} {kind} {note:?}")))
}

fn both_ways<J: valir::Job + std::fmt::Debug>(text: &str) -> String {
    format!("{:?}", serde_json::from_str::<J>(text).map(|job| format!("{job:?} {}", json(&job))))
}

const PAYLOADS: [(&str, &str); 14] = [
    (r#"{"id":1,"type":"a","note":"b"}"#, r#"ran with 1 a Some("b")"#),
    (r#"{"note":null,"type":"a","id":1}"#, "ran with 1 a None"),
    (r#"{"\u0069d":1,"type":"a"}"#, "ran with 1 a None"),
    (r#"{"old":[{}],"id":1,"old":2,"type":"a"}"#, "ran with 1 a None"),
    (r#"[1,"a","b"]"#, r#"ran with 1 a Some("b")"#),
    (r#"[1,"a"]"#, "invalid length 2, expected struct Send with 3 elements"),
    (r#"[1,"a","b",2]"#, "malformed"),
    (r#"{"id":1}"#, "missing field `type`"),
    (r#"{"id":1,"type":"a","id":2}"#, "duplicate field `id`"),
    (r#"{"id":"secret","type":"a"}"#, "field `id`: invalid type, expected u64"),
    (r#"{"id":1,"type":"a","note":7}"#, "field `note`: invalid type, expected a string"),
    (r#"{"id":1,"type":"a"} 2"#, "malformed"),
    (r#"{"id":1,"type":"a""#, "malformed"),
    ("null", "invalid type, expected struct Send"),
];

#[test]
fn serde_reads_and_writes_it_as_it_does_a_derived_one() {
    for (payload, _) in PAYLOADS {
        assert_eq!(plain::read(payload), derived::read(payload));
    }
}

#[tokio::test]
async fn a_worker_reads_it_as_it_does_a_derived_one_and_gives_the_same_errors() {
    let valir = Valir::in_memory();
    let (worker, _) = crate::start(&valir).await;
    let outcome = async |name: &str, payload: &str| {
        let job = valir.queue("default").enqueue_raw(name, payload).max_attempts(1).track();
        job.await.unwrap().result().await.unwrap_err().to_string().replace(name, "NAME")
    };
    for (payload, expected) in PAYLOADS {
        let plain = outcome("plain", payload).await;
        assert!(plain.contains(expected), "{payload}: {plain}");
        assert_eq!(plain, outcome("derived", payload).await);
    }
    worker.stop().await.unwrap();
}

#[job]
struct Pair {
    first: u8,
    second: u8,
}

#[test]
fn a_format_may_name_the_fields_by_number_or_in_bytes() {
    let numbered = [(1_u64, 20_u8), (64, 0), (0, 10)].into_iter();
    let pair = Pair::deserialize(value::MapDeserializer::<_, value::Error>::new(numbered)).unwrap();
    assert_eq!((pair.first, pair.second), (10, 20));

    let named = [(&b"second"[..], 2_u8), (b"\xff", 0), (b"first", 1)].into_iter();
    let pair = Pair::deserialize(value::MapDeserializer::<_, value::Error>::new(named)).unwrap();
    assert_eq!((pair.first, pair.second), (1, 2));
}
