//! The stored form of a set of contexts, and what can be read from it without their types.

use std::{borrow::Cow, sync::LazyLock};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Codecs, Context, ContextSpec, ContextType, Error, Keying, Part, Shared, body, keys};

/// Identities are part of every key, so they are kept short.
const LONGEST_IDENTITY: usize = 64;

/// The name of the context that carries a trace. A process without `otel` only passes it on.
pub(super) const TRACE: &str = "valir.trace";

/// Context types by name and alias.
pub(super) static TYPES: LazyLock<HashMap<&str, &ContextType>> = LazyLock::new(|| {
    let names = |ty: &'static ContextType| {
        ty.spec.aliases.iter().chain([&ty.spec.name]).map(move |name| (*name, ty))
    };
    inventory::iter::<ContextType>().flat_map(names).collect()
});

/// One context as stored. A set is these, one after another.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored<'a> {
    pub name: &'a str,
    keying: Keying,
    /// What an `isolate` context adds to keys: the same under every codec.
    #[serde(borrow)]
    identity: Cow<'a, str>,
    pub codec: &'a str,
    #[serde(serialize_with = "body::as_bytes")]
    pub value: &'a [u8],
}

/// What the sealed contexts add to a key: each `isolate` one's name and identity, by name.
pub(super) fn isolation(sealed: &[u8]) -> Result<Vec<(&str, Cow<'_, str>)>, Error> {
    let mut isolation = Vec::new();
    for stored in each_stored(sealed) {
        let (stored, _) = stored?;
        match stored.keying {
            Keying::Isolate => isolation.push((stored.name, stored.identity)),
            Keying::Shared => {}
            Keying::Undecided => {
                return Err(Error::UndecidedContext { context: stored.name.into() });
            }
        }
    }
    isolation.sort_unstable();
    Ok(isolation)
}

/// Text that tells the values of one context apart, under any codec. It is empty if there is none.
pub(super) fn identity(sealed: &[u8], name: &str, codecs: &Codecs) -> Result<String, Error> {
    for stored in each_stored(sealed) {
        let (stored, _) = stored?;
        if TYPES.get(stored.name).map_or(stored.name, |ty| ty.spec.name) != name {
            continue;
        }
        if stored.keying == Keying::Isolate {
            return Ok(stored.identity.into());
        }
        let part = Part::Context(name);
        let value: serde_json::Value = codecs.decode(part, stored.codec, stored.value)?;
        return keys::canonical(part, &value, LONGEST_IDENTITY);
    }
    Ok(String::new())
}

/// The name, the codec and the encoded value of each context that is whole.
pub(crate) fn stored_contexts(sealed: &[u8]) -> impl Iterator<Item = (&str, &str, &[u8])> {
    each_stored(sealed).flatten().map(|(stored, _)| (stored.name, stored.codec, stored.value))
}

/// A sealed set without its trace, which differs between requests that are otherwise the same.
pub(super) fn untraced(sealed: &[u8]) -> Vec<u8> {
    let others = each_stored(sealed).flatten().filter(|(stored, _)| stored.name != TRACE);
    others.flat_map(|(_, bytes)| bytes).copied().collect()
}

/// Each context of a sealed set, with the bytes that it takes up.
pub(super) fn each_stored(
    mut rest: &[u8],
) -> impl Iterator<Item = Result<(Stored<'_>, &[u8]), Error>> {
    std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
        Some(match postcard::take_from_bytes(bytes) {
            Ok((stored, after)) => {
                rest = after;
                Ok((stored, &bytes[..bytes.len() - after.len()]))
            }
            Err(_) => {
                Err(Error::Decode { what: "the context".into(), cause: "it is damaged".into() })
            }
        })
    })
}

pub(super) fn append_stored<T: Context>(
    value: &Shared,
    codecs: &Codecs,
    sealed: Vec<u8>,
) -> Result<Vec<u8>, Error> {
    let Some(value) = value.get::<T>() else { return Ok(sealed) };
    let ContextSpec { name, keying, .. } = *T::SPEC;
    let part = Part::Context(name);
    let identity = match keying {
        Keying::Isolate => keys::canonical(part, value, LONGEST_IDENTITY)?.into(),
        Keying::Shared | Keying::Undecided => "".into(),
    };
    let value = &codecs.encode(part, value)?;
    Ok(body::append(&Stored { name, keying, identity, codec: codecs.name(), value }, sealed))
}
