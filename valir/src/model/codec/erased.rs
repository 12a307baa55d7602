//! A codec behind `dyn`, so that a client can hold any, and a type is compiled once for them all.

use erased_serde::Deserializer as Erased;
use serde::{
    Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error as _},
};

use super::{Codec, Part, Shape, explain::explain, fields::Slots};
use crate::model::{BoxError, Error};

pub(super) trait ErasedCodec: Send + Sync {
    fn stored_name(&self) -> &'static str;
    fn encode_erased(&self, value: &dyn erased_serde::Serialize) -> Result<Vec<u8>, BoxError>;
    fn decode_erased(&self, bytes: &[u8], read: &mut Read) -> Result<(), BoxError>;
}

impl<C: Codec> ErasedCodec for C {
    fn stored_name(&self) -> &'static str {
        self.name()
    }

    fn encode_erased(&self, value: &dyn erased_serde::Serialize) -> Result<Vec<u8>, BoxError> {
        self.encode(value)
    }

    fn decode_erased(&self, bytes: &[u8], read: &mut Read) -> Result<(), BoxError> {
        self.decode(bytes, read)
    }
}

/// Bytes, and the codec that wrote them.
pub(super) struct Stored<'a> {
    pub part: Part<'a>,
    pub codec: &'a dyn ErasedCodec,
    pub bytes: &'a [u8],
}

impl Stored<'_> {
    #[inline(never)]
    pub fn whole<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let mut value = None;
        self.read(Read::Whole(&mut |from| {
            value = Some(T::deserialize(from)?);
            Ok(())
        }))?;
        value.ok_or_else(|| self.part.decode_error("the codec did not use its seed"))
    }

    pub fn read(&self, mut read: Read) -> Result<(), Error> {
        let Self { part, codec, bytes } = *self;
        let outcome = codec.decode_erased(bytes, &mut read);
        outcome.map_err(|error| part.decode_error(explain(codec, bytes, &mut read, &error)))
    }
}

/// Deserializes a value of a type that only it knows, and keeps it.
pub(super) enum Read<'a> {
    Whole(&'a mut dyn FnMut(&mut dyn Erased<'_>) -> erased_serde::Result<()>),
    /// Only the fields' types are erased. Erasing a struct takes some sixty functions of its own.
    Fields(&'static Shape, ReadField<'a>),
}

type ReadField<'a> = &'a mut dyn FnMut(usize, &mut dyn Erased<'_>) -> erased_serde::Result<()>;

impl<'de> DeserializeSeed<'de> for &mut Read<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        match self {
            Read::Whole(read) => read(&mut <dyn Erased>::erase(from)).map_err(D::Error::custom),
            Read::Fields(shape, read) => shape.fill(read, from),
        }
    }
}

impl Slots for &mut ReadField<'_> {
    fn fill<'de, D: Deserializer<'de>>(&mut self, index: usize, from: D) -> Result<(), D::Error> {
        self(index, &mut <dyn Erased>::erase(from)).map_err(D::Error::custom)
    }
}
