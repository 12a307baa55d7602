use valir::{context, job};

mod models {
    pub type User = u64;
    pub type Failure = String;
}

#[job]
async fn misspelled(_user: Usr) {} // mistake

#[job]
async fn not_imported(_users: Vec<User>) {} // mistake

#[job]
async fn state(_db: &Dbb) {} // mistake

#[job]
async fn returns() -> Result<(), Failure> { Ok(()) } // mistake

#[job(serial(key = usr_id))] // mistake
async fn key(_user_id: u64) {}

#[job(handles = Missing)] // mistake
async fn step() {}

#[context(capture = read_nothing)] // mistake
struct Locale(String);

fn main() {}
