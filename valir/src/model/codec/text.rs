//! A codec's bytes as text: as they are if they are UTF-8 by design, and otherwise in Base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, de::DeserializeOwned};

use super::{Codec, Part, erased::Stored};
use crate::model::Error;

pub(super) fn write<T: Serialize + ?Sized>(codec: &impl Codec, value: &T) -> Result<String, Error> {
    Part::Text.check(value)?;
    let bytes = codec.encode(value).map_err(|cause| Part::Text.encode_error(cause))?;
    if codec.is_text() {
        return String::from_utf8(bytes).map_err(|cause| Part::Text.encode_error(cause));
    }
    Ok(BASE64_STANDARD.encode(bytes))
}

pub(super) fn read<T: DeserializeOwned>(codec: &impl Codec, text: &str) -> Result<T, Error> {
    if codec.is_text() {
        return Stored { part: Part::Text, codec, bytes: text.as_bytes() }.whole();
    }
    let not_base64 = |_| Part::Text.decode_error("the text of a binary codec must be Base64");
    let bytes = &BASE64_STANDARD.decode(text.trim()).map_err(not_base64)?;
    Stored { part: Part::Text, codec, bytes }.whole()
}
