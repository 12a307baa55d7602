//! Context types, their methods and their hooks.

use own_serde::{Deserialize, Serialize};
use valir::{__private::Keying, Context, Next, Outcome, Valir, context, job};

use crate::{Log, drain, run};

/// A context that lists every derive by itself.
#[context(isolate, name = "tenant", alias = "organisation")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(crate = "own_serde")]
pub struct Tenant {
    id: u8,
}

#[context]
#[derive(Debug)]
enum Actor {
    System,
    User {
        name: String,
    },
    OnBehalfOf(Box<Self>),
    #[cfg(not(test))]
    Absent(NoSuchType),
}

tokio::task_local!(static LOCALE: String);

#[context(shared, capture = read_locale, rehydrate = with_locale)]
struct Locale(String);

fn read_locale() -> Option<Locale> {
    LOCALE.try_with(|tag| Locale(tag.clone())).ok()
}

async fn with_locale(locale: Locale, next: Next<'_>) -> Outcome {
    LOCALE.scope(locale.0, next.run()).await
}

#[job]
async fn who(actor: Option<&Actor>, tenant: &Tenant, log: &Log) {
    log.note(format!("{} {actor:?}", tenant.id));
}

#[job]
async fn translate(log: &Log) {
    log.note(LOCALE.try_with(String::clone).unwrap_or_else(|_| "none".into()));
}

#[test]
fn options_reach_the_spec() {
    assert_eq!((Tenant::SPEC.name, Tenant::SPEC.aliases), ("tenant", &["organisation"][..]));
    assert_eq!(Actor::SPEC.name, "Actor");
    let keyings = [Tenant::SPEC, Locale::SPEC, Actor::SPEC].map(|spec| spec.keying);
    assert_eq!(keyings, [Keying::Isolate, Keying::Shared, Keying::Undecided]);
}

#[tokio::test]
async fn current_is_the_innermost_scope() {
    assert_eq!(Tenant::current(), None);
    let both = async { (Tenant { id: 2 }.sync_scope(Tenant::current), Tenant::current()) };
    assert_eq!(
        Tenant { id: 1 }.scope(both).await,
        (Some(Tenant { id: 2 }), Some(Tenant { id: 1 }))
    );
}

#[tokio::test]
async fn a_handler_borrows_required_and_optional_contexts() {
    let valir = Valir::in_memory();
    let enqueue = || async { valir.enqueue(Who).await.unwrap() };
    Tenant { id: 1 }.scope(enqueue()).await;
    assert_eq!(drain(&valir).await, ["1 None"]);
    Tenant { id: 2 }.scope(Actor::System.scope(enqueue())).await;
    assert_eq!(drain(&valir).await, ["2 Some(System)"]);
}

#[tokio::test]
async fn hooks_carry_another_librarys_state() {
    let valir = Valir::in_memory();
    LOCALE.scope("fr".into(), async { valir.enqueue(Translate).await.unwrap() }).await;
    assert_eq!(drain(&valir).await, ["fr"]);
    assert_eq!(run(Translate).await, ["none"]);
}
