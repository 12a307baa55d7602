#![allow(unused_variables)]

use std::{borrow::Cow, fmt::Display};

use valir::{JobResult, Valir, job};

struct Db;
struct Report;

#[job]
fn not_async(id: u64) {} // mistake

#[job(blocking)]
async fn both() {} // mistake

impl Db {
    #[job]
    async fn method(&self) {} // mistake
}

#[job]
async unsafe fn not_safe() {} // mistake

#[job]
async fn generic<T: Display>(value: T) {} // mistake

#[job]
async fn lifetime<'a>(db: &'a Db) {} // mistake

#[job]
async fn opaque(value: impl Display) {} // mistake

#[job]
async fn pattern((x, y): (u32, u32)) {} // mistake

#[job]
async fn wildcard(_: u32) {} // mistake

#[job]
async fn greet(#[serde(default)] name: &str, db: &Db) {} // mistake

#[job]
async fn optional_text(name: Option<&str>) {} // mistake

#[job]
async fn slice(ids: &[u64]) {} // mistake

#[job]
async fn nested_borrow(names: Vec<&str>) {} // mistake

#[job]
async fn nested_static(names: Vec<&'static str>) {} // mistake

#[job]
async fn nested_lifetime(name: Cow<'_, str>) {} // mistake

#[job]
async fn exclusive(db: &mut Db) {} // mistake

#[job]
async fn forever(db: &'static Db) {} // mistake

#[job]
async fn serde_on_state(#[serde(default)] db: &Db) {} // mistake

#[job]
async fn opaque_result() -> JobResult<impl Display> { Ok(1) } // mistake

#[job]
async fn borrowed_result(db: &Db) -> JobResult<&str> { Ok("") } // mistake

#[job]
async fn never() -> ! { panic!() } // mistake

#[job]
async fn report(report: Report) {} // mistake

#[job]
async fn result() -> Result<(), String> { Ok(()) } // mistake

#[job]
async fn self_() {} // mistake

#[job] // mistake
enum Choice {
    One,
}

#[job] // mistake
const LIMIT: u32 = 1;

async fn uses_of_a_broken_job_add_no_error(valir: &Valir) -> Result<(), valir::Error> {
    not_async(LIMIT.into());
    Db.method().await;
    valir.enqueue(NotAsync { id: 1 }).await?;
    valir.enqueue(Generic { value: 1 }).await?;
    valir.enqueue(Greet { name: "Ada" }).await?;
    valir.enqueue(Greet { name: String::from("Ada") }).await?;
    valir.enqueue(Exclusive).await?;
    valir.enqueue(Choice::One).await?;
    Ok(())
}

fn main() {}
