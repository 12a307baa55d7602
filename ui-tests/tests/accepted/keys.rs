//! Key expressions, judged by which jobs `unique` merges.

use own_serde::{Deserialize, Serialize};
use valir::{Job, Valir, job};

#[derive(Serialize, Deserialize)]
#[serde(crate = "own_serde")]
struct Doc {
    id: String,
    revision: u8,
}

#[job(unique)]
struct WholePayload(u8, u8);

#[job(unique(key = self.0))]
struct FirstPosition(u8, u8);

#[job(unique(key = (folder, doc.id)))]
async fn by_parts(_folder: String, _doc: Doc) {}

#[job(unique(key = _email.to_lowercase()))]
async fn by_method(_email: String) {}

#[job(unique(key = (id % 10, id > 100, u128::from(id) == 0)))]
struct ByValue {
    id: u64,
}

#[job(unique(key = format!("{region}/{}", tags.len())))]
struct ByMacro {
    region: String,
    tags: Vec<u8>,
}

#[job(unique(key = (decade(shard), ids.iter().map(|ids| ids % 2).sum::<u8>())))]
struct ByShadowedNames {
    shard: u8,
    ids: Vec<u8>,
}

const fn decade(id: u8) -> u8 {
    id / 10
}

#[job(serial(name = "one line"))]
async fn first_in_line(log: &crate::Log) {
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    log.note("first");
}

#[job(serial(name = "one line", key = ()))]
async fn second_in_line(log: &crate::Log) {
    log.note("second");
}

async fn assert_key<J: Job>(job: J, same_key: J, other_key: J) {
    let valir = Valir::in_memory();
    let mut duplicates = Vec::new();
    for job in [job, same_key, other_key] {
        duplicates.push(valir.enqueue(job).await.unwrap().is_duplicate);
    }
    assert_eq!(duplicates, [false, true, false]);
}

#[tokio::test]
async fn the_default_key_is_the_whole_payload() {
    assert_key(WholePayload(1, 1), WholePayload(1, 1), WholePayload(1, 2)).await;
}

#[tokio::test]
async fn a_key_reads_fields_without_consuming_them() {
    let job =
        |id: &str, revision| ByParts { folder: "a".into(), doc: Doc { id: id.into(), revision } };
    assert_key(job("x", 1), job("x", 2), job("y", 1)).await;
    assert_key(FirstPosition(1, 1), FirstPosition(1, 2), FirstPosition(2, 1)).await;
}

#[tokio::test]
async fn a_key_is_any_expression() {
    let job = |email: &str| ByMethod { email: email.into() };
    assert_key(job("Ada"), job("ADA"), job("Bob")).await;
    assert_key(ByValue { id: 1 }, ByValue { id: 11 }, ByValue { id: 101 }).await;
    let job = |region: &str, tag| ByMacro { region: region.into(), tags: vec![tag] };
    assert_key(job("eu", 1), job("eu", 2), job("us", 1)).await;
}

#[tokio::test]
async fn a_key_may_use_a_fields_name_for_something_else() {
    let job = |shard, id| ByShadowedNames { shard, ids: vec![id] };
    assert_key(job(1, 1), job(2, 3), job(1, 2)).await;
}

#[tokio::test(start_paused = true)]
async fn jobs_that_name_one_line_share_it() {
    let valir = Valir::in_memory();
    valir.enqueue(FirstInLine).await.unwrap();
    valir.enqueue(SecondInLine).await.unwrap();
    assert_eq!(crate::drain(&valir).await, ["first", "second"]);
}
