//! What a store must do for groups.
//!
//! A group is filled in steps, and cannot finish before the last of them has sealed it. The step
//! that ends its last member also enqueues its callbacks.

use async_trait::async_trait;

use crate::model::{Enqueued, Error, GroupId, GroupProgress, Submission};

#[async_trait]
pub(crate) trait Groups {
    /// Fails if the group has finished or was cancelled, and then stores nothing.
    async fn fill_group(&self, step: Filling) -> Result<Vec<Enqueued>, Error>;

    /// Closes the group to new members and cancels a bounded number of its own, from cursor 0.
    /// Returns the next cursor, which is 0 at last, or `None` if the group is not under way.
    async fn cancel_members(&self, id: GroupId, cursor: u64) -> Result<Option<u64>, Error>;

    async fn group(&self, id: GroupId) -> Result<Option<GroupProgress>, Error>;

    /// A page of the groups that are sealed and have not finished, by id.
    async fn groups(&self, after: Option<GroupId>) -> Result<Vec<GroupProgress>, Error>;
}

/// One step of filling a group.
pub(crate) struct Filling {
    pub id: GroupId,
    /// If this step makes the group: its name, or nothing.
    pub opens: Option<String>,
    /// At most [`chunk_len`](super::chunk_len) of them, each with the group among its rules.
    pub members: Vec<Submission>,
    /// If this step seals the group: its callbacks.
    pub seals: Option<Vec<(Trigger, Submission)>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    Success,
    Finish,
}
