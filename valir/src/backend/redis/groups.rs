//! Calls to the scripts of groups. `lua/include/members.lua` is the other half.

use async_trait::async_trait;
use bytes::Buf;
use redis::Value;

use super::{
    Redis, format, library,
    request::{Request, bytes, garbled, list, reply},
};
use crate::{
    backend::{
        Patience,
        groups::{Filling, Groups, Trigger},
        schedules::PAGE,
    },
    model::{Enqueued, Error, GroupId, GroupProgress, JobId},
};

const FINISHED: u8 = 2;

#[async_trait]
impl Groups for Redis {
    async fn fill_group(&self, step: Filling) -> Result<Vec<Enqueued>, Error> {
        let Filling { id, opens, members, seals } = step;
        let is_sealed = seals.is_some();
        let (triggers, mut jobs): (Vec<_>, Vec<_>) = seals.into_iter().flatten().unzip();
        jobs.extend(members);
        let write = |request: &mut Request| {
            match &opens {
                Some(name) => request.id(id.0).arg("open").arg(name).arg(self.0.result_ttl()),
                None => request.id(id.0).arg("add"),
            };
            if is_sealed {
                request.arg(triggers.len())
            } else {
                request.arg(-1)
            };
            for trigger in &triggers {
                request.arg(if *trigger == Trigger::Success { "success" } else { "finish" });
            }
        };
        let is_stored =
            |answer: &Value| matches!(answer, Value::BulkString(it) if it.starts_with(b"S"));
        let deadline = self.0.deadline(Patience::Brief);
        let (answer, ids) =
            self.0.send_jobs(&library::FILL_GROUP, write, &jobs, is_stored, deadline).await?;
        let instead = match &bytes(answer)?[..] {
            [b'S', duplicates @ ..] => format::read_pairs(duplicates),
            b"C" => return Err(Error::GroupCancelled(id)),
            b"F" => return Err(Error::GroupFinished(id)),
            _ => return Err(garbled()),
        };
        let enqueued = |id| {
            let first = instead.get(id);
            Enqueued { id: *first.unwrap_or(id), is_duplicate: first.is_some() }
        };
        Ok(ids[triggers.len()..].iter().map(enqueued).collect())
    }

    async fn cancel_members(&self, id: GroupId, cursor: u64) -> Result<Option<u64>, Error> {
        let write = |request: &mut Request| {
            request.arg(self.0.result_ttl()).id(id.0).arg(cursor);
        };
        let deadline = self.0.deadline(Patience::Brief);
        let next: String = reply(self.0.write(&library::CANCEL_GROUP, deadline, write).await?)?;
        Ok(next.parse().ok())
    }

    async fn group(&self, id: GroupId) -> Result<Option<GroupProgress>, Error> {
        let mut request = self.0.script(&library::GROUPS);
        request.arg("one").id(id.0);
        Ok(self.read_groups(request).await?.pop())
    }

    async fn groups(&self, after: Option<GroupId>) -> Result<Vec<GroupProgress>, Error> {
        let mut request = self.0.script(&library::GROUPS);
        let after = after.as_ref().map(|id| &id.0.as_bytes()[..]);
        request.arg("page").arg(PAGE).arg(format::after(after));
        self.read_groups(request).await
    }
}

impl Redis {
    /// After a purge, which would have taken their callbacks.
    pub(super) async fn finish_emptied_groups(&self, queue: &str) -> Result<(), Error> {
        loop {
            let mut request = self.0.script(&library::END_PURGE);
            request.arg(queue);
            if !reply::<bool>(self.0.read(request).await?)? {
                return Ok(());
            }
        }
    }

    async fn read_groups(&self, request: Request) -> Result<Vec<GroupProgress>, Error> {
        let groups = list(self.0.read(request).await?)?;
        groups.into_iter().map(|group| read_group(&bytes(group)?).ok_or_else(garbled)).collect()
    }
}

fn read_group(mut group: &[u8]) -> Option<GroupProgress> {
    let id = GroupId(JobId::from_bytes(group.try_get_u128().ok()?.to_be_bytes()));
    let (phase, stopped) = (group.try_get_u8().ok()?, group.try_get_u8().ok()?);
    let created_at = format::timestamp(&mut group)?.into();
    let mut number = || format::timestamp(&mut group).map(|whole| whole.0);
    let _ttl = number()?;
    let (total, succeeded, failed, cancelled) = (number()?, number()?, number()?, number()?);
    let name = String::from_utf8_lossy(format::short(&mut group)?);
    Some(GroupProgress {
        id,
        name: (!name.is_empty()).then(|| name.into()),
        created_at,
        total,
        succeeded,
        failed,
        cancelled,
        is_cancelled: stopped == 1,
        is_finished: phase == FINISHED,
    })
}
