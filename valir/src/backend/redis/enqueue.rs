//! Turns submissions into one call of the enqueue script, packing the plain ones.

use bytes::BufMut;
use redis::Value;

use super::{
    Client,
    format::{self, LARGEST_PACK, PACK, PACK_BYTES},
    library::{self, Script},
    link::Deadline,
    overtaken::Overtaken,
    request::{Request, bytes},
    rules,
};
use crate::model::{Admission, Block, Error, JobId, Submission};

/// A large body that no script adopts disappears after this long.
const STAGED_MS: u64 = 10 * 60 * 1000;
const FULL: JobId = JobId::from_bytes([0; 16]);
/// Stands for the id of a job that gets one when it is written.
pub(super) const UNNAMED: JobId = JobId::from_bytes([0; 16]);

impl Client {
    pub(super) async fn enqueue(
        &self,
        jobs: &[Submission],
        deadline: Deadline,
    ) -> Result<Vec<Admission>, Error> {
        let Some(overtaken) = Overtaken::among(jobs) else {
            return self.store_current(jobs, deadline).await;
        };
        let admissions = self.store_current(&overtaken.rest(jobs), deadline).await?;
        Ok(overtaken.admissions(admissions))
    }

    /// Stores all but the events that rest on outdated topics.
    async fn store_current(
        &self,
        jobs: &[Submission],
        deadline: Deadline,
    ) -> Result<Vec<Admission>, Error> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut versions = jobs.iter().filter_map(|job| job.topics_version);
        let mut version = versions.clone().max();
        if versions.all(|other| Some(other) == version) {
            match self.store(jobs, version, deadline).await? {
                Some(admissions) => return Ok(admissions),
                None => version = None,
            }
        }
        // Events rest on outdated topics. They share this call with jobs that must not suffer for it.
        let is_sent = |job: &Submission| job.topics_version.is_none_or(|own| Some(own) == version);
        let sent: Vec<_> = jobs.iter().filter(|job| is_sent(job)).cloned().collect();
        let mut admissions = Box::pin(self.store_current(&sent, deadline)).await?.into_iter();
        let admission =
            |job| is_sent(job).then(|| admissions.next()).flatten().unwrap_or(Admission::Outdated);
        Ok(jobs.iter().map(admission).collect())
    }

    /// `None` if the topics are no longer at `version`.
    async fn store(
        &self,
        jobs: &[Submission],
        version: Option<u64>,
        deadline: Deadline,
    ) -> Result<Option<Vec<Admission>>, Error> {
        let write = |request: &mut Request| {
            request.arg(version.map(|version| version.to_string()).unwrap_or_default());
        };
        let is_stored = |reply: &Value| *reply != Value::Nil;
        let (reply, ids) =
            self.send_jobs(&library::ENQUEUE, write, jobs, is_stored, deadline).await?;
        if reply == Value::Nil {
            return Ok(None);
        }
        let instead = format::read_pairs(&bytes(reply)?);
        let admission = |id| match instead.get(&id) {
            None => Admission::Stored(id),
            Some(&FULL) => Admission::Full,
            Some(&first) => Admission::Duplicate(first),
        };
        Ok(Some(ids.into_iter().map(admission).collect()))
    }

    /// Calls a script that takes its own arguments and then jobs. Returns its reply, and their ids.
    pub(super) async fn send_jobs(
        &self,
        script: &'static Script,
        arguments: impl FnOnce(&mut Request),
        jobs: &[Submission],
        is_stored: fn(&Value) -> bool,
        deadline: Deadline,
    ) -> Result<(Value, Vec<JobId>), Error> {
        let write = |request: &mut Request, ids: &mut [JobId]| {
            arguments(request);
            self.write_jobs(request, jobs, ids);
        };
        self.send_written(script, write, jobs, is_stored, deadline).await
    }

    /// The same for a caller that writes the jobs itself, and fills in their ids.
    pub(super) async fn send_written(
        &self,
        script: &'static Script,
        write: impl FnOnce(&mut Request, &mut [JobId]),
        jobs: &[Submission],
        is_stored: fn(&Value) -> bool,
        deadline: Deadline,
    ) -> Result<(Value, Vec<JobId>), Error> {
        let mut ids = vec![UNNAMED; jobs.len()];
        let mut request = self.script(script);
        let lane = self.lanes.take(&mut request);
        write(&mut request, &mut ids);
        request.confirm =
            self.server.durability.is_wanted().then(|| self.lanes.touch(&self.prefix, &lane));
        let reply = self.send_alone(&request, deadline).await;
        let is_refused = match &reply {
            Ok(reply) => !is_stored(reply),
            Err(error) => matches!(error, Error::OutOfMemory | Error::NewerFormat { .. }),
        };
        if is_refused {
            self.unstage(jobs, &ids).await;
        }
        let reply = reply?;
        self.lanes.give_back(lane);
        Ok((reply, ids))
    }

    /// Left to expire, the bodies of refused jobs would keep Redis full.
    async fn unstage(&self, jobs: &[Submission], ids: &[JobId]) {
        let large = jobs.iter().zip(ids).filter(|(job, _)| format::is_large(job));
        let keys: Vec<_> =
            large.map(|(_, id)| format::job_key(&self.prefix, "body:", *id)).collect();
        if !keys.is_empty() {
            let _they_expire_anyway = self.read(Request::command(redis::Cmd::del(keys))).await;
        }
    }

    /// Jobs that already have an id keep it, and so join no pack.
    pub(super) fn write_jobs(&self, request: &mut Request, jobs: &[Submission], ids: &mut [JobId]) {
        self.stage_large_bodies(request, jobs, ids);

        // Order matters only within a line, so gathering each line's jobs makes for fuller packs.
        let mut placed: Vec<_> = jobs.iter().zip(ids).collect();
        let can_reorder = jobs.iter().all(is_packable);
        if can_reorder && !jobs.is_sorted_by_key(line) {
            placed.sort_by_key(|(job, _)| line(job));
        }
        let (mut record, mut last) = (Vec::new(), Last::default());
        for run in placed.chunk_by_mut(|(a, _), (b, _)| share_a_head(a, b)) {
            match run {
                [(job, id)] if !is_packable(job) => {
                    name(id, self.partition);
                    last.follow_with(request, job, **id, &mut record);
                }
                _ => {
                    last.job = None;
                    write_run(request, self.partition, run, &mut record);
                }
            }
        }
    }

    pub(super) fn stage_large_bodies(
        &self,
        request: &mut Request,
        jobs: &[Submission],
        ids: &mut [JobId],
    ) {
        request.allow_time_for(jobs.iter().map(|job| job.body.stored().len()).sum());
        request.arg(jobs.iter().filter(|job| format::is_large(job)).count());
        for (job, id) in jobs.iter().zip(ids).filter(|(job, _)| format::is_large(job)) {
            name(id, self.partition);
            let mut stage = redis::cmd("SET");
            // NX: a resend must not put a TTL back on a body that was adopted.
            stage.arg(format::job_key(&self.prefix, "body:", *id)).arg(job.body.stored());
            stage.arg("NX").arg("PX").arg(STAGED_MS);
            request.id(*id).staged.push(stage);
        }
    }
}

fn name(id: &mut JobId, partition: u8) {
    if *id == UNNAMED {
        *id = JobId::within(partition);
    }
}

fn is_packable(job: &Submission) -> bool {
    job.is_plain() && !format::is_large(job)
}

fn line(job: &Submission) -> (&str, i8) {
    (&job.queue, job.priority)
}

fn share_a_head(a: &Submission, b: &Submission) -> bool {
    is_packable(a)
        && is_packable(b)
        && line(a) == line(b)
        && (a.tracked, a.untyped) == (b.tracked, b.untyped)
}

/// The job that was written last, unless that was a plain one.
#[derive(Default)]
struct Last<'a> {
    job: Option<&'a Submission>,
    rules: Vec<u8>,
}

impl<'a> Last<'a> {
    /// Writes a job that takes a decision. If it is like the last, Lua need not read it afresh.
    fn follow_with(
        &mut self,
        request: &mut Request,
        job: &'a Submission,
        id: JobId,
        head: &mut Vec<u8>,
    ) {
        let rules = job.rules.as_deref().map(rules::stored).unwrap_or_default();
        if self.job.is_some_and(|last| have_like_terms(last, job))
            && rules::are_alike(&self.rules, &rules)
        {
            request.id(id).arg(&rules[..]);
        } else {
            head.clear();
            format::write_new_job(head, id, job);
            request.arg(&head[..]);
        }
        *self = Self { job: Some(job), rules };
        request.arg(if format::is_large(job) { &[] } else { job.body.stored() });
    }
}

fn have_like_terms(a: &Submission, b: &Submission) -> bool {
    let terms = |job| (line(job), job.due, job.max_len, job.tracked, job.untyped);
    terms(a) == terms(b) && format::is_large(a) == format::is_large(b)
}

/// Plain jobs with one head, in as few entries as the bounds of a pack allow.
fn write_run(
    request: &mut Request,
    partition: u8,
    mut run: &mut [(&Submission, &mut JobId)],
    record: &mut Vec<u8>,
) {
    let (first, jobs) = (run[0].0, run.len());
    let mut packs = Vec::new();
    while !run.is_empty() {
        let mut bytes = 0;
        let fits = |(job, id): &&(&Submission, &mut JobId)| {
            bytes += job.body.stored().len();
            bytes <= PACK_BYTES && **id == UNNAMED
        };
        let size = run.iter().take(LARGEST_PACK).take_while(fits).count().max(1);
        packs.extend(run.split_off_mut(..size));
    }

    record.clear();
    format::put_short(record, first.queue.as_bytes());
    record.put_i8(first.priority);
    record.put_uint_le((jobs - packs.len()) as u64, 4);
    record.put_uint_le(packs.len() as u64, 4);
    request.arg("run").arg(&record[..]);
    for pack in packs {
        record.clear();
        format::write_head(record, first);
        let entry = if let [(job, id)] = pack {
            record.extend_from_slice(job.body.stored());
            name(id, partition);
            **id
        } else {
            let block = Block::new(partition, pack.len().try_into().unwrap_or(0));
            for (index, (job, id)) in (0..).zip(pack) {
                format::put_short(record, job.body.stored());
                **id = block.id(index);
            }
            block.id(PACK)
        };
        request.id(entry).arg(&record[..]);
    }
}
