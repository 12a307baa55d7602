use std::{cell::Cell, rc::Rc};

use valir::{JobResult, job};

struct Photo;
struct NotAnError;
struct Db;
struct Counter(Cell<u32>);

#[job]
async fn parameter(_id: u64, _photo: Photo) {} // mistake

#[job(unique(key = photos))]
async fn nested_parameter(_photos: Vec<Photo>) -> JobResult<u32> { Ok(1) } // mistake

#[job]
async fn output() -> JobResult<Photo> { Ok(Photo) } // mistake

#[job]
async fn bare_value() -> u32 { 1 } // mistake

#[job]
async fn error() -> Result<(), NotAnError> { Ok(()) } // mistake

#[job]
async fn optional_state(_db: Option<&Db>) {} // mistake

#[job(requires(Db))] // mistake
async fn required_state() {}

#[job]
async fn not_send() { // mistake
    let shared = Rc::new(1);
    tokio::task::yield_now().await;
    drop(shared);
}

#[job]
async fn not_sync(_counter: &Counter) {} // mistake

#[job(blocking)]
fn skipped_but_not_send(#[serde(skip)] _cache: Rc<u8>) {} // mistake

fn main() {}
