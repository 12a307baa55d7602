//! Turning values into bytes and back.

mod check;
mod explain;
#[cfg(feature = "msgpack")]
mod msgpack;
mod text;

use std::{any::TypeId, fmt, marker::PhantomData, sync::Arc};

use serde::{
    Serialize,
    de::{DeserializeOwned, DeserializeSeed, Error as _},
};

#[cfg(feature = "msgpack")]
pub use self::msgpack::MessagePack;
use super::{BoxError, Error, limits};

/// A serialization format for payloads, contexts and results.
///
/// Every stored value names its codec, and JSON is always readable, so a fleet can change codec
/// while jobs are waiting. The format must describe itself, as JSON and `MessagePack` do.
///
/// ```
/// use serde::{Serialize, de::DeserializeSeed};
/// use valir::{BoxError, Codec, Json, Valir};
///
/// struct Reversed;
///
/// impl Codec for Reversed {
///     fn name(&self) -> &'static str {
///         "reversed"
///     }
///
///     fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError> {
///         Ok(Json.encode(value)?.into_iter().rev().collect())
///     }
///
///     fn decode<S, T>(&self, bytes: &[u8], seed: S) -> Result<T, BoxError>
///     where
///         S: for<'de> DeserializeSeed<'de, Value = T>,
///     {
///         Json.decode(&bytes.iter().rev().copied().collect::<Vec<_>>(), seed)
///     }
/// }
///
/// let builder = Valir::builder().codec(Reversed);
/// ```
pub trait Codec: Send + Sync + 'static {
    /// The name that is stored with each value. It must never change.
    fn name(&self) -> &'static str;

    /// Serializes `value`.
    fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError>;

    /// Calls `seed.deserialize` with a deserializer over `bytes`.
    fn decode<S, T>(&self, bytes: &[u8], seed: S) -> Result<T, BoxError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>;

    /// Whether all that it writes is UTF-8. The default is that it is not.
    fn is_text(&self) -> bool {
        false
    }

    /// Serializes `value` as text: a text codec's own, or a binary codec's bytes in Base64.
    ///
    /// ```
    /// use valir::{Codec, Json};
    ///
    /// assert_eq!(Json.to_text(&[1, 2])?, "[1,2]");
    /// assert_eq!(Json.from_text::<Vec<u8>>("[1,2]")?, [1, 2]);
    /// # Ok::<(), valir::Error>(())
    /// ```
    fn to_text<T: Serialize + ?Sized>(&self, value: &T) -> Result<String, Error>
    where
        Self: Sized,
    {
        text::write(self, value)
    }

    /// Reads what [`to_text`](Self::to_text) wrote.
    #[expect(clippy::wrong_self_convention, reason = "it is the value that comes from text")]
    fn from_text<T: DeserializeOwned>(&self, text: &str) -> Result<T, Error>
    where
        Self: Sized,
    {
        text::read(self, text)
    }
}

/// The default codec.
#[derive(Debug, Clone, Copy, Default)]
pub struct Json;

impl Codec for Json {
    fn name(&self) -> &'static str {
        "json"
    }

    fn is_text(&self) -> bool {
        true
    }

    fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError> {
        Ok(serde_json::to_vec(value)?)
    }

    fn decode<S, T>(&self, bytes: &[u8], seed: S) -> Result<T, BoxError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        let mut deserializer = serde_json::Deserializer::from_slice(bytes);
        let value = seed.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(value)
    }
}

/// What is being encoded or decoded, for errors.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Payload(&'a str),
    Context(&'a str),
    Result(&'a str),
    Progress(&'a str),
    Key(&'a str),
    Text,
    #[cfg(feature = "cache")]
    Cached(&'a str),
}

impl fmt::Display for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Payload(job) => write!(f, "the payload of {job:?}"),
            Self::Context(name) => write!(f, "the context `{name}`"),
            Self::Result(job) => write!(f, "the result of {job:?}"),
            Self::Progress(job) => write!(f, "the progress of {job:?}"),
            Self::Key(job) => write!(f, "the key of {job:?}"),
            Self::Text => f.write_str("a value as text"),
            #[cfg(feature = "cache")]
            Self::Cached(cache) => write!(f, "a value of the cache {cache:?}"),
        }
    }
}

impl Part<'_> {
    pub fn encode_error(self, cause: impl fmt::Display) -> Error {
        Error::Encode { what: self.to_string(), cause: cause.to_string() }
    }

    fn decode_error(self, cause: impl fmt::Display) -> Error {
        Error::Decode { what: self.to_string(), cause: cause.to_string() }
    }

    fn decode<T: DeserializeOwned>(
        self,
        codec: &dyn ErasedCodec,
        bytes: &[u8],
    ) -> Result<T, Error> {
        let mut value = None;
        let read = &mut |deserializer: &mut dyn erased_serde::Deserializer<'_>| {
            value = Some(T::deserialize(deserializer)?);
            Ok(())
        };
        if let Err(error) = codec.decode_erased(bytes, read) {
            return Err(self.decode_error(explain::explain(codec, bytes, read, &error)));
        }
        value.ok_or_else(|| self.decode_error("the codec did not use its seed"))
    }

    /// Refuses a value that would not come back as it went in.
    pub fn check<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        check::check(value).map_err(|cause| self.encode_error(cause))
    }
}

/// The codec that a client writes with, and all that it reads.
#[derive(Clone, Default)]
pub(crate) struct Codecs {
    /// `None` is JSON, which is called directly.
    writer: Option<Arc<dyn ErasedCodec>>,
    readers: Vec<Arc<dyn ErasedCodec>>,
    /// What is wrong with a codec's name, which connecting reports.
    fault: Option<Error>,
}

/// JSON is stored under the empty name, which costs a record nothing.
const JSON: &str = "";
const MESSAGE_PACK: &str = "msgpack";

impl Codecs {
    pub fn write_with(&mut self, codec: impl Codec) {
        let is_json = codec.name() == Json.name();
        self.read_with(codec);
        self.writer = self.readers.last().filter(|_| !is_json).cloned();
    }

    pub fn read_with(&mut self, codec: impl Codec) {
        self.fault = self.fault.take().or(check_name(&codec).err());
        self.readers.push(Arc::new(codec));
    }

    pub fn check(&self) -> Result<(), Error> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// The stored name of the codec that [`Self::encode`] uses.
    pub fn name(&self) -> &'static str {
        self.writer.as_ref().map_or(JSON, |codec| codec.stored_name())
    }

    pub fn encode<T: Serialize + ?Sized>(&self, part: Part, value: &T) -> Result<Vec<u8>, Error> {
        part.check(value)?;
        match &self.writer {
            None => Json.encode(value),
            Some(codec) => codec.encode_erased(&value),
        }
        .map_err(|cause| part.encode_error(cause))
    }

    pub fn decode<T: DeserializeOwned>(
        &self,
        part: Part,
        codec: &str,
        bytes: &[u8],
    ) -> Result<T, Error> {
        self.decode_as(|| part, codec, bytes)
    }

    /// `part` is asked for only if there is an error.
    #[inline]
    pub fn decode_as<'a, T: DeserializeOwned>(
        &self,
        part: impl FnOnce() -> Part<'a>,
        codec: &str,
        bytes: &[u8],
    ) -> Result<T, Error> {
        if codec == JSON
            && let Ok(value) = Json.decode(bytes, PhantomData::<T>)
        {
            return Ok(value);
        }
        self.decode_erased(part(), codec, bytes)
    }

    #[inline(never)]
    fn decode_erased<T: DeserializeOwned>(
        &self,
        part: Part,
        codec: &str,
        bytes: &[u8],
    ) -> Result<T, Error> {
        match self.reader(codec) {
            Some(reader) => part.decode(reader, bytes),
            None if codec == MESSAGE_PACK => Err(part.decode_error(
                "it was written with MessagePack, which needs the feature `msgpack` of `valir`",
            )),
            None => Err(part.decode_error(format_args!(
                "it was written with the codec {codec:?}, which this process lacks"
            ))),
        }
    }

    fn reader(&self, name: &str) -> Option<&dyn ErasedCodec> {
        if name == JSON {
            return Some(&Json);
        }
        #[cfg(feature = "msgpack")]
        if name == MESSAGE_PACK {
            return Some(&MessagePack);
        }
        self.readers.iter().find(|codec| codec.stored_name() == name).map(Arc::as_ref)
    }
}

/// Under a built-in codec's name, a user's own would be passed over without a word.
fn check_name<C: Codec>(codec: &C) -> Result<(), Error> {
    const BUILT_IN: &[TypeId] = &[
        TypeId::of::<Json>(),
        #[cfg(feature = "msgpack")]
        TypeId::of::<MessagePack>(),
    ];
    let name = codec.name();
    if [Json.name(), MESSAGE_PACK].contains(&name) && !BUILT_IN.contains(&TypeId::of::<C>()) {
        return Err(Error::Invalid(format!(
            "the codec name {name:?} belongs to a built-in codec; choose another"
        )));
    }
    limits::check_name("the codec's name", name)
}

/// Deserializes one value of a type that only it knows.
type Read<'a> =
    &'a mut dyn FnMut(&mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<()>;

trait ErasedCodec: Send + Sync {
    fn stored_name(&self) -> &'static str;
    fn encode_erased(&self, value: &dyn erased_serde::Serialize) -> Result<Vec<u8>, BoxError>;
    fn decode_erased(&self, bytes: &[u8], read: Read) -> Result<(), BoxError>;
}

impl<C: Codec> ErasedCodec for C {
    fn stored_name(&self) -> &'static str {
        self.name()
    }

    fn encode_erased(&self, value: &dyn erased_serde::Serialize) -> Result<Vec<u8>, BoxError> {
        self.encode(value)
    }

    fn decode_erased(&self, bytes: &[u8], read: Read) -> Result<(), BoxError> {
        self.decode(bytes, Seed(read))
    }
}

struct Seed<'a>(Read<'a>);

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        (self.0)(&mut <dyn erased_serde::Deserializer>::erase(deserializer))
            .map_err(D::Error::custom)
    }
}
