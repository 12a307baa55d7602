use valir::{event, event_handler, job};

struct Plan {
    seats: u32,
}

#[event]
struct Unkeyed;

#[job(concurrency = 5)] // mistake
async fn assigned() {}

#[job(concurrency(0))] // mistake
async fn zero() {}

#[job(rate(-1, window = "1m"))] // mistake
async fn negative() {}

#[job(concurrency(key = id))] // mistake
async fn no_size(_id: u64) {}

#[job(concurrency(2.5))] // mistake
async fn fraction() {}

#[job(rate(100))] // mistake
async fn no_window() {}

#[job(rate(100, window = "0s"))] // mistake
async fn zero_window() {}

#[job(concurrency(5, window = "1m"))] // mistake
async fn misplaced_window() {}

#[job(concurrency(5, key))] // mistake
async fn bare_key() {}

#[job(concurrency(_plan.seats))] // mistake
async fn provided(_plan: &Plan) {}

#[job(concurrency(5, per = Plan))] // mistake
async fn not_a_context() {}

#[job(expires = "0s")] // mistake
async fn expires_at_once() {}

#[event_handler(concurrency(5, key = id))] // mistake
async fn own_key(_event: Unkeyed) {}

#[event_handler(concurrency(5, key))] // mistake
async fn no_event_key(_event: Unkeyed) {}

#[event_handler(broadcast, rate(5, window = "1s"))] // mistake
async fn broadcast(_event: Unkeyed) {}

fn main() {}
