//! Calls to the scripts of schedules. `lua/include/schedules.lua` is the other half.

use async_trait::async_trait;
use bytes::{Buf, BufMut};
use redis::Value;

use super::{
    Redis, format, library,
    request::{Request, bytes, garbled, list, reply, tuple},
};
use crate::{
    backend::{
        Patience,
        schedules::{PAGE, PLAN_STEP, Removal, Schedules, Which},
    },
    model::{Definition, Error, JobId, Position, ScheduleState, Tick, Timestamp, micros},
};

#[async_trait]
impl Schedules for Redis {
    async fn put_schedule(&self, schedule: &Definition) -> Result<bool, Error> {
        let Definition { name, rhythm, about, digest, job } = schedule;
        let stored =
            postcard::to_stdvec(rhythm).and_then(|it| Ok((it, postcard::to_stdvec(about)?)));
        let stored = stored.map_err(|_| garbled())?;
        let write = |request: &mut Request| {
            request.arg(self.0.result_ttl()).arg(name);
            request.arg(if about.declared { "declared" } else { "stored" });
            request.arg(&digest[..]).arg(&stored.0).arg(&stored.1);
            request.arg(rhythm.start.map(|start| start.to_string()).unwrap_or_default());
        };
        let (jobs, deadline) = (std::slice::from_ref(job), self.0.deadline(Patience::Brief));
        let is_stored = |answer: &Value| matches!(answer, Value::BulkString(it) if it == b"stored");
        let (answer, _) =
            self.0.send_jobs(&library::SCHEDULE, write, jobs, is_stored, deadline).await?;
        Ok(bytes(answer)? != b"declared")
    }

    async fn remove_schedule(&self, name: &str, roster: Option<u64>) -> Result<Removal, Error> {
        let write = |request: &mut Request| {
            request.arg(self.0.result_ttl()).arg(name).arg(roster);
        };
        let deadline = self.0.deadline(Patience::Brief);
        match &bytes(self.0.write(&library::UNSCHEDULE, deadline, write).await?)?[..] {
            b"removed" => Ok(Removal::Removed),
            b"absent" => Ok(Removal::Absent),
            b"declared" => Ok(Removal::Declared),
            _ => Err(garbled()),
        }
    }

    async fn schedules(&self, which: Which<'_>) -> Result<(Timestamp, Vec<ScheduleState>), Error> {
        let mut request = self.0.script(&library::SCHEDULES);
        match which {
            Which::Declared => request.arg("declared"),
            Which::Unplanned => request.arg("unplanned").arg(PLAN_STEP),
            Which::Page(after) => {
                request.arg("page").arg(PAGE).arg(format::after(after.map(str::as_bytes)))
            }
        };
        let [now, names, states] = tuple(self.0.read(request).await?)?;
        let read = |(name, state)| read_state(reply(name)?, &bytes(state)?).ok_or_else(garbled);
        let states = list(names)?.into_iter().zip(list(states)?).map(read);
        Ok((Timestamp(reply(now)?), states.collect::<Result<_, _>>()?))
    }

    async fn plan(&self, ticks: &[Tick]) -> Result<bool, Error> {
        let mut request = self.0.script(&library::PLAN);
        request.arg(ticks.len()).arg(ticks.iter().map(|tick| &tick.name).collect::<Vec<_>>());
        for tick in ticks {
            request.arg(write_tick(tick));
        }
        reply(self.0.read(request).await?)
    }
}

/// A TICK of `lua/scripts/plan.lua`.
#[expect(clippy::cast_precision_loss, reason = "times stay below 2^53")]
fn write_tick(tick: &Tick) -> Vec<u8> {
    let mut out = Vec::with_capacity(40);
    for number in [tick.version, tick.at.0, tick.grace.map_or(0, micros)] {
        out.put_f64_le(number as f64);
    }
    out.put_slice(JobId::new().as_bytes());
    out
}

fn read_state(name: String, mut state: &[u8]) -> Option<ScheduleState> {
    let mut time = || format::timestamp(&mut state);
    let version = time()?.0;
    let position = Position { origin: time()?, after: time()?, started: time()?, ended: time()? };
    let at = time()?;
    let mut sixteen = || state.try_get_u128().ok().map(u128::to_be_bytes);
    let (tick, digest) = (sixteen()?, sixteen()?);
    Some(ScheduleState {
        name,
        version,
        rhythm: postcard::from_bytes(format::short(&mut state)?).ok()?,
        about: postcard::from_bytes(format::short(&mut state)?).ok()?,
        digest,
        position,
        tick: (tick != [0; 16]).then(|| (JobId::from_bytes(tick), at)),
    })
}
