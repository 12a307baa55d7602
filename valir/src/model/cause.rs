//! What dead letters are grouped by.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use super::{Crashes, Error, Notes, Record};

/// Names a group of dead letters whose last errors are alike: the same but for numbers, ids,
/// addresses and quoted text. It prints and parses as 16 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CauseId(pub(crate) [u8; 8]);

/// What follows this many bytes of an error is detail, such as a response's body.
const TELLING: usize = 256;

impl CauseId {
    /// Of jobs that kept crashing their workers. Lua knows it too.
    const CRASHES: Self = Self([0; 8]);

    pub(crate) fn of(notes: &Notes) -> Self {
        let error = notes.failures.last().map_or("", |failure| &failure.error);
        let mut id = [0; 8];
        id.copy_from_slice(&Sha256::digest(pattern(error))[..8]);
        Self(id)
    }

    pub(crate) fn of_letter(letter: &Record) -> Self {
        let notes = letter.notes.as_deref().filter(|_| letter.crashes.suspicion < Crashes::GUILTY);
        notes.map_or(Self::CRASHES, Self::of)
    }
}

fn pattern(error: &str) -> Vec<u8> {
    let (mut pattern, mut is_code) = (Vec::new(), false);
    let unquoted = error.lines().next().unwrap_or_default().split('"').step_by(2);
    let is_gap = |c: char| !c.is_alphanumeric() && !"-_.@".contains(c);
    for word in unquoted.flat_map(|text| text.split(is_gap)).filter(|word| !word.is_empty()) {
        let varies = word.contains(|c: char| c.is_ascii_digit() || c == '@');
        // "status 404" and "status 503" are different troubles.
        let kept = if varies && !(is_code && word.len() <= 5) { "#" } else { word };
        pattern.extend(kept.bytes().chain([b' ']));
        is_code =
            ["http", "status", "code", "error"].iter().any(|it| it.eq_ignore_ascii_case(word));
        if pattern.len() >= TELLING {
            break;
        }
    }
    pattern
}

impl fmt::Display for CauseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", u64::from_be_bytes(self.0))
    }
}

impl fmt::Debug for CauseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CauseId({self})")
    }
}

impl FromStr for CauseId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.trim();
        let number = u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        number.map(|number| Self(number.to_be_bytes())).ok_or_else(|| {
            Error::Invalid(format!("{text:?} is not a cause's id, which has 16 hexadecimal digits"))
        })
    }
}
