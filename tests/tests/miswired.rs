//! A program with every mistake that only a starting worker can find. No worker can start in it,
//! so it is a test binary of its own.

use valir::{Error, context, debounce, event, event_handler, job, scoped};
use valir_tests::{Store, on_both_backends};

struct Mailer;
struct Ledger;
struct Pool;
struct Session;
struct Clock;
struct Hen;
struct Egg;

#[job]
async fn needs_state(_mailer: &Mailer) {}

#[job]
async fn needs_a_service(_session: &Session) {}

#[scoped]
fn session(_pool: &Pool) -> Session {
    Session
}

#[scoped]
fn wall_clock() -> Clock {
    Clock
}

#[scoped]
fn fake_clock() -> Clock {
    Clock
}

#[scoped]
fn hen(_egg: &Egg) -> Hen {
    Hen
}

#[scoped]
fn egg(_hen: &Hen) -> Egg {
    Egg
}

#[job(name = "twin")]
async fn first_twin() {}

#[job(alias = "twin")]
async fn second_twin() {}

#[context(name = "Org")]
struct Company;

#[context(name = "Org")]
struct Charity;

#[job(output = u32)]
struct Count;

#[job(handles = Count, name = "step")]
async fn first_step() {}

#[job(handles = Count, name = "step")]
async fn second_step() {}

#[job(queue = "unserved")]
async fn needs_other_state(_count: &u64) {}

#[event(key = ())]
struct Sold;

#[event_handler(subscription = "billing", max_attempts = 2)]
async fn charge(_event: Sold) {}

#[event_handler(subscription = "billing", max_attempts = 3)]
async fn invoice(_event: Sold, _ledger: &Ledger) {}

#[debounce("1s")]
#[event_handler(subscription = "search")]
async fn reindex(_event: Sold) {}

#[event_handler(subscription = "search", serial, alias = "billing")]
async fn rank(_event: Sold) {}

#[event_handler]
async fn audit(_event: Sold) {}

mod elsewhere {
    #[valir::event_handler]
    async fn audit(_event: super::Sold) {}
}

/// Where the attribute is, above the first line that starts with `item`.
fn place_of(item: &str) -> String {
    let above = include_str!("miswired.rs").lines().position(|line| line.starts_with(item));
    format!("{}:{}", file!(), above.unwrap())
}

on_both_backends!(every_problem_is_listed_once_with_its_file_and_line);

async fn every_problem_is_listed_once_with_its_file_and_line(store: &Store) {
    let worker = store.connect().await.worker().queues(["default", "billing"]);
    let worker = worker.state(std::sync::Arc::new(Ledger)).state(0_u8);
    let (worker, line) = (worker.state(1_u8), line!());
    let Err(Error::Startup(problems)) = worker.start().await else { panic!("it started") };

    let stacked = place_of("#[event_handler(subscription = \"search\")]");
    let expected = [
        ("Mailer`, which nothing provides", vec![place_of("async fn needs_state")]),
        ("Pool`, which nothing provides", vec![place_of("fn session")]),
        ("Clock` has two providers", vec![place_of("fn wall_clock"), place_of("fn fake_clock")]),
        ("`u8` has two providers", [line - 1, line].map(|it| format!("{}:{it}", file!())).into()),
        ("cycle", vec![place_of("fn hen"), place_of("fn egg")]),
        ("\"twin\"", vec![place_of("async fn first_twin"), place_of("async fn second_twin")]),
        ("`Org`", vec![place_of("struct Company"), place_of("struct Charity")]),
        ("`step`", vec![place_of("async fn first_step"), place_of("async fn second_step")]),
        ("returns its output", vec![place_of("struct Count")]),
        (
            "disagree on max_attempts",
            vec![place_of("async fn charge"), place_of("async fn invoice")],
        ),
        ("Ledger`, which nothing provides; give its `Arc`", vec![place_of("async fn invoice")]),
        ("both serial and debounced", vec![stacked.clone()]),
        ("\"billing@Sold\"", vec![place_of("async fn charge"), stacked.clone()]),
        ("`miswired::audit`", vec![place_of("async fn audit"), place_of("    async fn audit")]),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (words, places) in expected {
        let says_it = |problem: &String| {
            problem.contains(words) && places.iter().all(|place| problem.contains(place))
        };
        assert!(problems.iter().any(says_it), "{words} at {places:?} is not in {problems:#?}");
    }
}

#[tokio::test]
async fn a_producer_refuses_two_contexts_of_one_name() {
    let request = valir::Valir::in_memory().enqueue(FirstTwin).context(Company).context(Charity);
    let error = request.await.unwrap_err().to_string();
    assert!(error.contains(&place_of("struct Charity")), "{error}");
}
