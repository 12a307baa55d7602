use std::rc::Rc;

use valir::{JobResult, scoped};

struct Pool;
struct Db;
struct SearchResult;

#[scoped(name = "db")] // mistake
fn option() -> Db { Db }

#[scoped] // mistake
struct Service;

#[scoped]
fn owned(_pool: Pool) -> Db { Db } // mistake

#[scoped]
fn exclusive(_pool: &mut Pool) -> Db { Db } // mistake

#[scoped]
fn generic<T: Default>() -> T { T::default() } // mistake

#[scoped]
async fn nothing() {} // mistake

#[scoped]
async fn nothing_in_a_result() -> Result<(), String> { Ok(()) } // mistake

#[scoped]
fn borrowed(pool: &Pool) -> &Pool { pool } // mistake

#[scoped]
fn opaque() -> impl Send { Db } // mistake

#[scoped]
fn not_shareable() -> Rc<Db> { Rc::new(Db) } // mistake

#[scoped]
fn not_shareable_in_a_result() -> JobResult<Rc<Db>> { Ok(Rc::new(Db)) } // mistake

#[scoped]
fn named_like_a_result() -> SearchResult { SearchResult } // mistake

#[scoped]
async fn not_send() -> Db { // mistake
    let shared = Rc::new(1);
    tokio::task::yield_now().await;
    drop(shared);
    Db
}

impl Pool {
    #[scoped]
    fn method(&self) -> Db { Db } // mistake
}

fn main() {
    let _ = (Service, owned(Pool), Pool.method());
}
