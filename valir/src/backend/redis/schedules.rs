//! Calls to the scripts of schedules. `lua/include/schedules.lua` is the other half.

use async_trait::async_trait;
use bytes::BufMut;

use super::{
    Client, Redis,
    commit::{self, Answers, GroupCommit, Write},
    format, library,
    link::Deadline,
    request::{Request, bytes, garbled, list, reply, tuple},
    rules,
};
use crate::{
    backend::{
        Patience,
        schedules::{PAGE, PLAN_STEP, Removal, Schedules, Which},
    },
    model::{
        Course, Definition, Error, JobId, Position, Rules, ScheduleState, Submission, Tick,
        Timestamp, micros,
    },
};

/// The flags of a description.
const DECLARED: u8 = 1;
const LARGE: u8 = 2;

impl Write for Definition {
    /// Whether it was accepted.
    type Answer = bool;

    fn commit(client: &Client) -> &GroupCommit<Self> {
        &client.schedule_commit
    }

    /// Replacing a schedule takes about as long as storing four jobs.
    fn cost(&self) -> usize {
        4 * self.job.cost()
    }

    async fn send(client: &Client, all: Vec<Self>, deadline: Deadline) -> Answers<Self> {
        let (mut described, mut jobs) = (Vec::new(), Vec::with_capacity(all.len()));
        for mut schedule in all {
            let rules = take_keys(schedule.job.rules.get_or_insert_default());
            described.push((describe(&schedule).ok_or_else(garbled)?, schedule.name, rules));
            jobs.push(schedule.job);
        }
        let write = |request: &mut Request, ids: &mut [JobId]| {
            request.arg(client.result_ttl());
            client.stage_large_bodies(request, &jobs, ids);
            let (mut definition, mut head) = (Vec::new(), Vec::new());
            for (((description, name, rules), job), id) in described.iter().zip(&jobs).zip(ids) {
                definition.clear();
                format::put_short(&mut definition, description);
                write_template(&mut definition, *id, job, &mut head);
                definition.put_slice(rules);
                request.arg(name).arg(&definition[..]);
            }
        };
        let sent = client.send_written(&library::SCHEDULE, write, &jobs, |_| true, deadline);
        let mut accepted = vec![true; jobs.len()];
        for place in bytes(sent.await?.0)?.as_chunks().0 {
            *accepted.get_mut(u32::from_le_bytes(*place) as usize).ok_or_else(garbled)? = false;
        }
        Ok(accepted)
    }
}

#[async_trait]
impl Schedules for Redis {
    async fn put_schedule(&self, schedule: Definition) -> Result<bool, Error> {
        commit::submit(&self.0, vec![schedule]).await?.pop().ok_or_else(garbled)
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
            Which::Page(after) => {
                request.arg("page").arg(PAGE).arg(format::after(after.map(str::as_bytes)))
            }
        };
        let read =
            |[name, planned, description]: [Vec<u8>; 3]| read_state(name, &planned, &description);
        self.read_schedules(request, read).await
    }

    async fn unplanned(&self) -> Result<(Timestamp, Vec<Course>), Error> {
        let mut request = self.0.script(&library::SCHEDULES);
        request.arg("unplanned").arg(PLAN_STEP);
        self.read_schedules(request, |[name, course]| read_course(name, &course)).await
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

impl Redis {
    /// The reply has the time, and `N` strings for each schedule.
    async fn read_schedules<T, const N: usize>(
        &self,
        request: Request,
        read: fn([Vec<u8>; N]) -> Option<T>,
    ) -> Result<(Timestamp, Vec<T>), Error> {
        let [now, found] = tuple(self.0.read(request).await?)?;
        let mut strings = list(found)?.into_iter().map(bytes).collect::<Result<Vec<_>, _>>()?;
        let each = strings.as_chunks_mut::<N>().0.iter_mut();
        let all = each.map(|parts| read(parts.each_mut().map(std::mem::take)).ok_or_else(garbled));
        Ok((Timestamp(reply(now)?), all.collect::<Result<_, _>>()?))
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

/// Its flags, its pace after its length, its digest, and the rest, which Lua does not read.
fn describe(Definition { rhythm, missed, about, digest, job, .. }: &Definition) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(128);
    out.put_u8(DECLARED * u8::from(about.declared) + LARGE * u8::from(format::is_large(job)));
    format::put_short(&mut out, &postcard::to_stdvec(&(missed, rhythm)).ok()?);
    out.put_slice(digest);
    postcard::to_extend(about, out).ok()
}

/// Empties the keys of a tick's rules, and returns the rules as they were.
fn take_keys(rules: &mut Rules) -> Vec<u8> {
    let stored = rules::stored(rules);
    let gates = rules.gates.iter_mut().map(|gate| &mut gate.key);
    gates.chain(&mut rules.schedule).for_each(String::clear);
    stored
}

/// A TEMPLATE of `lua/include/templates.lua`. `head` is a buffer to work in.
fn write_template(out: &mut Vec<u8>, id: JobId, job: &Submission, head: &mut Vec<u8>) {
    head.clear();
    format::write_new_job(head, id, job);
    format::put_long(out, head);
    format::put_long(out, if format::is_large(job) { &[] } else { job.body.stored() });
}

fn read_course(name: Vec<u8>, mut course: &[u8]) -> Option<Course> {
    let mut time = || format::timestamp(&mut course);
    let version = time()?.0;
    let position = Position { stored: time()?, after: time()?, started: time()?, ended: time()? };
    let (missed, rhythm) = postcard::from_bytes(course).ok()?;
    Some(Course { name: String::from_utf8(name).ok()?, version, rhythm, missed, position })
}

fn read_state(name: Vec<u8>, planned: &[u8], description: &[u8]) -> Option<ScheduleState> {
    let (&tick, mut course) = planned.split_first_chunk()?;
    let at = format::timestamp(&mut course)?;
    let mut after_flags = description.get(1..)?;
    let _pace = format::short(&mut after_flags)?;
    let (&digest, about) = after_flags.split_first_chunk()?;
    Some(ScheduleState {
        course: read_course(name, course)?,
        about: postcard::from_bytes(about).ok()?,
        digest,
        tick: (tick != [0; 16]).then(|| (JobId::from_bytes(tick), at)),
    })
}
