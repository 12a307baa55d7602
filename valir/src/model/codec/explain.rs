//! Says why bytes did not decode: the field and the expected type, never the value.

use serde::de::{self, DeserializeSeed, Visitor, value};
use serde_path_to_error::{Segment, Track};

use super::erased::{ErasedCodec, Read};
use crate::model::BoxError;

pub(super) fn explain(
    codec: &dyn ErasedCodec,
    bytes: &[u8],
    read: &mut Read,
    error: &BoxError,
) -> String {
    let reason = without_values(&error.to_string());
    match field_at_fault(codec, bytes, read) {
        Some(field) => format!("field `{field}`: {reason}"),
        None => reason,
    }
}

/// Reads again, tracking the path. Only its first step is named, and only if the type declares
/// it: any other step may be the key of a map, which is the user's data.
fn field_at_fault(codec: &dyn ErasedCodec, bytes: &[u8], read: &mut Read) -> Option<&'static str> {
    let mut track = Track::new();
    let tracked = &mut |deserializer: &mut dyn erased_serde::Deserializer<'_>| {
        read.deserialize(serde_path_to_error::Deserializer::new(deserializer, &mut track))
    };
    codec.decode_erased(bytes, &mut Read::Whole(tracked)).err()?;
    let Segment::Map { key } = track.path().iter().next()?.clone() else { return None };

    let mut fields: &[&str] = &[];
    read.deserialize(Names(&mut fields)).err()?;
    fields.iter().copied().find(|field| *field == key)
}

/// Keeps the parts of serde's standard messages that come from the type. Any other message was
/// written by a format or a `Deserialize` impl, and may quote the value.
fn without_values(message: &str) -> String {
    const FROM_THE_TYPE: [&str; 4] =
        ["missing field", "duplicate field", "invalid length", "data did not match any variant"];
    const BEFORE_A_VALUE: [&str; 4] =
        ["invalid type", "invalid value", "unknown variant", "unknown field"];

    let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
    if FROM_THE_TYPE.iter().any(|start| message.starts_with(start)) {
        return message.to_owned();
    }
    let kind = BEFORE_A_VALUE.iter().find(|start| message.starts_with(**start));
    match (kind, message.rsplit_once(", expected ")) {
        (Some(kind), Some((_, expected))) => format!("{kind}, expected {expected}"),
        _ => "the data is malformed, or its type refused it".to_owned(),
    }
}

/// A deserializer that only notes which fields a struct asks for.
struct Names<'a>(&'a mut &'static [&'static str]);

impl<'de> de::Deserializer<'de> for Names<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the fields are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
