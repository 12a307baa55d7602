//! Reading jobs.

use bytes::Bytes;
use redis::Value;

use super::{
    Client,
    format::{self, Records},
    library,
    request::{Request, bytes, garbled, list, reply, tuple},
};
use crate::{
    backend::{DEAD_PAGE, Ending, Found, Patience, claim::CLAIM_BYTES},
    model::{Body, Calls, Error, JobId, JobStatus, Output, Record},
};

impl Client {
    pub(super) async fn look_up(&self, id: JobId) -> Result<Option<Found>, Error> {
        let mut request = self.script(&library::LOOK_UP);
        request.id(id);
        let found = self.read(request).await?;
        if found == Value::Nil {
            return Ok(None);
        }
        let [state, stored] = tuple(found)?;
        let status = match &bytes(state)?[..] {
            b"ready" => JobStatus::Ready,
            b"parked" => JobStatus::Unhandled,
            b"scheduled" => JobStatus::Scheduled,
            b"held" => JobStatus::Held,
            b"running" => JobStatus::Running,
            b"dead" => JobStatus::Dead,
            _ => return Err(garbled()),
        };
        let stored = bytes(stored)?;
        let queue = format::read_queue(id, &stored).ok_or_else(garbled)?;
        let mut records = Records::default();
        records.add(id, stored);
        let record = self.with_bodies(records, Patience::Brief).await?.pop();
        Ok(record.map(|record| Found { record, queue, status }))
    }

    pub(super) async fn ending(&self, id: JobId) -> Result<Ending, Error> {
        let mut request = self.script(&library::ENDING);
        request.id(id);
        match &bytes(self.read(request).await?)?[..] {
            b"live" => return Ok(Ending::NotYet),
            b"dead" => return Ok(Ending::Dead),
            _ => {}
        }
        // A result may be large, so it is read without Lua.
        let mut get = redis::cmd("GET");
        get.arg(format::job_key(&self.prefix, "result:", id));
        let result = bytes(self.read(Request::command(get)).await?).unwrap_or_default();
        Ok(match &result[..] {
            [] => Ending::Unknown,
            [b'C'] => Ending::Cancelled,
            [b'E'] => Ending::Expired,
            [b'M', into @ ..] => {
                Ending::Merged(format::read_entries(into).next().ok_or_else(garbled)?)
            }
            [b'S', low, high, rest @ ..] => {
                let split = rest.split_at_checked(u16::from_le_bytes([*low, *high]).into());
                let (codec, bytes) = split.ok_or_else(garbled)?;
                Ending::Succeeded(Output {
                    codec: String::from_utf8_lossy(codec).into(),
                    bytes: bytes.into(),
                })
            }
            _ => return Err(garbled()),
        })
    }

    pub(super) async fn purge_some(&self, queue: &str) -> Result<(u64, bool), Error> {
        let step = self.write(&library::PURGE, self.deadline(Patience::Brief), |request| {
            request.arg(self.result_ttl()).arg(queue);
        });
        let [a, b, c, d, left] = bytes(step.await?)?.try_into().map_err(|_| garbled())?;
        Ok((u32::from_le_bytes([a, b, c, d]).into(), left == 1))
    }

    /// Each letter comes with its time of death.
    pub(super) async fn dead(
        &self,
        queue: &str,
        cursor: Option<u64>,
    ) -> Result<(Vec<(u64, Record)>, Option<u64>), Error> {
        let mut request = self.script(&library::DEAD);
        let below = cursor.map_or_else(|| "+inf".into(), |cursor| format!("({cursor}"));
        request.arg(queue).arg(below).arg(DEAD_PAGE).arg(CLAIM_BYTES);
        let [next, page] = tuple(self.read(request).await?)?;
        let (mut records, mut times) = (Records::default(), Vec::new());
        for letter in list(page)? {
            let [id, stored, died] = tuple(letter)?;
            times.push(reply(died)?);
            let id = format::read_entries(&bytes(id)?).next().ok_or_else(garbled)?;
            records.add(id, bytes(stored)?);
        }
        let records = self.with_bodies(records, Patience::Brief).await?;
        Ok((times.into_iter().zip(records).collect(), reply(next)?))
    }

    /// Fetches the bodies and collected calls that have keys of their own.
    pub(super) async fn with_bodies(
        &self,
        records: Records,
        patience: Patience,
    ) -> Result<Vec<Record>, Error> {
        let Records { mut all, large, collected } = records;
        if large.is_empty() && collected.is_empty() {
            return Ok(all);
        }
        let mut get = redis::cmd("MGET");
        for (kind, places) in [("body:", &large), ("calls:", &collected)] {
            for &index in places {
                get.arg(format::job_key(&self.prefix, kind, all[index].id));
            }
        }
        let parts = list(self.link.send(&Request::command(get), self.deadline(patience)).await?)?;
        let mut parts = parts.into_iter().map(|part| Bytes::from(bytes(part).unwrap_or_default()));
        for (index, body) in large.into_iter().zip(&mut parts) {
            all[index].body = Body::from_stored(body);
        }
        for (index, calls) in collected.into_iter().zip(parts) {
            all[index].earlier = Some(Box::new(Calls(format::read_calls(&calls))));
        }
        Ok(all)
    }
}
