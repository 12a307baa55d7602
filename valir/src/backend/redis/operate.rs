//! Listing jobs, changing many at once, and history.

use std::sync::Arc;

use async_trait::async_trait;
use redis::{Cmd, InfoDict, Value};

use super::{
    Client, Redis,
    format::{self, Records},
    library,
    request::{Request, bytes, garbled, list, reply, tuple},
};
use crate::{
    backend::{
        Amendment, Patience, Steps,
        inspect::{
            First, HeldAt, Inspect, Listed, PREVIEW, Partitioned, Position, Scan, ServerFacts,
            Shelf, Stretch, Whereabouts,
        },
    },
    model::{Body, CauseId, Error, JobId, JobStatus, Span, Tally, Timestamp, micros},
};

#[async_trait]
impl Partitioned for Redis {
    async fn partition_count(&self) -> Result<usize, Error> {
        Ok(self.partitions().await?.len())
    }

    fn partition(&self, number: u8) -> &dyn Inspect {
        &**self.partition(number)
    }
}

#[async_trait]
impl Inspect for Client {
    async fn queues(&self) -> Result<Vec<String>, Error> {
        reply(self.read(self.script(&library::QUEUES)).await?)
    }

    async fn scan(&self, scan: Scan<'_>) -> Result<Stretch, Error> {
        let mut request = self.script(&library::SCAN);
        request.arg(shelf_name(scan.shelf));
        match scan.shelf {
            Shelf::Cause(cause) => request.arg(&cause.0[..]),
            _ => request.arg(scan.queue),
        };
        request.arg(if scan.first == First::Oldest { "oldest" } else { "newest" });
        request.arg(scan.jobs).arg(PREVIEW);
        let Position { line, number, entry, last } = scan.from;
        // Lua would write a greater number in a form that Redis refuses.
        request.arg(line).arg(*number.min(&(1 << 53))).arg(entry).arg(last);
        read_stretch(&scan, self.read(request).await?)
    }

    async fn count_pending(&self) -> Result<u64, Error> {
        reply(self.read(Request::command(Cmd::hlen(format!("{}pending", self.prefix)))).await?)
    }

    async fn count_cause(&self, cause: CauseId) -> Result<u64, Error> {
        let key = [self.prefix.as_bytes(), b"cause:", &cause.0].concat();
        reply(self.read(Request::command(Cmd::zcard(key))).await?)
    }

    async fn causes(&self, most: usize) -> Result<Vec<(CauseId, u64)>, Error> {
        let mut range = redis::cmd("ZRANGE");
        range.arg(format!("{}causes", self.prefix)).arg(0).arg(most.saturating_sub(1));
        range.arg("REV").arg("WITHSCORES");
        let causes: Vec<(Vec<u8>, u64)> = reply(self.read(Request::command(range)).await?)?;
        let read = |(id, count): (Vec<u8>, _)| Some((CauseId(id.try_into().ok()?), count));
        causes.into_iter().map(read).collect::<Option<_>>().ok_or_else(garbled)
    }

    async fn whereabouts(&self, id: JobId) -> Result<Whereabouts, Error> {
        let mut request = self.script(&library::WHEREABOUTS);
        request.id(id);
        let [mark, window, held] = tuple(self.read(request).await?)?;
        let held: Option<(_, _, _, Option<Vec<u8>>)> = reply(held)?;
        let held = held.map(|(key, permits, ahead, holder)| {
            let holder = format::read_entries(&holder.unwrap_or_default()).next();
            HeldAt { key, permits, ahead, holder }
        });
        Ok(Whereabouts { mark: reply(mark)?, window: reply(window)?, held })
    }

    async fn declared_steps(&self) -> Result<Steps, Error> {
        let all = self.read(Request::command(Cmd::hvals(format!("{}steps", self.prefix)))).await?;
        let lists = reply::<Vec<Vec<u8>>>(all)?.into_iter();
        Ok(lists.flat_map(|steps| format::read_list(&steps).unwrap_or_default()).collect())
    }

    async fn server(&self) -> Result<Option<ServerFacts>, Error> {
        let info: InfoDict = reply(self.read(self.script(&library::SERVER_INFO)).await?)?;
        let (text, valkey) =
            (|name| info.get::<String>(name), info.get::<String>("valkey_version"));
        let statuses = ["rdb_last_bgsave_status", "aof_last_write_status"].map(text);
        Ok(Some(ServerFacts {
            product: if valkey.is_some() { "Valkey" } else { "Redis" },
            version: valkey.or(text("redis_version")).unwrap_or_default(),
            eviction: text("maxmemory_policy").unwrap_or_default(),
            used_memory: info.get("used_memory").unwrap_or(0),
            max_memory: info.get("maxmemory").unwrap_or(0),
            has_append_only_file: info.get("aof_enabled") == Some(1),
            cannot_save: statuses.iter().flatten().any(|status| status != "ok"),
        }))
    }

    async fn amend_all(&self, ids: &[JobId], amendment: Amendment) -> Result<u64, Error> {
        let verb = match amendment {
            Amendment::Cancel => "cancel",
            Amendment::Delete => "delete",
            Amendment::Retry => "retry",
        };
        let ids: Vec<u8> = ids.iter().flat_map(|id| *id.as_bytes()).collect();
        let applied = self.write(&library::AMEND, self.deadline(Patience::Brief), |request| {
            request.arg(self.result_ttl()).arg(verb).arg(ids);
        });
        reply(applied.await?)
    }

    async fn record_history(&self, tally: &Tally) -> Result<(), Error> {
        let write = |request: &mut Request| {
            let Tally { succeeded, retried, dead, total_wait, total_run, .. } = *tally;
            let figures = [
                succeeded,
                retried,
                dead,
                total_wait,
                total_run,
                tally.longest_wait,
                tally.longest_run,
            ];
            request.arg(figures.map(u64::to_le_bytes).as_flattened());
            for span in Span::ALL {
                request.arg(span.name()).arg(micros(span.step())).arg(span.steps());
            }
        };
        self.write(&library::RECORD_HISTORY, self.deadline(Patience::Brief), write).await.map(drop)
    }

    async fn history(&self, span: Span) -> Result<(Timestamp, Vec<(u64, Tally)>), Error> {
        let mut request = self.script(&library::HISTORY);
        request.arg(span.name());
        let [now, steps] = tuple(self.read(request).await?)?;
        let read = |step: &[[u8; 8]; 8]| {
            let [
                number,
                succeeded,
                retried,
                dead,
                total_wait,
                total_run,
                longest_wait,
                longest_run,
            ] = step.map(u64::from_le_bytes);
            let tally = Tally {
                succeeded,
                retried,
                dead,
                total_wait,
                total_run,
                longest_wait,
                longest_run,
            };
            (number, tally)
        };
        let steps = bytes(steps)?.as_chunks().0.as_chunks().0.iter().map(read).collect();
        Ok((Timestamp(reply(now)?), steps))
    }
}

fn shelf_name(shelf: Shelf) -> &'static str {
    match shelf {
        Shelf::Running => "running",
        Shelf::Dead => "dead",
        Shelf::Held => "held",
        Shelf::Lines => "lines",
        Shelf::Parked => "parked",
        Shelf::Due => "due",
        Shelf::Scheduled => "scheduled",
        Shelf::Pending => "pending",
        Shelf::Cause(_) => "cause",
    }
}

fn status(shelf: Shelf, mark: u64) -> JobStatus {
    match (shelf, mark) {
        (Shelf::Running, _) => JobStatus::Running,
        (Shelf::Dead | Shelf::Cause(_), _) => JobStatus::Dead,
        (Shelf::Held, _) | (Shelf::Pending, 1) => JobStatus::Held,
        (Shelf::Lines | Shelf::Parked, 1) => JobStatus::Unhandled,
        (Shelf::Lines | Shelf::Parked | Shelf::Due, _) => JobStatus::Ready,
        (Shelf::Scheduled | Shelf::Pending, _) => JobStatus::Scheduled,
    }
}

fn read_stretch(scan: &Scan, value: Value) -> Result<Stretch, Error> {
    let [next, entries, stored, marks, keys, large] = tuple(value)?;
    let (entries, marks) = (bytes(entries)?, reply::<Vec<u64>>(marks)?);
    let mut keys = reply::<Vec<String>>(keys)?.into_iter();
    let (mut jobs, own_queue) = (Vec::new(), Arc::<str>::from(scan.queue));
    let mut records = Records::default();
    for ((entry, stored), mark) in format::read_entries(&entries).zip(list(stored)?).zip(marks) {
        let (stored, key) = (bytes(stored)?, keys.next());
        let named = own_queue.is_empty().then(|| format::read_queue(entry, &stored)).flatten();
        let (queue, status) = (named.as_ref().unwrap_or(&own_queue), status(scan.shelf, mark));
        records.add(entry, stored);
        jobs.extend(records.all.drain(..).map(|record| Listed {
            record,
            queue: queue.clone(),
            status,
            mark,
            key: key.clone(),
            cut: 0,
        }));
    }
    for body in list(large)? {
        let [id, size, start] = tuple(body)?;
        let (id, start) = (bytes(id)?, bytes(start)?);
        if let Some(job) = jobs.iter_mut().find(|job| *job.record.id.as_bytes() == *id) {
            job.cut = reply::<usize>(size)?.saturating_sub(start.len());
            job.record.body = Body::from_stored(start.into());
        }
    }
    let next = reply::<Option<_>>(next)?;
    let next = next.map(|(line, number, entry, last)| Position { line, number, entry, last });
    Ok(Stretch { jobs, next })
}
