//! The hash slots of a Cluster.

use crc::{CRC_16_XMODEM, Crc};

pub(super) const SLOTS: u16 = 16384;

static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

pub(super) fn of(key: &[u8]) -> u16 {
    CRC.checksum(tag(key).unwrap_or(key)) % SLOTS
}

/// What stands between the first `{` and the next `}`, unless that is nothing.
fn tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|byte| *byte == b'{')? + 1..];
    Some(&rest[..rest.iter().position(|byte| *byte == b'}')?]).filter(|tag| !tag.is_empty())
}

/// The first five letters that put a tag which starts with `stem` into `slot`.
pub(super) fn ending_for(stem: &str, slot: u16) -> String {
    let mut start = CRC.digest();
    start.update(stem.as_bytes());
    let letters = |number: u32| {
        [1, 26, 676, 17_576, 456_976].map(|unit| b'a' + (number / unit % 26).to_le_bytes()[0])
    };
    let fits = |ending: &[u8; 5]| {
        let mut digest = start.clone();
        digest.update(ending);
        digest.finalize() % SLOTS == slot
    };
    // The checksum is linear, so these endings reach every slot after any stem if they do after one.
    (0..26_u32.pow(5)).map(letters).find(fits).into_iter().flatten().map(char::from).collect()
}
