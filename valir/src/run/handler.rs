//! What the macros register, and what their adapters call.

pub mod check;

use std::any::{TypeId, type_name};

use futures_util::future::BoxFuture;

use super::{JobContext, Next, Subscribed, wiring::Source};
use crate::model::{
    Body, BoxError, Codecs, Context, ContextSpec, Error, Event, EventSpec, Job, JobError, JobSpec,
    Keys, Location, Outcome, Payload, Shared, SubscriptionSpec,
};

/// One step of a job's chain: a `#[job]` function.
pub struct Handler {
    pub job: JobType,
    /// The step's stored name, by which a retry skips it.
    pub name: &'static str,
    pub order: i32,
    /// Whether this is a `handles` function, which a worker can lack although it links the job.
    pub extends: bool,
    /// The type in the handler's `Ok`.
    pub output: Type,
    /// The `&T` parameters, in order.
    pub needs: &'static [Type],
    pub call: Call,
    pub location: Location,
}

/// An `#[event_handler]` function. Its other fields are those of a [`Handler`].
pub struct Subscriber {
    pub event: EventType,
    pub subscription: SubscriptionSpec,
    pub name: &'static str,
    pub order: i32,
    pub needs: &'static [Type],
    pub call: Call,
    pub location: Location,
}

/// The adapter between a [`Step`] and the user's function.
#[derive(Clone, Copy)]
pub enum Call {
    Async(for<'a> fn(Step<'a>) -> BoxFuture<'a, Outcome>),
    Blocking(fn(Step<'_>) -> Outcome),
}

/// A `#[scoped]` function.
pub struct Provider {
    pub name: &'static str,
    pub provides: Type,
    /// The `&T` parameters, in order.
    pub needs: &'static [Type],
    /// Calls the function and wraps its value with `Shared::new`.
    pub build: for<'a> fn(Step<'a>) -> BoxFuture<'a, Result<Shared, JobError>>,
    pub location: Location,
}

/// The `rehydrate` hook of a `#[context]`.
pub struct Rehydrator {
    pub context: &'static ContextSpec,
    /// Calls the hook with the run's context, or just `next` if the run has none.
    pub call: for<'a> fn(Next<'a>) -> BoxFuture<'a, Outcome>,
}

impl Rehydrator {
    pub const fn of<T: Context>(call: for<'a> fn(Next<'a>) -> BoxFuture<'a, Outcome>) -> Self {
        Self { context: T::SPEC, call }
    }
}

inventory::collect!(Handler);
inventory::collect!(Subscriber);
inventory::collect!(Provider);
inventory::collect!(Rehydrator);

/// A job type, with its type erased.
#[derive(Clone, Copy)]
pub struct JobType {
    pub(crate) spec: &'static JobSpec,
    pub(crate) payload: Type,
    pub(crate) output: Type,
    pub(crate) keys: ReadKeys,
    /// If its jobs are the deliveries of an event.
    pub(crate) subscribed: Option<&'static Subscribed>,
}

/// Computes the keys of a submission that came without its type.
type ReadKeys = fn(&Codecs, &Body, &mut Keys) -> Result<(), Error>;

impl JobType {
    pub const fn of<J: Job>() -> Self {
        Self {
            spec: J::SPEC,
            payload: Type::of::<J>(),
            output: Type::of::<J::Output>(),
            // A function that no constant names is not compiled.
            keys: if J::SPEC.keyed {
                |codecs, body, keys| J::decode(&body.encoded(codecs))?.keys(keys)
            } else {
                no_keys
            },
            subscribed: None,
        }
    }
}

#[expect(clippy::unnecessary_wraps, reason = "it is a `ReadKeys`")]
fn no_keys(_: &Codecs, _: &Body, _: &mut Keys) -> Result<(), Error> {
    Ok(())
}

/// An event type, with its type erased.
pub struct EventType {
    pub(crate) spec: &'static EventSpec,
    pub(crate) ty: Type,
    pub(crate) key: ReadKeys,
}

impl EventType {
    pub const fn of<E: Event>() -> Self {
        Self {
            spec: E::SPEC,
            ty: Type::of::<E>(),
            key: |codecs, body, keys| body.decode::<E>(codecs)?.key(keys),
        }
    }
}

/// A Rust type that a `static` can name.
#[derive(Clone, Copy)]
pub struct Type {
    pub(crate) id: TypeId,
    pub(crate) name: fn() -> &'static str,
}

impl Type {
    pub const fn of<T: ?Sized + 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T> }
    }
}

/// What a handler may return.
pub trait Returned {
    type Output;

    fn into_result(self) -> Result<Self::Output, JobError>;
}

impl Returned for () {
    type Output = ();

    fn into_result(self) -> Outcome {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<BoxError>> Returned for Result<T, E> {
    type Output = T;

    fn into_result(self) -> Result<T, JobError> {
        self.map_err(|error| JobError::from_boxed(error.into()))
    }
}

/// One call of a handler or a provider: where its arguments come from and its result goes.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub(crate) job: &'a JobContext,
    /// One for each of the callee's needs.
    pub(crate) sources: &'a [Source],
}

impl<'a> Step<'a> {
    pub fn payload<J: Job>(self) -> Result<J, Error> {
        self.job.0.record.job(self.job.codecs())
    }

    pub fn event<E: Event>(self) -> Result<E, JobError> {
        Ok(self.job.body().decode(self.job.codecs())?)
    }

    /// Every event that a `collect` gathered, oldest first.
    pub fn events<E: Event, C: FromIterator<E>>(self) -> Result<C, JobError> {
        self.job.0.record.calls().map(|call| Ok(call.decode::<E>(self.job.codecs())?)).collect()
    }

    /// The callee's need number `index`.
    pub fn get<T: ?Sized + 'static>(self, index: usize) -> Result<&'a T, JobError> {
        Ok(self.sources[index].get(self.job)?)
    }

    /// An `Option<&T>` parameter.
    pub fn optional<T: Context>(self) -> Option<&'a T> {
        self.job.contexts().get::<T>()
    }

    /// Takes what a handler returned, and keeps it if it is the job's `Output`.
    pub fn finish<Output: 'static, R: Returned<Output: Payload>>(self, returned: R) -> Outcome {
        let output = returned.into_result()?;
        if TypeId::of::<R::Output>() == TypeId::of::<Output>() {
            self.job.keep_output(&output)?;
        }
        Ok(())
    }
}
