//! Generated code means the same wherever it stands.

use valir::{Job, Valir, job};
use valir_ui_tests::bare;

use crate::{Log, json, run, start};

#[job(serial(key = (keys, step)))]
async fn step(step: u8, payload: u8, future: u8, returned: u8, keys: u8, log: &Log) {
    log.note(format!("{step}{payload}{future}{returned}{keys}"));
}

#[deprecated = "only callers should hear of this"]
#[job]
async fn outdated(log: &Log) {
    log.note("outdated");
}

/// Lets a macro reach `valir` through `$crate`, as a crate that wraps it would.
pub use valir as facade;

macro_rules! declare {
    ($name:ident, $queue:expr, $priority:literal, $field:ident: $owned:ty, $log:ty) => {
        #[job(crate = $crate::hygiene::facade, queue = $queue, priority = $priority)]
        async fn $name($field: $owned, fixed: $crate::hygiene::Fixed, log: $log) {
            log.note(format!("{} {fixed}", $field));
        }
    };
}

type Fixed = u8;

declare!(declared, "macros", -3, text: String, &Log);

#[tokio::test]
async fn a_module_needs_no_prelude_and_may_rename_the_crate() {
    let valir = Valir::in_memory();
    let (worker, _) = start(&valir).await;
    let request = valir.enqueue(bare::BareJob { id: 1 }).context(bare::BareContext(2));
    assert_eq!(request.track().await.unwrap().result().await.unwrap(), (1, 2));
    assert_eq!(json(&bare::BareUnit), "{}");
    worker.stop().await.unwrap();
}

#[tokio::test]
async fn names_may_match_the_generated_variables() {
    let job = Step { step: 1, payload: 2, future: 3, returned: 4, keys: 5 };
    assert_eq!(run(job).await, ["12345"]);
}

#[tokio::test]
async fn a_deprecated_handler_does_not_warn_about_itself() {
    assert_eq!(run(Outdated).await, ["outdated"]);
}

#[tokio::test]
async fn a_macro_can_declare_a_job() {
    assert_eq!((Declared::SPEC.queue, Declared::SPEC.priority), ("macros", -3));
    assert_eq!(run(Declared { text: "a".into(), fixed: 1 }).await, ["a 1"]);
}

#[tokio::test]
async fn a_job_can_be_declared_inside_a_function() {
    type Local = u8;

    #[job]
    async fn inner(value: Local, log: &Log) -> Result<Local, String> {
        log.note(value.to_string());
        Ok(value)
    }

    #[job]
    async fn inner_unit(log: &Log) {
        log.note("unit");
    }

    assert_eq!(run(Inner { value: 9 }).await, ["9"]);
    assert_eq!(run(InnerUnit).await, ["unit"]);
}
