//! The stated limits, and the errors for passing them.

use std::fmt::Display;

use super::Error;

pub const DEFAULT_PAYLOAD: usize = 10 << 20;
pub const CONTEXT: usize = 64 << 10;
pub const PROGRESS: usize = 64 << 10;
pub const NAME: usize = 256;
pub const KEY: usize = 1 << 10;
pub const ERROR_TEXT: usize = 8 << 10;
/// How many of its most recent errors a job keeps.
pub const FAILURES: usize = 5;
/// `serde_json` stops reading at 128 levels.
pub const NESTING: usize = 127;

pub fn check_size(what: impl Display, size: usize, limit: usize) -> Result<(), Error> {
    if size > limit {
        return Err(Error::TooLarge { what: what.to_string(), size, limit });
    }
    Ok(())
}

/// `what` reads like "the queue name".
pub fn check_name(what: &str, name: &str) -> Result<(), Error> {
    check_text(what, name, NAME)
}

pub fn check_key(what: &str, key: &str) -> Result<(), Error> {
    check_text(what, key, KEY)
}

fn check_text(what: &str, text: &str, limit: usize) -> Result<(), Error> {
    if text.is_empty() {
        return Err(Error::Invalid(format!("{what} is empty")));
    }
    check_size(what, text.len(), limit)
}
