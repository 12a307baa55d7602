//! Payloads, contexts and progress as text, without their types, and with secrets left out.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::Inspector;
use crate::model::{Body, Part, limits::NESTING};

pub(super) type Hides = dyn Fn(&str, &str) -> bool + Send + Sync;

const REDACTED: &str = "[redacted]";

/// An encoded value, made readable.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Content {
    /// The value, in its `form`.
    pub text: String,
    /// How to read `text`.
    pub form: Form,
    /// The size of the stored value, in bytes.
    pub size: usize,
}

/// What the text of a [`Content`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// JSON, also for a value that another codec wrote.
    Json,
    /// Text that is not JSON.
    Text,
    /// Other bytes, in Base64.
    Base64,
    /// The start of a large payload, which is all that a list reads of it.
    Start,
    /// Nothing of the value: it cannot be read as fields, so it could not be redacted.
    Hidden,
}

impl Content {
    /// The text, over several lines if it is JSON.
    pub fn pretty(&self) -> Cow<'_, str> {
        let json = serde_json::from_str(&self.text).ok().filter(|_| self.form == Form::Json);
        let pretty = json.and_then(|json| serde_json::to_string_pretty(&tree(json, None, 0)).ok());
        pretty.map_or(Cow::Borrowed(&self.text), Cow::Owned)
    }
}

/// Leaves out the text, which does not belong in logs.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Content");
        fields.field("form", &self.form).field("size", &self.size).finish_non_exhaustive()
    }
}

impl Inspector {
    /// `cut` bytes are missing from the body's end.
    pub(super) fn payload(&self, body: &Body, cut: usize) -> Content {
        let (head, bytes) = (body.head(), body.payload());
        let size = bytes.len() + cut;
        match cut {
            0 => self.content((head.name, "payload"), head.codec, bytes),
            _ if self.hides.is_some() => hidden(size),
            _ => Content { text: String::from_utf8_lossy(bytes).into(), form: Form::Start, size },
        }
    }

    pub(super) fn contexts(&self, body: &Body) -> Vec<(String, Content)> {
        let head = body.head();
        let read = |(name, codec, bytes): (&str, _, _)| {
            (name.into(), self.content((head.name, name), codec, bytes))
        };
        crate::model::stored_contexts(head.contexts).map(read).collect()
    }

    pub(super) fn content(&self, (job, field): (&str, &str), codec: &str, bytes: &[u8]) -> Content {
        let size = bytes.len();
        let json = if codec.is_empty() {
            serde_json::from_slice::<Box<RawValue>>(bytes).ok()
        } else {
            let value = self.valir.config().codecs.decode::<Value>(Part::Text, codec, bytes);
            value.ok().and_then(|value| serde_json::value::to_raw_value(&value).ok())
        };
        let (text, form) = match (json, self.hides.as_deref(), str::from_utf8(bytes)) {
            (Some(json), None, _) => (Box::<str>::from(json).into(), Form::Json),
            (Some(json), Some(hides), _) if !hides(job, field) => {
                let shown = tree(&json, Some(&|field| hides(job, field)), 0);
                (serde_json::to_string(&shown).unwrap_or_default(), Form::Json)
            }
            (_, Some(_), _) => return hidden(size),
            (None, None, Ok(text)) => (text.into(), Form::Text),
            (None, None, Err(_)) => (BASE64_STANDARD.encode(bytes), Form::Base64),
        };
        Content { text, form, size }
    }

    /// Text that was made from a payload, and has no field's name to go by.
    pub(super) fn plain(&self, text: &str) -> Content {
        let size = text.len();
        if self.hides.is_some() {
            hidden(size)
        } else {
            Content { text: text.into(), form: Form::Text, size }
        }
    }
}

fn hidden(size: usize) -> Content {
    Content { text: REDACTED.into(), form: Form::Hidden, size }
}

/// JSON whose leaves stay as they were written: a `Value` would round numbers past 64 bits.
#[derive(Serialize)]
#[serde(untagged)]
enum Tree<'a> {
    Object(BTreeMap<String, Self>),
    Array(Vec<Self>),
    Leaf(&'a RawValue),
    Redacted(&'static str),
}

fn tree<'a>(json: &'a RawValue, hides: Option<&dyn Fn(&str) -> bool>, depth: usize) -> Tree<'a> {
    let (text, inner) = (json.get(), |json| tree(json, hides, depth + 1));
    let field = |(name, json): (String, _)| {
        let is_hidden = hides.is_some_and(|hides| hides(&name));
        (name, if is_hidden { Tree::Redacted(REDACTED) } else { inner(json) })
    };
    let opened = match text.as_bytes().first() {
        Some(b'{' | b'[') if depth > NESTING => None,
        Some(b'{') => serde_json::from_str::<BTreeMap<_, _>>(text)
            .map(|fields| Tree::Object(fields.into_iter().map(field).collect()))
            .ok(),
        Some(b'[') => serde_json::from_str::<Vec<_>>(text)
            .map(|items| Tree::Array(items.into_iter().map(inner).collect()))
            .ok(),
        _ => Some(Tree::Leaf(json)),
    };
    opened.unwrap_or(if hides.is_some() { Tree::Redacted(REDACTED) } else { Tree::Leaf(json) })
}
