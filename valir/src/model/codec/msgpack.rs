//! The `MessagePack` codec.

use serde::{Serialize, de::DeserializeSeed};

use super::{Codec, MESSAGE_PACK};
use crate::model::{BoxError, limits::NESTING};

/// A binary codec whose values are smaller than JSON's. It needs the feature `msgpack`, and a
/// process that has the feature always reads it.
///
/// ```
/// let builder = valir::Valir::builder().codec(valir::MessagePack);
/// ```
// Fields go by name, so that a type can gain and lose them as it can under JSON. Types that have a
// compact form (addresses, UUIDs) use their readable one, which is the only one that serde can
// read back inside a tagged enum or a flattened struct.
#[derive(Debug, Clone, Copy, Default)]
pub struct MessagePack;

impl Codec for MessagePack {
    fn name(&self) -> &'static str {
        MESSAGE_PACK
    }

    fn encode<T: Serialize + ?Sized>(&self, value: &T) -> Result<Vec<u8>, BoxError> {
        let mut bytes = Vec::with_capacity(128);
        let serializer = rmp_serde::Serializer::new(&mut bytes);
        value.serialize(&mut serializer.with_struct_map().with_human_readable())?;
        Ok(bytes)
    }

    fn decode<S, T>(&self, mut bytes: &[u8], seed: S) -> Result<T, BoxError>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        let mut deserializer = rmp_serde::Deserializer::new(&mut bytes).with_human_readable();
        deserializer.set_max_depth(NESTING + 1);
        let value = seed.deserialize(&mut deserializer)?;
        if bytes.is_empty() { Ok(value) } else { Err("bytes follow the value".into()) }
    }
}
