//! What to do with the jobs that leave a lease. `follow` in `lua/include/settle.lua` is the other half.

use std::time::Duration;

use bytes::BufMut;

use super::{format::put_long, rules};
use crate::{
    backend::{Disposal, Parting},
    model::{CauseId, Notes, micros},
};

enum Verb {
    Done = 1,
    Retry,
    Bury,
    HandBack,
    Park,
    Adopt,
    Expire,
    DoneAlike,
}

pub(super) fn write(partings: &[Parting]) -> Vec<u8> {
    let (mut out, mut last_memo) = (Vec::new(), None);
    for parting in partings {
        let order = |verb, value: &[u8], out: &mut _| write_order(out, verb, parting, value);
        let before = last_memo.take();
        match &parting.disposal {
            Disposal::Done { memo } => {
                last_memo = memo.as_deref();
                let is_alike = before.zip(last_memo).is_some_and(|(a, b)| rules::are_alike(a, b));
                let verb = if is_alike { Verb::DoneAlike } else { Verb::Done };
                order(verb, last_memo.unwrap_or_default(), &mut out);
            }
            Disposal::Retry { delay, attempts, notes } => {
                order(Verb::Retry, b"", &mut out);
                write_details(&mut out, *delay, *attempts, Some(notes));
            }
            Disposal::Bury { attempts, notes } => {
                order(Verb::Bury, &CauseId::of(notes).0, &mut out);
                write_details(&mut out, Duration::ZERO, *attempts, Some(notes));
            }
            Disposal::HandBack { notes } => {
                order(Verb::HandBack, b"", &mut out);
                write_details(&mut out, Duration::ZERO, 0, notes.as_deref());
            }
            Disposal::Park { name } => {
                order(Verb::Park, name.as_bytes(), &mut out);
                write_details(&mut out, Duration::ZERO, 0, None);
            }
            Disposal::Adopt(adopted) => {
                order(Verb::Adopt, &rules::stored(adopted), &mut out);
                write_details(&mut out, Duration::ZERO, 0, None);
            }
            Disposal::Expire { after } => {
                order(Verb::Expire, b"", &mut out);
                write_details(&mut out, *after, 0, None);
            }
        }
    }
    out
}

#[expect(clippy::cast_precision_loss, reason = "no run takes 2^53 microseconds")]
fn write_order(out: &mut Vec<u8>, verb: Verb, parting: &Parting, value: &[u8]) {
    out.put_u8(verb as u8);
    out.put_f64_le(parting.ran().map_or(-1.0, |ran| ran.as_micros() as f64));
    put_long(out, value);
}

#[expect(clippy::cast_precision_loss, reason = "`micros` stays below 2^53")]
fn write_details(out: &mut Vec<u8>, delay: Duration, attempts: u32, notes: Option<&Notes>) {
    out.put_f64_le(micros(delay) as f64);
    out.put_u32_le(attempts);
    put_long(out, &notes.map(Notes::stored).unwrap_or_default());
}
