//! The stored format. `lua/include/records.lua` is the other half.

use std::{collections::HashMap, sync::Arc};

use bytes::{Buf, BufMut, Bytes};
use serde::{Serialize, de::DeserializeOwned};

use super::rules;
use crate::{
    backend::LeaseId,
    model::{Block, Body, Crashes, Due, Error, JobId, Record, Submission, Timestamp, micros},
};

pub(super) const VERSION: u8 = 1;

/// A body over this many bytes has a key of its own, and does not pass through Lua.
const LARGE_BODY: usize = 8 << 10;
pub(super) const LARGEST_PACK: usize = 32;
pub(super) const PACK_BYTES: usize = 16 << 10;
/// The index that stands for a whole pack.
pub(super) const PACK: u8 = 255;

const EXTENDED: u16 = 1;
const LARGE: u16 = 2;
const TRACKED: u16 = 4;
const UNTYPED: u16 = 8;
const COLLECTED: u16 = 256;

pub(super) fn newer(found: u32) -> Error {
    Error::NewerFormat { found, known: VERSION.into() }
}

/// That of the first partition. The namespace is escaped, so that it can neither end the hash tag
/// nor pass for a partition.
pub(super) fn prefix(namespace: &str) -> String {
    format!("valir:{{{}:0}}:", escape(namespace))
}

pub(super) fn escape(name: &str) -> String {
    name.replace('%', "%25").replace('{', "%7B").replace('}', "%7D").replace(':', "%3A")
}

/// The key of a job's `body:`, `calls:` or `result:`.
pub(super) fn job_key(prefix: &str, kind: &str, id: JobId) -> Vec<u8> {
    [prefix.as_bytes(), kind.as_bytes(), id.as_bytes()].concat()
}

pub(super) fn is_large(job: &Submission) -> bool {
    job.body.stored().len() > LARGE_BODY
}

/// A plain job's record up to its body, without the stamp that Lua puts in front.
pub(super) fn write_head(out: &mut Vec<u8>, job: &Submission) {
    let flags = [(is_large(job), LARGE), (job.tracked, TRACKED), (job.untyped, UNTYPED)];
    out.put_u16_le(flags.iter().filter(|(on, _)| *on).map(|(_, flag)| flag).sum());
    out.put_i8(job.priority);
    put_short(out, job.queue.as_bytes());
}

/// A `NEW_JOB` of `lua/include/store.lua`.
#[expect(
    clippy::cast_precision_loss,
    reason = "times stay below 2^53, and no queue gets that long"
)]
pub(super) fn write_new_job(out: &mut Vec<u8>, id: JobId, job: &Submission) {
    let (delay, earliest) = match job.due {
        Due::Now => (0, 0),
        Due::After(delay) => (micros(delay), 0),
        Due::At(time) => (0, time.0),
    };
    out.put_slice(id.as_bytes());
    out.put_f64_le(delay as f64);
    out.put_f64_le(earliest as f64);
    out.put_f64_le(job.max_len.map_or(-1.0, |max_len| max_len as f64));
    write_head(out, job);
    put_long(out, &job.rules.as_deref().map(rules::stored).unwrap_or_default());
}

/// For names, keys and packed bodies, all of which are limited to far less than 64 KiB.
pub(super) fn put_short(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_uint_le(bytes.len() as u64, 2);
    out.put_slice(bytes);
}

pub(super) fn put_long(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_uint_le(bytes.len() as u64, 4);
    out.put_slice(bytes);
}

/// Records as they are read, with the places of those that have parts still to be fetched.
#[derive(Default)]
pub(super) struct Records {
    pub all: Vec<Record>,
    pub large: Vec<usize>,
    pub collected: Vec<usize>,
}

impl Records {
    /// Adds the job or the pack that `entry` names. What is not a record becomes a job without a
    /// name, which a worker buries.
    pub fn add(&mut self, entry: JobId, stored: Vec<u8>) {
        let mut stored = Bytes::from(stored);
        let (block, index) = Block::of(entry);
        let mut rest = &stored[..];
        let Some((head, flags, _)) = read_head(entry, &mut rest) else {
            let ids = if index == PACK { 0..block.size() } else { index..index + 1 };
            self.all.extend(ids.map(|index| damaged(block.id(index), &stored)));
            return;
        };
        if index == PACK {
            for index in 0..block.size() {
                let body = short(&mut rest).map(|body| stored.slice_ref(body));
                let body = Body::from_stored(body.unwrap_or_default());
                self.all.push(Record {
                    id: block.id(index),
                    body,
                    notes: None,
                    earlier: None,
                    memo: None,
                    ties: None,
                    ..head
                });
            }
            return;
        }
        if flags & LARGE != 0 {
            self.large.push(self.all.len());
        }
        if flags & COLLECTED != 0 {
            self.collected.push(self.all.len());
        }
        let head_len = stored.len() - rest.len();
        stored.advance(head_len);
        self.all.push(Record { body: Body::from_stored(stored), ..head });
    }
}

/// The queue that a record names.
pub(super) fn read_queue(id: JobId, mut stored: &[u8]) -> Option<Arc<str>> {
    let (_, _, queue) = read_head(id, &mut stored)?;
    Some(String::from_utf8_lossy(queue).into())
}

/// A record without its body, its flags and its queue. Leaves `rest` at the body.
fn read_head<'a>(id: JobId, rest: &mut &'a [u8]) -> Option<(Record, u16, &'a [u8])> {
    rest.try_get_u8().ok().filter(|version| *version == VERSION)?;
    let enqueued_at = timestamp(rest)?;
    let (flags, priority) = (rest.try_get_u16_le().ok()?, rest.try_get_i8().ok()?);
    let queue = short(rest)?;
    let mut record = Record {
        priority,
        tracked: flags & TRACKED != 0,
        untyped: flags & UNTYPED != 0,
        simple: flags & LARGE == 0,
        enqueued_at,
        due: enqueued_at,
        ..Record::blank(id)
    };
    if flags & EXTENDED != 0 {
        record.due = timestamp(rest)?;
        let _opened = timestamp(rest)?;
        record.attempts = rest.try_get_u32_le().ok()?;
        record.crashes =
            Crashes { total: rest.try_get_u8().ok()?, suspicion: rest.try_get_u8().ok()? };
        let _calls = rest.try_get_u16_le().ok()?;
        let rules = long(rest)?;
        if rules::matter_at_the_end(rules) {
            record.simple = false;
            record.windowed = rules::have_window(rules);
            record.ties = rules::read_ties(rules);
            record.memo = (flags & (LARGE | COLLECTED) == 0).then(|| rules.into());
        }
        let notes = long(rest)?;
        if !notes.is_empty() {
            record.notes = Some(postcard::from_bytes(notes).ok()?);
        }
    }
    Some((record, flags, queue))
}

fn damaged(id: JobId, stored: &[u8]) -> Record {
    Record { body: Body::from_stored([&[0; 4], stored].concat().into()), ..Record::blank(id) }
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "Lua wrote a whole number"
)]
pub(super) fn timestamp(rest: &mut &[u8]) -> Option<Timestamp> {
    Some(Timestamp(rest.try_get_f64_le().ok()? as u64))
}

pub(super) fn short<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_u16_le().ok()?;
    rest.split_off(..length.into())
}

fn long<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_u32_le().ok()?;
    rest.split_off(..length.try_into().ok()?)
}

/// How scripts name a lease.
pub(super) fn handle(lease: &LeaseId) -> Vec<u8> {
    [&lease.fencing_token().to_le_bytes()[..], &[lease.kept.into()], lease.queue.as_bytes()]
        .concat()
}

/// A handle's token and queue.
pub(super) fn read_handle(handle: &[u8], partition: u8) -> Option<(u64, &[u8])> {
    let (token, rest) = handle.split_first_chunk()?;
    Some((LeaseId::token_in(partition, u64::from_le_bytes(*token)), rest.get(1..)?))
}

/// The ids as a lease holds them: where all of a pack's follow each other, the pack's.
pub(super) fn write_entries(mut ids: &[JobId]) -> Vec<u8> {
    let mut entries = Vec::with_capacity(16 * ids.len());
    while let Some(&first) = ids.first() {
        let (block, _) = Block::of(first);
        let members = (0..block.size()).map(|index| block.id(index));
        let size = members.len();
        let whole = size > 0 && ids.iter().copied().take(size).eq(members);
        entries.put_slice(if whole { block.id(PACK) } else { first }.as_bytes());
        ids = &ids[if whole { size } else { 1 }..];
    }
    entries
}

pub(super) fn read_entries(entries: &[u8]) -> impl ExactSizeIterator<Item = JobId> {
    entries.as_chunks().0.iter().copied().map(JobId::from_bytes)
}

/// Ids, each followed by the one that it maps to.
pub(super) fn read_pairs(entries: &[u8]) -> HashMap<JobId, JobId> {
    let mut ids = read_entries(entries);
    std::iter::from_fn(|| ids.next().zip(ids.next())).collect()
}

/// The bound of a `BYLEX` range that starts after this member, or at the first.
pub(super) fn after(member: Option<&[u8]>) -> Vec<u8> {
    member.map_or_else(|| b"-".into(), |member| [b"(", member].concat())
}

/// Collected bodies, each after its length.
pub(super) fn read_calls(stored: &Bytes) -> Vec<Body> {
    let mut rest = &stored[..];
    std::iter::from_fn(|| long(&mut rest))
        .map(|body| Body::from_stored(stored.slice_ref(body)))
        .collect()
}

/// An empty list is no bytes, which is how Lua can tell.
pub(super) fn write_list(list: &[impl Serialize]) -> Vec<u8> {
    postcard::to_stdvec(list).ok().filter(|_| !list.is_empty()).unwrap_or_default()
}

pub(super) fn read_list<T: DeserializeOwned>(stored: &[u8]) -> Option<Vec<T>> {
    if stored.is_empty() { Some(Vec::new()) } else { postcard::from_bytes(stored).ok() }
}
