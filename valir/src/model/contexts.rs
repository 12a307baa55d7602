//! The contexts in scope.

use std::{
    any::TypeId,
    sync::{Arc, LazyLock, OnceLock},
};

use bytes::Bytes;
use foldhash::HashMap;

use super::{
    Codecs, Context, ContextSpec, ContextType, Error, Linked, Shared, limits,
    sealed::{TYPES, append_stored, each_stored},
};

tokio::task_local! {
    static CURRENT: Contexts;
}

#[cfg(feature = "otel")]
static JSON: LazyLock<Codecs> = LazyLock::new(Codecs::default);

type CaptureHook = fn(&mut Contexts);

static CAPTURE_HOOKS: LazyLock<Vec<CaptureHook>> =
    LazyLock::new(|| inventory::iter::<ContextType>().filter_map(|ty| ty.capture).collect());

/// What each job type's handlers borrow.
static BORROWED: LazyLock<HashMap<TypeId, Vec<&ContextSpec>>> = LazyLock::new(|| {
    let mut borrowed = HashMap::<_, Vec<_>>::default();
    for (job, context) in Linked::contexts() {
        borrowed.entry(job).or_default().push(context);
    }
    borrowed
});

/// Runs `future` with the contexts that are in scope now, wherever it is polled.
///
/// A spawned task starts with no context; this carries it over.
///
/// ```
/// #[valir::context(isolate)]
/// struct Tenant(u64);
///
/// # #[tokio::main] async fn main() {
/// let task = Tenant(7).sync_scope(|| {
///     tokio::spawn(valir::with_current_context(async { Tenant::current() }))
/// });
/// assert_eq!(task.await.unwrap().unwrap().0, 7);
/// # }
/// ```
pub fn with_current_context<F: Future>(future: F) -> impl Future<Output = F::Output> {
    Contexts::capture().scope(future)
}

/// Adds `value` to the contexts that surround `future` when it is first polled.
pub async fn scope<T: Context, F: Future>(value: T, future: F) -> F::Output {
    Contexts::current().with(value).scope(future).await
}

/// An immutable set of contexts, at most one of each type.
#[derive(Clone, Default)]
#[doc(hidden)]
pub struct Contexts(Option<Arc<Set>>);

struct Set {
    entries: Vec<Entry>,
    /// Under the first codec that was asked for. Each entry names its codec, so any client reads it.
    sealed: OnceLock<Vec<u8>>,
}

#[derive(Clone)]
enum Entry {
    Known {
        spec: &'static ContextSpec,
        id: TypeId,
        value: Shared,
        origin: Origin,
    },
    /// Of a type that this process does not link. It is passed on as it came.
    Foreign(Bytes),
}

#[derive(Clone)]
enum Origin {
    /// Made here; the function appends its stored form.
    Local(Append),
    /// Came with a job. Passing on these bytes keeps fields that only newer code knows.
    Stored(Bytes),
}

type Append = fn(&Shared, &Codecs, Vec<u8>) -> Result<Vec<u8>, Error>;

impl Contexts {
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    pub fn current_value<T: Context>() -> Option<T> {
        Self::current().get().cloned()
    }

    #[must_use]
    pub fn with<T: Context>(self, value: T) -> Self {
        self.with_stored_as(value, append_stored::<T>)
    }

    /// Adds a context of Valir's own. It is stored as JSON, so that every process can read it.
    #[cfg(feature = "otel")]
    pub(super) fn with_own<T: Context>(self, value: T) -> Self {
        self.with_stored_as(value, |value, _, sealed| append_stored::<T>(value, &JSON, sealed))
    }

    /// Reads such a context alone, which runs none of the user's code.
    #[cfg(feature = "otel")]
    pub(super) fn unseal_own<T: Context>(sealed: &[u8]) -> Option<T> {
        let (stored, _) = each_stored(sealed).flatten().find(|(it, _)| it.name == T::SPEC.name)?;
        JSON.decode(super::Part::Context(stored.name), stored.codec, stored.value).ok()
    }

    fn with_stored_as<T: Context>(self, value: T, append: Append) -> Self {
        let id = TypeId::of::<T>();
        let others = self.entries().iter().filter(|entry| !entry.is(id)).cloned();
        let origin = Origin::Local(append);
        let entry = Entry::Known { spec: T::SPEC, id, value: Shared::new(value), origin };
        Self::from_entries(others.chain([entry]).collect())
    }

    /// Asks `capture` for a `T`, unless there is one already.
    pub fn fill<T: Context>(&mut self, capture: fn() -> Option<T>) {
        if self.get::<T>().is_none()
            && let Some(value) = capture()
        {
            *self = self.clone().with(value);
        }
    }

    pub fn scope<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, future)
    }

    pub fn sync_scope<R>(self, work: impl FnOnce() -> R) -> R {
        CURRENT.sync_scope(self, work)
    }

    /// What is in scope, and what the `capture` hooks add.
    pub(crate) fn capture() -> Self {
        let mut contexts = Self::current();
        CAPTURE_HOOKS.iter().for_each(|hook| hook(&mut contexts));
        contexts
    }

    /// These contexts, with those of `explicit` in place of any of the same type.
    pub(crate) fn overlaid(self, explicit: &Self) -> Self {
        if explicit.0.is_none() {
            return self;
        }
        let replaced = |entry: &&Entry| matches!(entry, Entry::Known { id, .. } if explicit.find(*id).is_some());
        let kept = self.entries().iter().filter(|entry| !replaced(entry));
        Self::from_entries(kept.chain(explicit.entries()).cloned().collect())
    }

    pub(crate) fn get<T: ?Sized + 'static>(&self) -> Option<&T> {
        self.find(TypeId::of::<T>())?.get()
    }

    pub(crate) fn find(&self, wanted: TypeId) -> Option<&Shared> {
        self.entries().iter().find_map(|entry| match entry {
            Entry::Known { id, value, .. } if *id == wanted => Some(value),
            _ => None,
        })
    }

    /// The first context that the job type needs and this set lacks.
    pub(crate) fn lacking(
        &self,
        job: TypeId,
        declared: &[&'static ContextSpec],
    ) -> Option<&'static str> {
        let borrowed = BORROWED.get(&job).map_or(&[][..], Vec::as_slice);
        let has = |name: &str| self.specs().any(|spec| spec.name == name);
        declared.iter().chain(borrowed).map(|spec| spec.name).find(|name| !has(name))
    }

    /// The stored form, which is computed once for a set.
    pub(crate) fn seal(&self, codecs: &Codecs) -> Result<&[u8], Error> {
        let Some(set) = &self.0 else { return Ok(&[]) };
        if let Some(sealed) = set.sealed.get() {
            return Ok(sealed);
        }
        self.check_names()?;
        let mut sealed = Vec::new();
        for entry in &set.entries {
            match entry {
                Entry::Known { value, origin: Origin::Local(append), .. } => {
                    sealed = append(value, codecs, sealed)?;
                }
                Entry::Known { origin: Origin::Stored(bytes), .. } | Entry::Foreign(bytes) => {
                    sealed.extend_from_slice(bytes);
                }
            }
        }
        limits::check_size("the context", sealed.len(), limits::CONTEXT)?;
        Ok(set.sealed.get_or_init(|| sealed))
    }

    pub(crate) fn unseal(sealed: &Bytes, codecs: &Codecs) -> Result<Self, Error> {
        if sealed.is_empty() {
            return Ok(Self::default());
        }
        let mut entries = Vec::with_capacity(2);
        for stored in each_stored(sealed) {
            let (stored, bytes) = stored?;
            let bytes = sealed.slice_ref(bytes);
            entries.push(match TYPES.get(stored.name) {
                Some(ty) => {
                    let value = (ty.decode)(codecs, stored.codec, stored.value)?;
                    Entry::Known { spec: ty.spec, id: ty.id, value, origin: Origin::Stored(bytes) }
                }
                None => Entry::Foreign(bytes),
            });
        }
        Ok(Self::from_entries(entries))
    }

    fn check_names(&self) -> Result<(), Error> {
        for (index, spec) in self.specs().enumerate() {
            if let Some(twin) = self.specs().take(index).find(|twin| twin.name == spec.name) {
                return Err(Error::Invalid(format!(
                    "the contexts at {} and {} are both named `{}`; give one a `name = \"…\"`",
                    twin.location, spec.location, spec.name
                )));
            }
        }
        Ok(())
    }

    fn from_entries(entries: Vec<Entry>) -> Self {
        Self(Some(Arc::new(Set { entries, sealed: OnceLock::new() })))
    }

    fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |set| &set.entries)
    }

    fn specs(&self) -> impl Iterator<Item = &'static ContextSpec> {
        self.entries().iter().filter_map(|entry| match entry {
            Entry::Known { spec, .. } => Some(*spec),
            Entry::Foreign(_) => None,
        })
    }
}

impl Entry {
    fn is(&self, wanted: TypeId) -> bool {
        matches!(self, Self::Known { id, .. } if *id == wanted)
    }
}
