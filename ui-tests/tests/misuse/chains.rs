use valir::{JobResult, Valir, job};

struct Photo;

#[job(output = u64)]
struct SendEmail {
    to: String,
}

#[job(blocking)] // mistake
struct Blocking {
    #[serde(default)]
    id: u64,
}

#[job(derive(Debug))] // mistake
struct Derived;

#[job(on_error = "ignore")] // mistake
struct Ignoring;

#[job(handlers())] // mistake
struct NoHandlers;

#[job(handlers(audit, steps::audit))] // mistake
struct HandlerTwice;

#[job]
struct Generic<T>(T); // mistake

#[job]
struct Borrowing(&'static str); // mistake

#[job]
struct Field {
    photo: Photo, // mistake
}

#[job(output = Photo)] // mistake
struct Output;

#[job(order = 1)] // mistake
async fn order_alone() {}

#[job(output = u64)] // mistake
async fn output_on_function() {}

#[job(handlers(audit))] // mistake
async fn handlers_on_function() {}

#[job(handles = SendEmail, queue = "mail")] // mistake
async fn queueing() {}

#[job(handels = SendEmail)] // mistake
async fn send_email() {}

#[job(handles = SendEmail, order = 3_000_000_000)] // mistake
async fn late() {}

#[job(handles = SendEmail)]
async fn two_owned(_email: SendEmail, _copies: u32) {} // mistake

#[job(handles = SendEmail)]
async fn borrowed(_email: &SendEmail) {} // mistake

#[job(handles = SendEmail)]
async fn serde(#[serde(flatten)] _email: SendEmail) {} // mistake

#[job(handles = SendEmail)]
async fn other_type(_to: String) {} // mistake

#[job(handles = Photo)] // mistake
async fn not_a_job(_photo: Photo) {}

#[job(handles = SendEmail)]
async fn other_output() -> JobResult<String> { Ok(String::new()) } // mistake

#[job(handles = SendEmail)]
async fn bare_output() -> u64 { 1 } // mistake

async fn uses_of_a_broken_job_add_no_error(valir: &Valir) -> Result<(), valir::Error> {
    valir.enqueue(Blocking { id: 1 }).await?;
    valir.enqueue(Generic(1)).await?;
    Ok(())
}

fn main() {}
