#![allow(unused_variables)]

use valir::{Valir, debounce, event, event_handler, throttle};

struct Photo;

#[event(key = id)]
struct Placed {
    id: u64,
}

#[event]
struct Keyless;

#[event(topic = "")] // mistake
struct EmptyTopic;

#[event(name = "order.placed")] // mistake
struct Named;

#[event(derive(Clone))] // mistake
struct Derived;

#[event(max_attempts = 3)] // mistake
struct Retried;

#[event]
struct Generic<T>(T); // mistake

#[event]
struct Field(Photo); // mistake

#[event] // mistake
async fn not_a_type() {}

#[event(key = ())]
#[debounce("1s")] // mistake
struct Windowed;

#[event_handler] // mistake
struct NotAFunction;

#[event_handler]
async fn no_event() {} // mistake

#[event_handler]
async fn borrowed(event: &Placed) {} // mistake

#[event_handler]
async fn two_events(first: Placed, second: Keyless) {} // mistake

#[event_handler]
async fn not_an_event(_photo: Photo) {} // mistake

#[event_handler]
fn not_async(event: Placed) {} // mistake

#[event_handler]
async fn bare_output(_event: Placed) -> u64 { 1 } // mistake

#[event_handler(queue = "mail")] // mistake
async fn queued(event: Placed) {}

#[event_handler(unique)] // mistake
async fn unique(event: Placed) {}

#[event_handler(topic = "order.placed")] // mistake
async fn own_topic(event: Placed) {}

#[event_handler(order = 1)] // mistake
async fn order_alone(event: Placed) {}

#[event_handler(subscription = "billing", alias = "billing")] // mistake
async fn own_alias(event: Placed) {}

#[event_handler(serial(key = event.id))] // mistake
async fn own_line(event: Placed) {}

#[event_handler(broadcast, subscription = "billing")] // mistake
async fn stored_broadcast(event: Placed) {}

#[event_handler(broadcast, max_attempts = 3)] // mistake
async fn retried_broadcast(event: Placed) {}

#[event_handler(broadcast)] // mistake
#[throttle("1s")]
async fn throttled_broadcast(event: Placed) {}

#[event_handler]
#[debounce("1s", key = event.id)] // mistake
async fn own_key(event: Placed) {}

#[event_handler]
#[debounce("1s")] // mistake
async fn no_key(_event: Keyless) {}

#[throttle("1s", collect = _events)] // mistake
#[event_handler]
async fn no_key_to_collect_by(_events: Vec<Keyless>) {}

#[event_handler]
#[debounce("1s", collect = all)] // mistake
async fn collects_nothing(events: Vec<Placed>) {}

#[event_handler]
#[debounce("1s", collect = _event)]
async fn collects_one(_event: Placed) {} // mistake

#[event_handler]
#[debounce("1s")]
async fn does_not_collect(_events: Vec<Placed>) {} // mistake

#[event_handler]
#[debounce("1s")]
async fn handlers_of_a_broken_event_add_no_error(_event: Named) {}

async fn uses_of_a_broken_event_add_no_error(valir: &Valir) -> Result<(), valir::Error> {
    valir.publish(Windowed).await?;
    valir.publish(Generic(1)).await?;
    Ok(())
}

#[event]
struct XXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXX; // mistake

fn main() {}
