//! Job ids.

use std::{
    fmt,
    str::FromStr,
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::SystemTime,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Error;

/// Names one job, for as long as it exists.
///
/// It prints, parses and serializes as 32 hexadecimal digits:
///
/// ```
/// let id: valir::JobId = "6b3a1f20c41d07e9a2b35f8e11000000".parse()?;
/// assert_eq!(id.to_string(), "6b3a1f20c41d07e9a2b35f8e11000000");
/// # Ok::<(), valir::Error>(())
/// ```
// Bytes: 13 of `unique_number`, then the partition, then two for the backend (see `Block`).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId([u8; 16]);

impl JobId {
    pub(crate) fn new() -> Self {
        Self::within(0)
    }

    pub(crate) fn within(partition: u8) -> Self {
        Block::new(partition, 0).id(0)
    }

    pub(crate) fn partition(self) -> u8 {
        self.0[13]
    }

    pub(crate) const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    pub(crate) const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }
}

/// Ids that differ only in their last byte, for jobs that a backend stores together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block([u8; 15]);

impl Block {
    /// `size` is the number of jobs stored together, or 0 for a job stored alone.
    pub fn new(partition: u8, size: u8) -> Self {
        let mut bytes = [0; 15];
        bytes[..13].copy_from_slice(&unique_number().to_be_bytes()[3..]);
        bytes[13] = partition;
        bytes[14] = size;
        Self(bytes)
    }

    /// The block of `id`, and its place there.
    pub fn of(id: JobId) -> (Self, u8) {
        let [block @ .., index] = id.0;
        (Self(block), index)
    }

    pub fn size(self) -> u8 {
        self.0[14]
    }

    pub fn id(self, index: u8) -> JobId {
        let mut bytes = [index; 16];
        bytes[..15].copy_from_slice(&self.0);
        JobId(bytes)
    }
}

/// 104 bits that no other call anywhere returns: the second, then a counter that starts at a
/// random 72-bit value. Later calls of one process give greater numbers.
pub(crate) fn unique_number() -> u128 {
    const COUNTER_BITS: u32 = 72;
    static START: LazyLock<u128> = LazyLock::new(|| {
        let mut random = [0; 16];
        // The standard library's hash maps cannot start without this source either.
        getrandom::fill(&mut random).expect("the operating system has a source of randomness");
        u128::from_be_bytes(random)
    });
    static CALLS: AtomicU64 = AtomicU64::new(0);

    let counter = START.wrapping_add(CALLS.fetch_add(1, Ordering::Relaxed).into());
    let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() % (1 << 32);
    (u128::from(second) << COUNTER_BITS) | (counter % (1 << COUNTER_BITS))
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JobId({self})")
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits = text.trim();
        let number = u128::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 32);
        number.map(|number| Self(number.to_be_bytes())).ok_or_else(|| {
            Error::Invalid(format!("{text:?} is not a job id, which has 32 hexadecimal digits"))
        })
    }
}

impl Serialize for JobId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for JobId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
