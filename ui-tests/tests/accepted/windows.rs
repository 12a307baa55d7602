//! `#[debounce]` and `#[throttle]` on jobs, judged by which calls run and when.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::sleep;
use valir::{Job, Valir, debounce, job};

use crate::{Log, drain, start};

#[debounce("100ms", key = ())]
async fn quiet(call: char, log: &Log) {
    log.note(call);
}

#[debounce("100ms", key = (), leading)]
async fn quiet_leading(call: char, log: &Log) {
    log.note(call);
}

#[debounce("100ms", key = (), max_wait = "120ms")]
async fn impatient(call: char, log: &Log) {
    log.note(call);
}

#[valir::throttle("100ms", key = ())]
async fn steady(call: char, log: &Log) {
    log.note(call);
}

#[debounce("1s")]
async fn no_payload(log: &Log) {
    log.note("ran");
}

#[debounce("1s", key = user % 10, collect = ids)]
async fn listed(user: u8, ids: Vec<u8>, log: &Log) {
    log.note(format!("{user} {ids:?}"));
}

#[debounce("1s", key = (), collect = _ids)]
async fn collects_unused(_ids: Vec<u8>) {}

#[valir::throttle("1s", key = (), collect = tags)]
#[derive(Debug)]
#[job(queue = "tags")]
struct Tagged {
    tags: BTreeSet<char>,
}

#[job(handles = Tagged)]
async fn show_tags(job: Tagged, log: &Log) {
    log.note(format!("{job:?}"));
}

// In each of these modules, one import is used only by an attribute that the other acts for.
mod job_on_top {
    use valir::{debounce, job};

    #[job(queue = "stacked")]
    #[debounce("1s", key = user)]
    pub async fn job_first(user: u8, #[cfg(false)] gone: u8, call: char, log: &crate::Log) {
        log.note(format!("{user}{call}"));
    }
}

mod window_on_top {
    use valir::{job, throttle};

    #[throttle("1s", key = user)]
    #[job(queue = "stacked", blocking)]
    pub fn window_first(user: u8, call: char, log: &crate::Log) {
        log.note(format!("{user}{call}"));
    }
}

/// Makes the calls `a`, `b` and `c`, 30 ms apart. Returns what has run at 10, 110, 130 and 170 ms.
async fn timeline<J: Job>(job: impl Fn(char) -> J) -> Vec<String> {
    let valir = Valir::in_memory();
    let (worker, log) = start(&valir).await;
    let mut seen = Vec::new();
    for now in (0..=170).step_by(10) {
        match now {
            0 => drop(valir.enqueue(job('a')).await.unwrap()),
            30 => drop(valir.enqueue(job('b')).await.unwrap()),
            60 => drop(valir.enqueue(job('c')).await.unwrap()),
            10 | 110 | 130 | 170 => seen.push(log.0.lock().unwrap().concat()),
            _ => {}
        }
        sleep(Duration::from_millis(10)).await;
    }
    worker.stop().await.unwrap();
    seen
}

/// What runs for a burst of `calls`, sorted.
async fn burst<J: Job>(calls: impl IntoIterator<Item = J>) -> Vec<String> {
    let valir = Valir::in_memory();
    for call in calls {
        valir.enqueue(call).await.unwrap();
    }
    let mut runs = drain(&valir).await;
    runs.sort();
    runs
}

#[tokio::test(start_paused = true)]
async fn each_option_shapes_the_window() {
    assert_eq!(timeline(|call| Quiet { call }).await, ["", "", "", "c"]);
    assert_eq!(timeline(|call| QuietLeading { call }).await, ["a", "a", "a", "ac"]);
    assert_eq!(timeline(|call| Impatient { call }).await, ["", "", "c", "c"]);
    assert_eq!(timeline(|call| Steady { call }).await, ["", "c", "c", "c"]);
}

#[tokio::test(start_paused = true)]
async fn a_job_with_no_payload_needs_no_key() {
    assert_eq!(burst([NoPayload, NoPayload]).await, ["ran"]);
}

#[tokio::test(start_paused = true)]
async fn a_window_stacks_with_job_in_either_order() {
    use self::{job_on_top::JobFirst, window_on_top::WindowFirst};

    assert_eq!([JobFirst::SPEC.queue, WindowFirst::SPEC.queue], ["stacked"; 2]);
    let calls = [(1, 'a'), (2, 'b'), (1, 'c')];
    assert_eq!(burst(calls.map(|(user, call)| JobFirst { user, call })).await, ["1c", "2b"]);
    assert_eq!(burst(calls.map(|(user, call)| WindowFirst { user, call })).await, ["1c", "2b"]);
}

#[tokio::test(start_paused = true)]
async fn collect_joins_one_parameter_and_takes_the_rest_from_the_last_call() {
    let calls = [(1, vec![3, 1]), (11, vec![]), (21, vec![2])];
    assert_eq!(burst(calls.map(|(user, ids)| Listed { user, ids })).await, ["21 [3, 1, 2]"]);
}

#[tokio::test(start_paused = true)]
async fn a_struct_job_collects_into_any_collection() {
    let calls = ["ba", "ca"].map(|tags| Tagged { tags: tags.chars().collect() });
    assert_eq!(burst(calls).await, ["Tagged { tags: {'a', 'b', 'c'} }"]);
}
