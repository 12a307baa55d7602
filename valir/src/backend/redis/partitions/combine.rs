//! Makes one answer of every partition's.

use std::cmp::Reverse;

use crate::{
    backend::{DEAD_PAGE, redis::Redis},
    model::{Error, Record},
};

impl Redis {
    pub(in crate::backend::redis) async fn purge_each(
        &self,
        queue: &str,
    ) -> Result<(u64, bool), Error> {
        let steps = self.on_each(|client| client.purge_some(queue)).await?;
        let left = steps.iter().any(|(_, left)| *left);
        if !left {
            self.finish_emptied_groups(queue).await?;
        }
        Ok((steps.iter().map(|(purged, _)| purged).sum(), left))
    }

    /// The cursor is a time of death, so one serves every partition.
    pub(in crate::backend::redis) async fn dead_of_each(
        &self,
        queue: &str,
        cursor: Option<u64>,
    ) -> Result<(Vec<Record>, Option<u64>), Error> {
        let pages = self.on_each(|client| client.dead(queue, cursor)).await?;
        // Before this time, some partition has letters that its page lacks.
        let known_from = pages.iter().filter_map(|(_, next)| *next).max();
        let mut letters: Vec<_> = pages.into_iter().flat_map(|(letters, _)| letters).collect();
        letters.sort_by_key(|(died, _)| Reverse(*died));
        // Letters of one instant stay on one page.
        let next = known_from.max(letters.get(DEAD_PAGE).map(|(died, _)| died + 1));
        letters.retain(|(died, _)| Some(*died) >= next);
        Ok((letters.into_iter().map(|(_, record)| record).collect(), next))
    }
}
