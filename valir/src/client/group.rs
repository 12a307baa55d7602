//! Making groups, and following them.

use futures_util::future::BoxFuture;

use super::{BatchItem, Options, Valir};
use crate::{
    backend::{
        Topic, chunk_len,
        groups::{Filling, Trigger},
    },
    model::{Contexts, Enqueued, Error, GroupId, GroupProgress, JobId, Submission, limits},
};

impl Valir {
    /// Makes a request for a new group of jobs.
    pub fn group(&self) -> NewGroup {
        NewGroup {
            group: self.group_by_id(GroupId(JobId::new())),
            name: None,
            members: Vec::new(),
            callbacks: Vec::new(),
            mistake: None,
        }
    }

    /// The group with this id, which need not exist.
    pub fn group_by_id(&self, id: GroupId) -> Group {
        Group { valir: self.clone(), id }
    }

    /// Up to 100 unfinished groups, oldest first. For the next page, pass the id of the last.
    pub async fn groups(&self, after: Option<GroupId>) -> Result<Vec<GroupProgress>, Error> {
        self.backend().groups(after).await
    }
}

/// A group that is not stored yet. Give it members and callbacks, then await it.
///
/// Each is a job, or a request from [`Valir::enqueue`] with options of its own, and gets the
/// contexts that are in scope when it is given. If any is invalid, nothing is stored.
///
/// ```standalone_crate
/// use valir::{Valir, job};
///
/// #[job]
/// async fn resize(image: u64) {}
///
/// #[job]
/// async fn publish(album: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// # valir.worker().start().await?;
/// let images = (0..10).map(|image| Resize { image });
/// let group = valir.group().add_all(images).on_success(Publish { album: 7 }).await?;
/// assert_eq!(group.wait().await?.succeeded, 10);
/// # Ok(()) }
/// ```
#[must_use = "the group is stored only when the request is awaited"]
pub struct NewGroup {
    group: Group,
    name: Option<String>,
    members: Vec<Submission>,
    callbacks: Vec<(Trigger, Submission)>,
    mistake: Option<Error>,
}

impl NewGroup {
    /// Labels the group in listings. It need not be unique.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Adds a member.
    #[expect(clippy::should_implement_trait, reason = "this is no sum")]
    pub fn add(self, job: impl BatchItem) -> Self {
        self.add_all([job])
    }

    /// Adds members, in order.
    pub fn add_all(mut self, jobs: impl IntoIterator<Item: BatchItem>) -> Self {
        let members = self.prepare(jobs);
        self.members.extend(members);
        self
    }

    /// Enqueues `job` once every member has succeeded. It may be called more than once.
    pub fn on_success(self, job: impl BatchItem) -> Self {
        self.on(Trigger::Success, job)
    }

    /// Enqueues `job` once every member has ended, in whatever way. It may be called more than once.
    pub fn on_finish(self, job: impl BatchItem) -> Self {
        self.on(Trigger::Finish, job)
    }

    fn on(mut self, trigger: Trigger, job: impl BatchItem) -> Self {
        let callback = self.prepare([job]).pop();
        self.callbacks.extend(callback.map(|job| (trigger, job)));
        self
    }

    fn prepare(&mut self, jobs: impl IntoIterator<Item: BatchItem>) -> Vec<Submission> {
        self.group.prepare(jobs).unwrap_or_else(|mistake| {
            self.mistake.get_or_insert(mistake);
            Vec::new()
        })
    }
}

impl IntoFuture for NewGroup {
    type Output = Result<Group, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { group, name, members, callbacks, mistake } = self;
        Box::pin(async move {
            mistake.map_or(Ok(()), Err)?;
            name.iter().try_for_each(|name| limits::check_name("the group's name", name))?;
            let opens = Some(name.unwrap_or_default());
            group.fill(Filling { id: group.id, opens, members, seals: Some(callbacks) }).await?;
            Ok(group)
        })
    }
}

/// A group of jobs, from any process. Dropping it leaves the group alone.
///
/// A member gets its own from [`JobContext::group`](crate::JobContext::group), and others from
/// [`Valir::group_by_id`].
#[derive(Debug, Clone)]
pub struct Group {
    valir: Valir,
    id: GroupId,
}

impl Group {
    /// The group's id.
    pub fn id(&self) -> GroupId {
        self.id
    }

    /// Its counts. Fails with [`Error::UnknownGroup`] once it has been finished for longer than
    /// [results are kept](crate::Builder::keep_results).
    pub async fn progress(&self) -> Result<GroupProgress, Error> {
        self.valir.backend().group(self.id).await?.ok_or(Error::UnknownGroup(self.id))
    }

    /// Waits until every member has ended, however that went, and returns the final counts.
    /// The callbacks have been enqueued by then, and may not have run.
    pub async fn wait(&self) -> Result<GroupProgress, Error> {
        let mut watch = self.valir.backend().watch(Topic::end_of(self.id.0));
        loop {
            match self.progress().await? {
                progress if progress.is_finished => return Ok(progress),
                _ => watch.changed().await,
            }
        }
    }

    /// [Cancels](crate::JobRef::cancel) every member, and refuses new ones. The group finishes
    /// when the running ones have ended, with `on_finish` and without `on_success`.
    ///
    /// Returns false if it had finished already. It works in small steps, so after an error,
    /// call it again.
    pub async fn cancel(&self) -> Result<bool, Error> {
        let backend = self.valir.backend();
        let mut next = backend.cancel_members(self.id, 0).await?;
        let was_under_way = next.is_some();
        while let Some(cursor) = next.filter(|cursor| *cursor != 0) {
            next = backend.cancel_members(self.id, cursor).await?;
        }
        Ok(was_under_way)
    }

    /// Adds a member. See [`add_all`](Self::add_all).
    pub fn add<J: BatchItem>(
        &self,
        job: J,
    ) -> impl Future<Output = Result<Enqueued, Error>> + Send + use<J> {
        let adding = self.add_prepared(self.prepare([job]));
        async { Ok(adding.await?[0]) }
    }

    /// Adds members to a group that is under way, as it always is while a member runs. Otherwise
    /// it fails with [`Error::GroupFinished`] or [`Error::GroupCancelled`].
    pub fn add_all<I: IntoIterator<Item: BatchItem>>(
        &self,
        jobs: I,
    ) -> impl Future<Output = Result<Vec<Enqueued>, Error>> + Send + use<I> {
        self.add_prepared(self.prepare(jobs))
    }

    fn add_prepared(
        &self,
        members: Result<Vec<Submission>, Error>,
    ) -> impl Future<Output = Result<Vec<Enqueued>, Error>> + Send + use<> {
        let (group, id) = (self.clone(), self.id);
        async move { group.fill(Filling { id, opens: None, members: members?, seals: None }).await }
    }

    fn prepare(&self, jobs: impl IntoIterator<Item: BatchItem>) -> Result<Vec<Submission>, Error> {
        let (valir, captured, options) = (&self.valir, Contexts::capture(), Options::default());
        let prepare = |item| {
            let mut job = BatchItem::into_draft(item, valir, &captured)?.finish(valir, &options)?;
            // A member that waited for room in its own queue would keep the slot that makes room.
            job.max_len = None;
            job.rules.get_or_insert_default().group = Some(self.id);
            Ok(job)
        };
        jobs.into_iter().map(prepare).collect()
    }

    /// Sends `whole` in chunks, of which the first opens the group and the last seals it.
    async fn fill(&self, whole: Filling) -> Result<Vec<Enqueued>, Error> {
        let Filling { id, mut opens, members, mut seals } = whole;
        let (size, mut rest) = (members.len(), members.into_iter());
        let mut stored = Vec::with_capacity(size);
        loop {
            let chunk = chunk_len(rest.as_slice());
            let members = rest.by_ref().take(chunk).collect();
            let is_last = rest.len() == 0;
            let step =
                Filling { id, opens: opens.take(), members, seals: seals.take_if(|_| is_last) };
            match self.valir.backend().fill_group(step).await {
                Ok(enqueued) => stored.extend(enqueued),
                Err(cause) if stored.is_empty() => return Err(cause),
                Err(cause) => {
                    let stored = (0..size).map(|place| stored.get(place).copied()).collect();
                    return Err(Error::Batch { stored, cause: Box::new(cause) });
                }
            }
            if is_last {
                return Ok(stored);
            }
        }
    }
}
