//! What every contender's jobs carry.

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    pub index: u64,
    pub pad: String,
}

impl Payload {
    /// A payload whose JSON is `bytes` long, or as short as it can be if that is longer.
    pub fn new(index: usize, bytes: usize) -> Self {
        let digits = index.checked_ilog10().unwrap_or(0) as usize + 1;
        let unpadded = r#"{"index":,"pad":""}"#.len() + digits;
        Self { index: index as u64, pad: "x".repeat(bytes.saturating_sub(unpadded)) }
    }
}
