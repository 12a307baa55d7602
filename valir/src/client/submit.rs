//! Gets submissions into a backend: in chunks, in order, and waiting for room where asked.

use std::collections::VecDeque;

use super::{Valir, WhenFull};
use crate::{
    backend::{Backend, Topic, Watch, background, chunk_len},
    model::{Admission, Enqueued, Error, Submission},
};

/// What stopped the submissions, and which of them are stored all the same.
pub(super) struct Stopped {
    pub cause: Error,
    pub stored: Vec<Option<Enqueued>>,
}

pub(super) type Submitted = Result<Vec<Enqueued>, Stopped>;

impl Valir {
    pub(super) async fn submit(&self, jobs: Vec<Submission>) -> Submitted {
        self.submit_to(self.backend(), jobs).await
    }

    pub(super) fn submit_blocking(self, jobs: Vec<Submission>) -> Submitted {
        let stored = vec![None; jobs.len()];
        let submitted =
            background::block_on(async move { Ok(self.submit_to(self.detached(), jobs).await) });
        submitted.unwrap_or_else(|cause| Err(Stopped { cause, stored }))
    }

    async fn submit_to(&self, backend: &dyn Backend, jobs: Vec<Submission>) -> Submitted {
        let size = jobs.len();
        if size == 0 || chunk_len(&jobs) < size || jobs.iter().any(|job| job.max_len.is_some()) {
            return Box::pin(self.submit_in_steps(backend, jobs)).await;
        }
        match backend.submit(jobs).await {
            Ok(admissions) => Ok(admissions.into_iter().filter_map(enqueued).collect()),
            Err(cause) => Err(Stopped { cause, stored: vec![None; size] }),
        }
    }

    async fn submit_in_steps(&self, backend: &dyn Backend, jobs: Vec<Submission>) -> Submitted {
        let mut stored = vec![None; jobs.len()];
        let mut rest: VecDeque<_> = jobs.into_iter().enumerate().collect();
        let mut room: Option<Watch> = None;
        let mut most = usize::MAX;
        while !rest.is_empty() {
            let size = chunk_len(rest.iter().map(|(_, job)| job).take(most));
            let (places, chunk): (Vec<_>, Vec<_>) = rest.drain(..size).unzip();
            // Only these can be refused, and so need sending again.
            let mut spares = chunk.iter().any(|job| job.max_len.is_some()).then(|| chunk.clone());
            let admissions = match backend.submit(chunk).await {
                Ok(admissions) => admissions,
                Err(cause) => return Err(Stopped { cause, stored }),
            };

            let mut refused = 0;
            for (index, (place, admission)) in places.into_iter().zip(admissions).enumerate().rev()
            {
                stored[place] = enqueued(admission);
                if let (None, Some(spares)) = (stored[place], &mut spares) {
                    rest.push_front((place, spares.swap_remove(index)));
                    refused += 1;
                }
            }
            // Against a full queue, sending much more than last fitted is wasted.
            most = if refused > 0 { 2 * (size - refused) + 1 } else { most.saturating_mul(2) };
            if let Some(cause) = rest.iter().take(refused).find_map(|(_, job)| self.refusal(job)) {
                return Err(Stopped { cause, stored });
            }
            match &mut room {
                Some(room) if refused > 0 => room.changed().await,
                // Room may have been made before the watch began, so the first retry is at once.
                None if refused > 0 => room = Some(backend.watch(Topic::ROOM)),
                _ => {}
            }
        }
        Ok(stored.into_iter().flatten().collect())
    }

    fn refusal(&self, job: &Submission) -> Option<Error> {
        let &(max_len, when_full) = self.config().max_lens.get(&*job.queue)?;
        (when_full == WhenFull::Fail)
            .then(|| Error::QueueFull { queue: job.queue.to_string(), max_len })
    }
}

fn enqueued(admission: Admission) -> Option<Enqueued> {
    match admission {
        Admission::Stored(id) => Some(Enqueued { id, is_duplicate: false }),
        Admission::Duplicate(id) => Some(Enqueued { id, is_duplicate: true }),
        Admission::Full | Admission::Outdated => None,
    }
}
