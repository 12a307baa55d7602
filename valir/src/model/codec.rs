//! Turning values into bytes and back.

mod check;
mod codecs;
mod erased;
mod explain;
mod fields;
#[cfg(feature = "msgpack")]
mod msgpack;
mod text;

use std::fmt;

use serde::{
    Serialize,
    de::{DeserializeOwned, DeserializeSeed},
};

pub(crate) use self::codecs::Codecs;
#[cfg(feature = "msgpack")]
pub use self::msgpack::MessagePack;
pub use self::{
    codecs::Encoded,
    fields::{Field, Shape, filled},
};
use super::{BoxError, Error};

const MESSAGE_PACK: &str = "msgpack";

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
    /// The same, by a name that a run has no need to check for being text.
    StoredPayload(&'a [u8]),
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
            Self::StoredPayload(job) => Part::Payload(&String::from_utf8_lossy(job)).fmt(f),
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

    /// Refuses a value that would not come back as it went in.
    pub fn check<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        check::check(value).map_err(|cause| self.encode_error(cause))
    }
}
