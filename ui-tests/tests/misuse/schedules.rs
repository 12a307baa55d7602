use valir::{context, debounce, job};

#[context(isolate)]
struct Tenant(u64);

#[job(cron = "0 25 * * *")] // mistake
async fn no_such_hour() {}

#[job(cron = "0 9 * * MONDAYS")] // mistake
async fn no_such_day() {}

#[job(cron = "0 3 * *")] // mistake
async fn four_fields() {}

#[job(cron = "0 0 31 APR *")] // mistake
async fn never() {}

#[job(cron = "@dayly")] // mistake
async fn misspelled() {}

#[job(cron = "@daily", timezone = "Europe/Pariss")] // mistake
async fn unknown_zone() {}

#[job(every = "1h", timezone = "UTC")] // mistake
async fn zone_without_cron() {}

#[job(cron = "@daily", every = "1h")] // mistake
async fn both() {}

#[job(every = "0s")] // mistake
async fn no_interval() {}

#[job(every = "1h", missed = "some")] // mistake
async fn unknown_policy() {}

#[job(missed = "all")] // mistake
async fn policy_alone() {}

#[job(every = "1h")]
async fn with_payload(_account: u64) {} // mistake

#[job(cron = "@daily")]
struct WithField {
    account: u64, // mistake
}

#[job(every = "1h", requires(Tenant))] // mistake
async fn with_context() {}

#[job(every = "1h")] // mistake
#[debounce("1s")]
async fn debounced() {}

#[job]
struct Report;

#[job(handles = Report, cron = "@daily")] // mistake
async fn step() {}

#[job(every = "1h")]
async fn bad_return() -> u8 { // mistake
    0
}

fn main() {}
