#![allow(unused_variables)]

use valir::{Valir, debounce, event_handler, job, throttle};

struct Db;

#[debounce] // mistake
async fn no_interval() {}

#[throttle(key = id)] // mistake
async fn key_alone(id: u64) {}

#[debounce(500)] // mistake
async fn bare_number() {}

#[debounce("500")] // mistake
async fn no_unit() {}

#[throttle("0s")] // mistake
async fn zero() {}

#[debounce("1s" leading)] // mistake
async fn no_comma() {}

#[debounce("1s", leading = true)] // mistake
async fn flag_with_value() {}

#[debounce("1s", leadin)] // mistake
async fn misspelled() {}

#[debounce("1s", queue = "mail")] // mistake
async fn option_of_a_job() {}

#[debounce("1m", max_wait = "10s")] // mistake
async fn short_wait() {}

#[throttle("1s", max_wait = "10s")] // mistake
async fn throttled_wait() {}

#[debounce("1s")] // mistake
async fn no_key(user_id: u64) {}

#[job]
#[throttle("1s")] // mistake
struct NoKeyForATuple(u64);

#[debounce("1s", key = _db)] // mistake
async fn provided_key(_db: &Db) {}

#[debounce("1s", key = ids.len(), collect = ids)] // mistake
async fn collected_key(ids: Vec<u64>) {}

#[debounce("1s", key = index, collect = id)] // mistake
async fn collects_nothing(index: String, ids: Vec<u64>) {}

#[debounce("1s", collect = db)] // mistake
async fn collects_state(db: &Db) {}

#[debounce("1s", key = (), collect = _id)]
async fn collects_a_number(_id: u64) {} // mistake

#[debounce("1s", key = (), collect = text)]
struct CollectsText {
    text: String, // mistake
}

#[debounce("1s")]
#[throttle("1s")] // mistake
async fn both() {}

#[debounce("1s")]
#[job]
#[valir::debounce("2s")] // mistake
async fn twice() {}

#[job(unique)] // mistake
#[debounce("1s")]
async fn unique() {}

#[throttle("1s")]
#[job(serial)] // mistake
async fn serial() {}

#[job(handles = CollectsText)] // mistake
#[debounce("1s")]
async fn step() {}

#[job]
#[debounce("1s")]
#[event_handler] // mistake
async fn two_owners() {}

#[debounce("1s")] // mistake
enum NoJob {}

impl Db {
    #[job]
    #[debounce("1s")]
    async fn method(&self) {} // mistake
}

async fn uses_of_a_broken_job_add_no_error(valir: &Valir) -> Result<(), valir::Error> {
    valir.enqueue(NoKey { user_id: 1 }).await?;
    valir.enqueue(CollectsANumber { id: 1 }).await?;
    valir.enqueue(Both).await?;
    Ok(())
}

fn main() {}
