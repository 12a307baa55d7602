//! A stored key, read back into its parts.

use std::fmt;

use super::Inspector;
use crate::model::key_parts;

/// The key that a job waits on.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyInfo {
    /// The option that made it, such as `serial`, `unique` or `rate`; `window` for a debounce or
    /// a throttle.
    pub kind: String,
    /// The job's name, or the `name` that several jobs share it by.
    pub owner: String,
    /// The key's value as JSON, then each `isolate` context. Empty if all its jobs share one key.
    pub value: String,
}

impl Inspector {
    pub(super) fn key(&self, key: &str) -> KeyInfo {
        // A schedule's gate has one part, which needs no length.
        let of_schedule = key.strip_prefix("tick:").map(|name| ("tick", vec![name]));
        let (kind, parts) = of_schedule.unwrap_or_else(|| key_parts(key));
        let mut parts = parts.into_iter();
        let owner = parts.next().unwrap_or_default().into();
        let own = parts.next().filter(|value| !matches!(*value, "null" | ""));
        let mut value: Vec<String> = own.into_iter().map(Into::into).collect();
        // An `isolate` context is its name and its value, and that of a limit's `per` its value.
        value.extend(parts.as_slice().chunks(2).map(|context| context.join(" ")));
        KeyInfo {
            kind: if kind == "line" { "serial" } else { kind.trim_end_matches("-name") }.into(),
            owner,
            value: if value.is_empty() {
                String::new()
            } else {
                self.plain(&value.join(", ")).text
            },
        }
    }
}

/// Leaves out the value, which does not belong in logs.
impl fmt::Debug for KeyInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("KeyInfo");
        fields.field("kind", &self.kind).field("owner", &self.owner).finish_non_exhaustive()
    }
}
