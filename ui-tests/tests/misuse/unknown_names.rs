use valir::{context, debounce, event, event_handler, job};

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

#[debounce("1s", key = usr_id)] // mistake
async fn window_key(_user_id: u64) {}

#[event(key = order)] // mistake
struct Placed {
    order_id: u64,
}

#[event_handler]
async fn subscribed(_event: Shipped) {} // mistake

#[job]
#[throttle("1s")] // mistake
async fn attribute_not_imported() {}

fn main() {}
