//! The part of a job that no backend looks into.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Codecs, Error, Part, Retry};

/// A [`Head`] in postcard's encoding, then the payload.
#[derive(Debug, Clone, Default)]
pub(crate) struct Body(Bytes);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Head<'a> {
    pub name: &'a str,
    pub codec: &'a str,
    pub retry: Retry,
    pub idempotency_key: Option<&'a str>,
    /// The id of the event that this job delivers.
    pub event: Option<[u8; 16]>,
    /// As [`Contexts::seal`](super::Contexts::seal) writes them.
    #[serde(serialize_with = "as_bytes")]
    pub contexts: &'a [u8],
}

/// The same bytes as serde's default for a slice, written at once.
pub(super) fn as_bytes<S: serde::Serializer>(
    bytes: &[u8],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl Body {
    pub fn new(head: &Head, payload: &[u8]) -> Self {
        // A vector with no spare room becomes `Bytes` without another allocation.
        let size = postcard::serialize_with_flavor(head, postcard::ser_flavors::Size::default());
        let mut bytes = append(head, Vec::with_capacity(size.unwrap_or(0) + payload.len()));
        bytes.extend_from_slice(payload);
        Self(bytes.into())
    }

    pub fn from_stored(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn stored(&self) -> &[u8] {
        &self.0
    }

    /// The head and the payload, or `None` if something else overwrote the record.
    pub fn open(&self) -> Option<(Head<'_>, &[u8])> {
        postcard::take_from_bytes(&self.0).ok()
    }

    /// The head, which is blank for a damaged record.
    pub fn head(&self) -> Head<'_> {
        self.open().unwrap_or_default().0
    }

    /// The job's name alone, which is the head's first field.
    pub fn name(&self) -> &str {
        postcard::from_bytes(&self.0).unwrap_or_default()
    }

    /// Quicker than comparing with [`Self::name`], which checks that it is text.
    pub fn has_name(&self, name: &str) -> bool {
        postcard::from_bytes::<&[u8]>(&self.0).is_ok_and(|own| own == name.as_bytes())
    }

    /// The payload, or all the bytes of a damaged record.
    pub fn payload(&self) -> &[u8] {
        self.open().map_or(&self.0, |(_, payload)| payload)
    }

    pub fn decode<T: DeserializeOwned>(&self, codecs: &Codecs) -> Result<T, Error> {
        let (head, payload) = self.open().unwrap_or_default();
        codecs.decode(Part::Payload(head.name), head.codec, payload)
    }
}

/// Adds one of Valir's own structures to `bytes`.
pub(super) fn append(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("strings, numbers and lists always serialize")
}
