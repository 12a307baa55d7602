//! Groups, and which jobs are their members.

use std::{collections::BTreeMap, ops::Bound};

use async_trait::async_trait;
use foldhash::HashSet;

use super::{
    Memory,
    expiring::Expiring,
    store::{Job, Store},
};
use crate::{
    backend::{
        Amendment, Topic,
        groups::{Filling, Groups, Trigger},
        schedules::PAGE,
    },
    model::{Admission, Enqueued, Error, GroupId, GroupProgress, JobId, Submission},
};

pub(super) struct Roll {
    open: BTreeMap<GroupId, Group>,
    pub finished: Expiring<GroupId, GroupProgress>,
}

struct Group {
    progress: GroupProgress,
    /// Those that have not ended. This decides: a job's keys also name groups that it has left.
    members: HashSet<JobId>,
    /// Once it is sealed.
    callbacks: Option<Vec<(Trigger, Submission)>>,
}

/// Picks the count that a member's end adds to.
pub(super) type Tally = fn(&mut GroupProgress) -> &mut u64;

impl Roll {
    pub fn new() -> Self {
        Self { open: BTreeMap::new(), finished: Expiring::new() }
    }
}

#[async_trait]
impl Groups for Memory {
    async fn fill_group(&self, step: Filling) -> Result<Vec<Enqueued>, Error> {
        self.call(|store| store.fill_group(step)).await?
    }

    async fn cancel_members(&self, id: GroupId, _: u64) -> Result<Option<u64>, Error> {
        self.call(|store| {
            let group = store.groups.open.get_mut(&id)?;
            group.progress.is_cancelled = true;
            let mut members: Vec<_> = group.members.iter().copied().collect();
            // The latest go first, or cancelling the head of a line would admit the next.
            members.sort_unstable_by(|a, b| b.cmp(a));
            for member in members {
                store.amend(member, Amendment::Cancel);
            }
            Some(0)
        })
        .await
    }

    async fn group(&self, id: GroupId) -> Result<Option<GroupProgress>, Error> {
        self.call(|store| {
            let Roll { open, finished } = &mut store.groups;
            open.get(&id).map(|group| group.progress.clone()).or_else(|| finished.get(&id).cloned())
        })
        .await
    }

    async fn groups(&self, after: Option<GroupId>) -> Result<Vec<GroupProgress>, Error> {
        let ids = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        self.call(|store| {
            let sealed = store.groups.open.range(ids).filter(|(_, it)| it.callbacks.is_some());
            sealed.take(PAGE).map(|(_, group)| group.progress.clone()).collect()
        })
        .await
    }
}

impl Store {
    /// Tells the schedule and the groups of a job that it has ended.
    pub fn report_end(&mut self, job: &Job, tally: Tally) {
        self.advance(job, std::time::Duration::ZERO);
        for id in job.keys.iter().flat_map(|keys| &keys.groups) {
            if let Some(group) = self.groups.open.get_mut(id)
                && group.members.remove(&job.record.id)
            {
                *tally(&mut group.progress) += 1;
                self.finish_if_done(*id);
            }
        }
    }

    /// The groups that waited for `job` wait for the job that it merges into.
    pub fn hand_over(&mut self, job: &Job, into: &mut Job) {
        for id in job.keys.iter().flat_map(|keys| &keys.groups) {
            let Some(group) = self.groups.open.get_mut(id) else { continue };
            if !group.members.remove(&job.record.id) {
                continue;
            }
            if group.members.insert(into.record.id) {
                into.join(*id);
            } else {
                group.progress.total -= 1;
            }
        }
    }

    fn fill_group(&mut self, step: Filling) -> Result<Vec<Enqueued>, Error> {
        let Filling { id, opens, members, seals } = step;
        if let Some(name) = opens {
            self.open_group(id, name);
        }
        let group = self.groups.open.get_mut(&id).ok_or(Error::GroupFinished(id))?;
        let is_cancelled = group.progress.is_cancelled;
        if is_cancelled && group.callbacks.is_some() {
            return Err(Error::GroupCancelled(id));
        }
        let ids: Vec<_> = members.iter().map(|_| JobId::new()).collect();
        group.progress.total += ids.len() as u64;
        if is_cancelled {
            // An early member has cancelled it, and its maker must still get to seal it.
            group.progress.cancelled += ids.len() as u64;
        } else {
            group.members.extend(&ids);
        }

        let add = |(own, member)| {
            let admission = (!is_cancelled).then(|| self.submit_as(own, member));
            let Some(Admission::Duplicate(first)) = admission else {
                return Enqueued { id: own, is_duplicate: false };
            };
            // A merge hands its membership over. An idempotency key leaves it with nothing to wait for.
            if let Some(group) = self.groups.open.get_mut(&id) {
                group.progress.total -= u64::from(group.members.remove(&own));
            }
            Enqueued { id: first, is_duplicate: true }
        };
        let enqueued = ids.into_iter().zip(members).map(add).collect();
        if let Some(group) = self.groups.open.get_mut(&id).filter(|_| seals.is_some()) {
            group.callbacks = seals;
        }
        self.finish_if_done(id);
        Ok(enqueued)
    }

    fn open_group(&mut self, id: GroupId, name: String) {
        let progress = GroupProgress {
            id,
            name: Some(name).filter(|name| !name.is_empty()),
            created_at: self.now.into(),
            total: 0,
            succeeded: 0,
            failed: 0,
            cancelled: 0,
            is_cancelled: false,
            is_finished: false,
        };
        self.groups
            .open
            .insert(id, Group { progress, members: HashSet::default(), callbacks: None });
    }

    fn finish_if_done(&mut self, id: GroupId) {
        let is_done = |_: &GroupId, it: &mut Group| it.members.is_empty() && it.callbacks.is_some();
        let Some((_, group)) = self.groups.open.extract_if(id..=id, is_done).next() else { return };
        let progress = GroupProgress { is_finished: true, ..group.progress };
        for (trigger, callback) in group.callbacks.into_iter().flatten() {
            if trigger == Trigger::Finish || progress.is_success() {
                self.submit(callback);
            }
        }
        self.groups.finished.insert(id, progress, self.now + self.keep_results);
        self.hints.push(Topic::end_of(id.0));
    }
}

impl Job {
    pub fn join(&mut self, group: GroupId) {
        self.keys.get_or_insert_default().groups.push(group);
        (self.record.ties.get_or_insert_default().group, self.record.simple) = (Some(group), false);
    }
}
