//! Context types, as `#[context]` describes them.

use std::any::TypeId;

use serde::{Deserialize, Serialize};

use super::{Codecs, Contexts, Error, Location, Payload, Shared, codec::Part};

/// A value that follows work from the code that enqueued it into the handler.
/// [`#[context]`](macro@crate::context) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a context",
    note = "put `#[context]` on `{Self}`",
    note = "only a context can be optional: a handler takes state or a scoped service as `&{Self}`"
)]
pub trait Context: Payload + Clone + Sync {
    #[doc(hidden)]
    const SPEC: &'static ContextSpec;
}

/// The options of a context type.
#[derive(Debug)]
#[doc(hidden)]
pub struct ContextSpec {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub keying: Keying,
    pub location: Location,
}

/// Whether a context keeps keyed jobs apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub enum Keying {
    /// The user has not said, so no key can be made under it.
    Undecided,
    Isolate,
    Shared,
}

/// A context type, with its type erased. Each is registered.
#[doc(hidden)]
pub struct ContextType {
    pub(crate) spec: &'static ContextSpec,
    pub(crate) id: TypeId,
    pub(crate) decode: fn(&Codecs, &str, &[u8]) -> Result<Shared, Error>,
    /// The `capture` hook: adds the value that another library keeps, if it has one.
    pub(crate) capture: Option<fn(&mut Contexts)>,
}

inventory::collect!(ContextType);

impl ContextType {
    pub const fn of<T: Context>(capture: Option<fn(&mut Contexts)>) -> Self {
        Self {
            spec: T::SPEC,
            id: TypeId::of::<T>(),
            decode: |codecs, codec, bytes| {
                let value: T = codecs.decode(Part::Context(T::SPEC.name), codec, bytes)?;
                Ok(Shared::new(value))
            },
            capture,
        }
    }
}
