//! Which codec writes a value, and which reads it. JSON is called directly, and any other is erased.

use std::{any::TypeId, marker::PhantomData, sync::Arc};

use serde::{Deserializer, Serialize, de::DeserializeOwned};

#[cfg(feature = "msgpack")]
use super::MessagePack;
use super::{
    Codec, Json, MESSAGE_PACK, Part, Shape,
    erased::{ErasedCodec, Read, Stored},
    fields::{Keys, Slots, Struct},
};
use crate::model::{Error, limits};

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
        Encoded { codecs: self, part, codec, bytes }.whole()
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

/// A stored value, for its type to read.
#[doc(hidden)]
pub struct Encoded<'a> {
    pub(crate) codecs: &'a Codecs,
    pub(crate) part: Part<'a>,
    /// The stored name of the codec that wrote it.
    pub(crate) codec: &'a str,
    pub(crate) bytes: &'a [u8],
}

impl Encoded<'_> {
    #[inline]
    pub(crate) fn whole<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if self.codec == JSON
            && let Ok(value) = Json.decode(self.bytes, PhantomData::<T>)
        {
            return Ok(value);
        }
        self.stored()?.whole()
    }

    /// The same for a struct that is taken field by field.
    #[inline]
    pub fn fill(&self, shape: &'static Shape, mut slots: impl Slots) -> Result<(), Error> {
        if self.codec == JSON {
            let mut json = serde_json::Deserializer::from_slice(self.bytes);
            let visitor = Struct { shape, slots: &mut slots, keys: Keys::Bytes };
            if json.deserialize_map(visitor).is_ok() && json.end().is_ok() {
                return Ok(());
            }
        }
        self.stored()?.read(Read::Fields(shape, &mut |index, from| slots.fill(index, from)))
    }

    fn stored(&self) -> Result<Stored<'_>, Error> {
        let Self { codecs, part, codec, bytes } = *self;
        match codecs.reader(codec) {
            Some(codec) => Ok(Stored { part, codec, bytes }),
            None if codec == MESSAGE_PACK => Err(part.decode_error(
                "it was written with MessagePack, which needs the feature `msgpack` of `valir`",
            )),
            None => Err(part.decode_error(format_args!(
                "it was written with the codec {codec:?}, which this process lacks"
            ))),
        }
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
