use valir::{Next, Outcome, context, job};

#[derive(Clone)]
struct Pool;

#[context(isolated)] // mistake
struct Misspelled(#[serde(default)] u64);

#[context(isolate, shared)] // mistake
struct Both(u64);

#[context(name = "tenant", alias = "tenant")] // mistake
struct OwnAlias(u64);

#[context(capture = "read_locale")] // mistake
struct Quoted(String);

#[context]
struct Generic<T>(T); // mistake

#[context]
enum Borrowing {
    Named(&'static str), // mistake
}

#[context] // mistake
fn function() {}

#[context(rehydrate = with_session)]
struct Session {
    pool: Pool, // mistake
}

async fn with_session(_: Session, next: Next<'_>) -> Outcome {
    next.run().await
}

#[context(capture = always_locale)] // mistake
struct Captured(String);

fn always_locale() -> Captured {
    Captured(String::new())
}

#[context(rehydrate = without_next)] // mistake
struct OneParameter(String);

async fn without_next(_: OneParameter) -> Outcome {
    Ok(())
}

#[context(rehydrate = without_async)] // mistake
struct NotAsync(String);

fn without_async(_: NotAsync, _: Next<'_>) -> Outcome {
    Ok(())
}

#[context(rehydrate = without_outcome)] // mistake
struct NoOutcome(String);

async fn without_outcome(_: NoOutcome, _: Next<'_>) {}

#[job(requires(Misspelled))]
async fn uses_of_a_broken_context_add_no_error(_both: Option<&Both>) {
    Misspelled(1).scope(async { Misspelled::current().clone() }).await;
    Generic(1).sync_scope(function);
}

fn main() {}
