//! The part of a job that no backend looks into.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Codecs, Encoded, Error, Part, Retry};

/// Four byte strings in postcard's encoding, then the payload. They are the name, the codec, the
/// contexts, and the rest of the [`Head`], which most runs never read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Body(#[serde(serialize_with = "as_bytes", deserialize_with = "copied")] Bytes);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Head<'a> {
    pub name: &'a str,
    pub codec: &'a str,
    /// As [`Contexts::seal`](super::Contexts::seal) writes them.
    pub contexts: &'a [u8],
    pub retry: Retry,
    pub idempotency_key: Option<&'a str>,
    /// The id of the event that this job delivers.
    pub event: Option<[u8; 16]>,
}

#[derive(Default)]
struct Sections<'a> {
    name: &'a [u8],
    codec: &'a [u8],
    contexts: &'a [u8],
    /// Empty if all of it is unset.
    rest: &'a [u8],
    payload: &'a [u8],
}

#[derive(Serialize)]
struct ByteString<'a>(#[serde(serialize_with = "as_bytes")] &'a [u8]);

/// The same bytes as serde's default for a slice, written at once.
pub(super) fn as_bytes<S: serde::Serializer>(
    bytes: &[u8],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn copied<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    <&[u8]>::deserialize(deserializer).map(Bytes::copy_from_slice)
}

impl Body {
    pub fn new(head: &Head, payload: &[u8]) -> Self {
        let rest = (head.retry, head.idempotency_key, head.event);
        let rest = if rest == Default::default() {
            Vec::new()
        } else {
            append(&rest, Vec::with_capacity(64))
        };
        let head = (head.name, head.codec, ByteString(head.contexts), ByteString(&rest));
        // A vector with no spare room becomes `Bytes` without another allocation.
        let size = postcard::serialize_with_flavor(&head, postcard::ser_flavors::Size::default());
        let mut bytes = append(&head, Vec::with_capacity(size.unwrap_or(0) + payload.len()));
        bytes.extend_from_slice(payload);
        Self(bytes.into())
    }

    pub fn from_stored(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn stored(&self) -> &[u8] {
        &self.0
    }

    /// It is blank for a damaged record.
    pub fn head(&self) -> Head<'_> {
        let Sections { name, codec, contexts, rest, .. } = self.sections();
        let (retry, idempotency_key, event) = postcard::from_bytes(rest).unwrap_or_default();
        Head { name: text(name), codec: text(codec), contexts, retry, idempotency_key, event }
    }

    pub fn name(&self) -> &str {
        text(self.sections().name)
    }

    /// Quicker than comparing with [`Self::name`], which checks that it is text.
    pub fn has_name(&self, name: &str) -> bool {
        postcard::from_bytes::<&[u8]>(&self.0).is_ok_and(|own| own == name.as_bytes())
    }

    pub fn contexts(&self) -> Bytes {
        self.0.slice_ref(self.sections().contexts)
    }

    /// The payload, or all the bytes of a damaged record.
    pub fn payload(&self) -> &[u8] {
        self.sections().payload
    }

    pub fn decode<T: DeserializeOwned>(&self, codecs: &Codecs) -> Result<T, Error> {
        self.encoded(codecs).whole()
    }

    #[inline]
    pub fn encoded<'a>(&'a self, codecs: &'a Codecs) -> Encoded<'a> {
        let Sections { name, codec, payload, .. } = self.sections();
        Encoded { codecs, part: Part::StoredPayload(name), codec: text(codec), bytes: payload }
    }

    #[inline]
    fn sections(&self) -> Sections<'_> {
        match postcard::take_from_bytes(&self.0) {
            Ok(((name, codec, contexts, rest), payload)) => {
                Sections { name, codec, contexts, rest, payload }
            }
            Err(_) => Sections { payload: &self.0, ..Sections::default() },
        }
    }
}

#[inline]
fn text(bytes: &[u8]) -> &str {
    if bytes.is_empty() { "" } else { str::from_utf8(bytes).unwrap_or_default() }
}

/// Adds one of Valir's own structures to `bytes`.
pub(super) fn append(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("strings, numbers and lists always serialize")
}
