//! The calls that are compared, and how often each comes up.

use std::time::Duration;

use proptest::{
    collection::vec,
    option::weighted,
    prelude::{Just, Strategy, prop_oneof},
    sample::select,
};

use crate::rig::HOUR;

pub const QUEUES: [&str; 2] = ["a", "a:0"];

type QueueName = &'static str;

/// Counts back from the newest job or claim, and wraps around.
pub type Pick = usize;

/// Every wait is none or an hour, so that no answer depends on how fast the test runs.
#[derive(Debug, Clone)]
pub struct Request {
    pub queue: QueueName,
    pub priority: i8,
    pub delay: Duration,
    pub backoff: Duration,
    pub max_attempts: u32,
    pub key: Option<&'static str>,
    pub size: usize,
}

#[derive(Debug, Clone)]
pub enum Operation {
    Enqueue(Request),
    /// Each request so many times, so that packs form.
    Batch(Vec<(Request, usize)>),
    Claim(QueueName, usize),
    Extend(Pick),
    Complete(Pick),
    Fail(Pick),
    Release(Pick, Duration),
    Cancel(Pick),
    Retry(Pick),
    Delete(Pick),
    Inspect(Pick),
    InspectAll,
    Pause(QueueName),
    Resume(QueueName),
    Purge(QueueName),
    Dead(QueueName),
}

impl Operation {
    /// Brings to light whatever the operations before it left behind.
    pub fn audit() -> Vec<Self> {
        let empty =
            |queue| [Self::Dead(queue), Self::Resume(queue), Self::Claim(queue, usize::MAX)];
        [Self::InspectAll].into_iter().chain(QUEUES.into_iter().flat_map(empty)).collect()
    }
}

fn queue() -> impl Strategy<Value = QueueName> {
    prop_oneof![4 => Just(QUEUES[0]), 1 => Just(QUEUES[1])]
}

fn wait() -> impl Strategy<Value = Duration> {
    prop_oneof![4 => Just(Duration::ZERO), 1 => Just(HOUR)]
}

fn pick() -> impl Strategy<Value = Pick> {
    prop_oneof![0..4_usize, 0..500_usize]
}

fn request() -> impl Strategy<Value = Request> {
    let priority = select(&[0, 0, 0, 0, 1, i8::MIN, i8::MAX]);
    let key = weighted(0.2, select(&["x", "y", "z"]));
    let size = prop_oneof![12 => 0..20_usize, 3 => 200..5_000_usize, 1 => Just(70_000)];
    (queue(), priority, wait(), wait(), 1..3_u32, key, size).prop_map(
        |(queue, priority, delay, backoff, max_attempts, key, size)| Request {
            queue,
            priority,
            delay,
            backoff,
            max_attempts,
            key,
            size,
        },
    )
}

pub fn any() -> impl Strategy<Value = Operation> {
    let copies = prop_oneof![4 => 1..5_usize, 1 => 30..40_usize];
    prop_oneof![
        5 => request().prop_map(Operation::Enqueue),
        4 => vec((request(), copies), 0..4).prop_map(Operation::Batch),
        8 => (queue(), 1..5_usize).prop_map(|(queue, most)| Operation::Claim(queue, most)),
        1 => pick().prop_map(Operation::Extend),
        4 => pick().prop_map(Operation::Complete),
        7 => pick().prop_map(Operation::Fail),
        4 => (pick(), wait()).prop_map(|(claim, delay)| Operation::Release(claim, delay)),
        4 => pick().prop_map(Operation::Cancel),
        5 => pick().prop_map(Operation::Retry),
        3 => pick().prop_map(Operation::Delete),
        3 => pick().prop_map(Operation::Inspect),
        1 => queue().prop_map(Operation::Pause),
        2 => queue().prop_map(Operation::Resume),
        1 => queue().prop_map(Operation::Purge),
        1 => queue().prop_map(Operation::Dead),
    ]
}
