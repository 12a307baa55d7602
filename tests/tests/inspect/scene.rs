//! Puts jobs into each state, and reads whole lists.

use std::{ops::Range, time::Duration};

use valir::{
    Claim, Enqueue, JobId, Valir,
    inspect::{Cursor, Filter, Inspector, JobSummary, State},
    job,
};

pub const HOUR: Duration = Duration::from_hours(1);

#[job(queue = "line", serial(key = account))]
pub async fn in_line(_account: u32, _n: u32) {}

pub fn raw(valir: &Valir, queue: &str, n: u32) -> Enqueue {
    valir.queue(queue).enqueue_raw("note", format!(r#"{{"n":{n}}}"#))
}

pub async fn put(valir: &Valir, requests: impl IntoIterator<Item = Enqueue>) -> Vec<JobId> {
    valir.enqueue_batch(requests).await.unwrap().iter().map(|job| job.id).collect()
}

pub async fn ready(valir: &Valir, queue: &str, numbers: Range<u32>) -> Vec<JobId> {
    put(valir, numbers.map(|n| raw(valir, queue, n))).await
}

pub async fn claim(valir: &Valir, queue: &str) -> Claim {
    valir.queue(queue).claim("test", HOUR).await.unwrap().expect("no job is ready")
}

/// One dead letter for each error, in order. The queue must have no ready job.
pub async fn bury(
    valir: &Valir,
    queue: &str,
    errors: impl IntoIterator<Item: Into<String>>,
) -> Vec<JobId> {
    let mut ids = Vec::new();
    for (n, error) in (0..).zip(errors) {
        ids.push(raw(valir, queue, n).max_attempts(1).await.unwrap().id);
        claim(valir, queue).await.fail(error).await.unwrap();
    }
    ids
}

pub fn of(state: State) -> Filter {
    Filter::new().state(state)
}

/// Every page, with each cursor taken through its text.
pub async fn all(inspector: &Inspector, filter: &Filter, limit: usize) -> Vec<JobSummary> {
    let (mut jobs, mut from) = (Vec::new(), None::<Cursor>);
    loop {
        let page = inspector.jobs(filter, from.as_ref(), limit).await.unwrap();
        assert!(page.jobs.len() <= limit);
        jobs.extend(page.jobs);
        let Some(next) = page.next else { return jobs };
        from = Some(next.to_string().parse().unwrap());
    }
}

pub async fn ids(valir: &Valir, filter: &Filter) -> Vec<JobId> {
    all(&valir.inspect(), filter, 37).await.iter().map(|job| job.id).collect()
}

pub fn sorted(mut ids: Vec<JobId>) -> Vec<JobId> {
    ids.sort_unstable();
    ids
}
