//! The way in for `fuzz/src/records.rs`. Only `cargo fuzz` builds it.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::format::{self, Records};
use crate::{
    backend::Fate,
    model::{
        Codecs, Contexts, EventEnvelope, JobDetails, JobId, JobStatus, Parcel, Part, Record,
        Subscription, Verdict,
    },
};

/// Reads `stored` as everything that Valir stores, and uses the result as a worker would.
pub fn read_stored<Payload: DeserializeOwned>(place_in_pack: [u8; 2], stored: &[u8]) {
    let mut id = [0; 16];
    id[14..].copy_from_slice(&place_in_pack);
    let (id, mut records) = (JobId::from_bytes(id), Records::default());
    records.add(id, stored.into());
    let calls = format::read_calls(&Bytes::copy_from_slice(stored)).into_iter();
    for record in
        records.all.into_iter().chain(calls.map(|body| Record { body, ..Record::blank(id) }))
    {
        use_record::<Payload>(&record);
    }

    format::read_queue(id, stored);
    format::read_list::<Subscription>(stored);
    if let Ok(Parcel::Job(job)) = Parcel::from_stored(stored) {
        format::write_new_job(&mut Vec::new(), id, &job);
    }
}

fn use_record<Payload: DeserializeOwned>(record: &Record) {
    let (codecs, notes) = (&Codecs::default(), record.notes.clone().unwrap_or_default());
    record.body.decode::<Payload>(codecs).ok();
    Contexts::unseal(&record.body.contexts(), codecs).ok();
    if let Some(progress) = &notes.progress {
        progress.decode::<Payload>(codecs, Part::Progress("")).ok();
    }
    EventEnvelope::new("", record);
    Fate::failure(record, record.body.head().retry, Verdict::Retry, notes, String::new());
    JobDetails::new(record, "", JobStatus::Dead);
}
