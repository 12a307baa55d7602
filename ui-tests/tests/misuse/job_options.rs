use valir::{Valir, job};

#[job(max_atempts = 3, derive(Debug))] // mistake
async fn misspelled(id: u64) -> Result<u64, String> {
    Ok(id)
}

#[job(colour = "red")] // mistake
async fn unknown() {}

#[job("mail")] // mistake
async fn nameless() {}

#[job(queue = "a", queue = "b")] // mistake
async fn repeated() {}

#[job(queue = "a" priority = 1)] // mistake
async fn no_comma() {}

#[job(queue)] // mistake
async fn no_value() {}

#[job(queue = mail)] // mistake
async fn unquoted() {}

#[job(name = "")] // mistake
async fn empty_name() {}

#[job(queue = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx")] // mistake
async fn long_queue() {}

#[job]
async fn xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx() {} // mistake

#[job(alias = "own_alias")] // mistake
async fn own_alias() {}

#[job(priority = -129)] // mistake
async fn low_priority() {}

#[job(max_attempts = 0)] // mistake
async fn no_attempts() {}

#[job(timeout = 30)] // mistake
async fn bare_number() {}

#[job(timeout = "30")] // mistake
async fn no_unit() {}

#[job(backoff = "soon")] // mistake
async fn no_duration() {}

#[job(timeout = "0s")] // mistake
async fn zero_timeout() {}

#[job(max_backoff = "500years")] // mistake
async fn endless() {}

#[job(backoff = "1m", max_backoff = "10s")] // mistake
async fn cap_below_base() {}

#[job(blocking = true)] // mistake
fn flag_with_value() {}

#[job(derive = Debug)] // mistake
async fn derive_without_list() {}

#[job(derive(Debug, Debug))] // mistake
async fn derived_twice() {}

#[job(crate = "valir")] // mistake
async fn quoted_crate() {}

async fn uses_of_a_broken_job_add_no_error(valir: &Valir) -> Result<u64, valir::Error> {
    println!("{:?} {:?}", Misspelled { id: 1 }, misspelled(1).await);
    valir.enqueue(Unknown).await?;
    valir.enqueue(Misspelled { id: 1 }).track().await?.result().await
}

#[job(retries = 3)] // mistake
async fn from_another_queue() {}

fn main() {}
