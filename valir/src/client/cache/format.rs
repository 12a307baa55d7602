//! Values as a cache stores them: JSON as it is, and anything else after its codec's name.

use std::{any::TypeId, marker::PhantomData};

use bytes::Bytes;

use crate::{
    backend::cache::Entry,
    client::builder::Config,
    model::{Codecs, Error, Part, Payload, limits},
};

/// Comes before and after a codec's name. Neither JSON nor a name holds it.
const MARK: u8 = 0xFF;

pub(super) struct Format<T> {
    pub cache: String,
    codecs: Codecs,
    limit: usize,
    values: PhantomData<fn(T) -> T>,
}

impl<T: Payload> Format<T> {
    pub fn new(cache: String, config: &Config) -> Self {
        // Redis can add to a number only in decimal, which is its JSON.
        let is_counter = TypeId::of::<T>() == TypeId::of::<i64>();
        let codecs = if is_counter { Codecs::default() } else { config.codecs.clone() };
        Self { cache, codecs, limit: config.max_payload, values: PhantomData }
    }

    pub fn encode(&self, value: &T) -> Result<Bytes, Error> {
        let part = Part::Cached(&self.cache);
        let bytes = self.codecs.encode(part, value)?;
        limits::check_size(part, bytes.len(), self.limit)?;
        Ok(match self.codecs.name() {
            "" => bytes.into(),
            codec => [&[MARK], codec.as_bytes(), &[MARK], &bytes].concat().into(),
        })
    }

    /// What does not decode is a miss: an earlier release may have stored another type.
    pub fn decode(&self, entry: &Entry) -> Option<T> {
        let (codec, bytes) = match &entry.bytes[..] {
            _ if !entry.is_value() => return None,
            [MARK, named @ ..] => {
                let mut parts = named.splitn(2, |byte| *byte == MARK);
                (str::from_utf8(parts.next()?).ok()?, parts.next()?)
            }
            json => ("", json),
        };
        let value = self.codecs.decode(Part::Cached(&self.cache), codec, bytes);
        value.inspect_err(|error| tracing::warn!(%error, "a cached value counts as a miss")).ok()
    }
}
