//! Leaves out the calls that a later one in the same request would replace at once.
//!
//! Of the calls to one slot, only the first and the last change anything: the first may lead, and
//! the last gives the payload. A hot debounce key then costs Redis two calls a request.

use foldhash::HashMap;

use crate::model::{Admission, Due, Submission};

/// For each job, the place of the later call that stands for it, if there is one.
pub(super) struct Overtaken(Vec<Option<usize>>);

impl Overtaken {
    /// `None` if every job must be sent.
    pub fn among(jobs: &[Submission]) -> Option<Self> {
        let (mut by, mut previous) = (Vec::new(), HashMap::default());
        for (place, job) in jobs.iter().enumerate() {
            let Some(slot) = job.rules.as_ref().and_then(|rules| rules.slot.as_deref()) else {
                continue;
            };
            // Each entry is a slot's latest call, and whether that was its first.
            let is_first = !previous.contains_key(slot);
            if let Some((earlier, false)) = previous.insert(slot, (place, is_first))
                && is_replaced(&jobs[earlier], job)
            {
                by.resize(jobs.len(), None);
                by[earlier] = Some(place);
            }
        }
        (!by.is_empty()).then_some(Self(by))
    }

    pub fn rest(&self, jobs: &[Submission]) -> Vec<Submission> {
        jobs.iter()
            .zip(&self.0)
            .filter(|(_, by)| by.is_none())
            .map(|(job, _)| job.clone())
            .collect()
    }

    /// One for each job, from those of the [`rest`](Self::rest).
    pub fn admissions(&self, mut sent: Vec<Admission>) -> Vec<Admission> {
        let mut all = vec![Admission::Full; self.0.len()];
        for (place, by) in self.0.iter().enumerate().rev() {
            all[place] = match *by {
                None => sent.pop().unwrap_or(Admission::Full),
                Some(later) => {
                    // The earliest of them is the one that made the job, if any did.
                    let made = all[later];
                    if let Admission::Stored(id) = made {
                        all[later] = Admission::Duplicate(id);
                    }
                    made
                }
            };
        }
        all
    }
}

/// Whether sending `later` alone has the effect of sending both.
fn is_replaced(earlier: &Submission, later: &Submission) -> bool {
    let terms = |job: &Submission| {
        let rules = job.rules.as_ref()?;
        let is_bare = rules.idempotency.is_none() && job.due == Due::Now && job.max_len.is_none();
        let keeps_last = rules.window.is_some_and(|window| !window.collect) && !job.untyped;
        (is_bare && keeps_last).then_some((
            rules.window,
            job.priority,
            job.tracked,
            job.topics_version,
        ))
    };
    earlier.queue == later.queue && terms(earlier).is_some_and(|own| Some(own) == terms(later))
}
