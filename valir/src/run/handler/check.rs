//! The bounds that the macros put on a user's types, each with the words for its failure.

use std::{marker::PhantomData, ops::Deref};

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::{EventType, Returned, Step, Type};
use crate::{
    model::{Context, Contexts, Event, Job, JobError, Outcome, Payload, Shared},
    run::Next,
};

/// Stands in for a registration whose types lack a trait. One of the checks here then fails, and
/// the compiler does not go on to evaluate this.
pub trait Unusable<T> {
    const VALUE: T =
        panic!("every field of a job must be `Send`, and every field of a context `Send + Sync`");
}

impl<T, Registration> Unusable<T> for Registration {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel with a job",
    label = "an owned parameter must serialize, deserialize and be `Send`",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it",
    note = "or borrow it as `&{Self}`: a worker lends its `Valir`, the `JobContext`, and what `.state(…)` gave it"
)]
pub trait JobParameter: Payload {}

#[diagnostic::do_not_recommend]
impl<T: Payload> JobParameter for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel with a job",
    label = "a field must serialize, deserialize and be `Send`",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it"
)]
pub trait JobField: Payload {}

#[diagnostic::do_not_recommend]
impl<T: Payload> JobField for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in a context",
    label = "a field must serialize, deserialize and be `Send + Sync`",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it",
    note = "or keep an id in the context, and build this from it in a `#[scoped]` function"
)]
pub trait ContextField: Payload + Sync {}

#[diagnostic::do_not_recommend]
impl<T: Payload + Sync> ContextField for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored as a job's result",
    label = "a result must serialize, deserialize and be `Send`",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it, or use `()`"
)]
pub trait JobOutput: Payload {}

#[diagnostic::do_not_recommend]
impl<T: Payload> JobOutput for T {}

#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}`",
    label = "return `()` or `Result<T, E>`",
    note = "`E` is any error that is `Send + Sync`, `anyhow::Error`, `eyre::Report` or `String`; `valir::JobResult<T>` takes them all"
)]
pub trait HandlerResult {
    const OUTPUT: Type;

    fn finish<Output: 'static>(self, step: Step<'_>) -> Outcome;
}

impl<R: Returned<Output: JobOutput>> HandlerResult for R {
    const OUTPUT: Type = Type::of::<R::Output>();

    fn finish<Output: 'static>(self, step: Step<'_>) -> Outcome {
        step.finish::<Output, R>(self)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    label = "`handles` names the type of a job",
    note = "put `#[job]` on the struct; a function job `send_mail` has the type `SendMail`"
)]
pub trait Handled: Job {}

#[diagnostic::do_not_recommend]
impl<J: Job> Handled for J {}

#[diagnostic::on_unimplemented(
    message = "this function handles `{J}`, but takes `{Self}`",
    label = "the owned parameter of a `handles` function is the job",
    note = "take `{J}` and read its fields, or borrow this from the worker with `&`"
)]
pub trait TheJob<J> {
    fn from_job(job: J) -> Self;
}

#[diagnostic::do_not_recommend]
impl<J> TheJob<J> for J {
    fn from_job(job: J) -> J {
        job
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a collection that `collect` can add to",
    label = "use a `Vec`, a set, a map, or another type with `Extend` and `IntoIterator`",
    note = "to gather single values, take a `Vec<{Self}>` and send one in each call"
)]
pub trait Collection {
    fn append(&mut self, later: Self);
}

#[diagnostic::do_not_recommend]
impl<C: IntoIterator + Extend<C::Item>> Collection for C {
    fn append(&mut self, later: Self) {
        self.extend(later);
    }
}

pub fn collect<C: Collection>(mut earlier: C, later: C) -> C {
    earlier.append(later);
    earlier
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot travel in an event",
    label = "a field must serialize, deserialize and be `Send`",
    note = "derive `serde::Serialize` and `serde::Deserialize` for it"
)]
pub trait EventField: Payload {}

#[diagnostic::do_not_recommend]
impl<T: Payload> EventField for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    label = "the owned parameter of an event handler is its event",
    note = "put `#[event]` on the type; to take several events at once, add `collect` to a `#[debounce]` or `#[throttle]`"
)]
pub trait OneEvent: Sized {
    const TYPE: EventType;
    const KEYED: bool;

    fn receive(step: Step<'_>) -> Result<Self, JobError>;
}

#[diagnostic::do_not_recommend]
impl<E: Event> OneEvent for E {
    const TYPE: EventType = EventType::of::<E>();
    const KEYED: bool = E::SPEC.keyed;

    fn receive(step: Step<'_>) -> Result<E, JobError> {
        step.event::<E>()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a collection of events",
    label = "with `collect`, a handler takes every event of the window",
    note = "take a `Vec<E>`, where `E` has `#[event]`"
)]
pub trait Events: Sized {
    const TYPE: EventType;
    const KEYED: bool;

    fn receive(step: Step<'_>) -> Result<Self, JobError>;
}

#[diagnostic::do_not_recommend]
impl<C: IntoIterator<Item: Event> + FromIterator<C::Item>> Events for C {
    const TYPE: EventType = <C::Item as OneEvent>::TYPE;
    const KEYED: bool = <C::Item as OneEvent>::KEYED;

    fn receive(step: Step<'_>) -> Result<C, JobError> {
        step.events::<C::Item, C>()
    }
}

#[diagnostic::on_unimplemented(
    message = "an event handler cannot return `{Self}`",
    label = "return `()` or `Result<(), E>`",
    note = "`E` is any error that a job could return; `valir::JobResult` takes them all"
)]
pub trait EventResult {
    fn outcome(self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<R: Returned> EventResult for R {
    fn outcome(self) -> Outcome {
        self.into_result().map(drop)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a scoped service",
    label = "a service must be `Send + Sync`, since handlers borrow it on any thread",
    note = "use `Arc` in place of `Rc`, and `Mutex` in place of `RefCell`"
)]
pub trait Service {
    const PROVIDES: Type;

    fn share(self) -> Result<Shared, JobError>;
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Service for T {
    const PROVIDES: Type = Type::of::<T>();

    fn share(self) -> Result<Shared, JobError> {
        Ok(Shared::new(self))
    }
}

#[diagnostic::on_unimplemented(
    message = "a `#[scoped]` function cannot return `{Self}`",
    label = "a type whose name ends in `Result` must be a `Result<T, E>`",
    note = "`T` is `Send + Sync`, and `E` is an error that a job could return",
    note = "if this type is the service itself, return it in a `valir::JobResult`"
)]
pub trait ServiceResult {
    const PROVIDES: Type;

    fn share(self) -> Result<Shared, JobError>;
}

#[diagnostic::do_not_recommend]
impl<R: Returned<Output: Service>> ServiceResult for R {
    const PROVIDES: Type = R::Output::PROVIDES;

    fn share(self) -> Result<Shared, JobError> {
        self.into_result()?.share()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    label = "a key must serialize",
    note = "derive `serde::Serialize` for it, or use a value that identifies it"
)]
pub trait Key: Serialize {}

#[diagnostic::do_not_recommend]
impl<K: Serialize + ?Sized> Key for K {}

/// Erases the key's type, so that nothing after this call can fail on it a second time.
pub fn key<'a, K: Key + ?Sized>(key: &'a &K) -> &'a dyn erased_serde::Serialize {
    key
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the size of a limit",
    label = "this must be a whole number"
)]
pub trait Size: TryInto<u32> {}

#[diagnostic::do_not_recommend]
impl<N: TryInto<u32>> Size for N {}

pub fn size(size: impl Size) -> Option<u32> {
    size.try_into().ok()
}

#[diagnostic::on_unimplemented(
    message = "this function cannot rehydrate `{T}`",
    label = "expected an `async fn({T}, valir::Next<'_>) -> valir::Outcome` whose future is `Send`"
)]
pub trait Rehydrate<'a, T> {
    fn wrap(self, value: T, next: Next<'a>) -> BoxFuture<'a, Outcome>;
}

#[diagnostic::do_not_recommend]
impl<'a, T, Hook, Run> Rehydrate<'a, T> for Hook
where
    Hook: FnOnce(T, Next<'a>) -> Run,
    Run: Future<Output = Outcome> + Send + 'a,
{
    fn wrap(self, value: T, next: Next<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(self(value, next))
    }
}

/// Runs `next` inside `hook` if the run has a `T`, and by itself if not.
pub fn rehydrate<'a, T: Context>(
    hook: impl Rehydrate<'a, T> + Send + 'a,
    next: Next<'a>,
) -> BoxFuture<'a, Outcome> {
    Box::pin(async move {
        match Contexts::current_value::<T>() {
            Some(value) => hook.wrap(value, next).await,
            None => next.run().await,
        }
    })
}

#[diagnostic::on_unimplemented(
    message = "this handler's `Ok` does not hold `{Output}`, the output of its job",
    label = "the `Ok` type must be `()` or the job's output",
    note = "a struct job declares its output with `#[job(output = …)]`"
)]
pub trait Yields<Output> {}

#[diagnostic::do_not_recommend]
impl<T, E> Yields<T> for Result<T, E> {}

/// Checks the return type `R` of a `handles` function.
///
/// No bound can say "`()` or the job's output", because the two may be the same type. A call of
/// `fits` instead takes the first of three methods that `R` has, along a chain of `Deref`.
pub struct StepResult<R>(ValuedResult<R>);
pub struct ValuedResult<R>(PhantomData<R>);
pub struct NoResult;

impl<R> StepResult<R> {
    pub const PROBE: Self = Self(ValuedResult(PhantomData));
}

impl<E> StepResult<Result<(), E>> {
    pub fn fits<J, R>(&self) {}
}

impl<T, E> ValuedResult<Result<T, E>> {
    pub fn fits<J: Job, R: Yields<J::Output>>(&self) {}
}

impl NoResult {
    /// [`HandlerResult`] has the say about anything that is not a `Result`.
    pub fn fits<J, R>(&self) {}
}

impl<R> Deref for StepResult<R> {
    type Target = ValuedResult<R>;

    fn deref(&self) -> &ValuedResult<R> {
        &self.0
    }
}

impl<R> Deref for ValuedResult<R> {
    type Target = NoResult;

    fn deref(&self) -> &NoResult {
        &NoResult
    }
}
