//! What workers have recorded of their runs.

use std::time::SystemTime;

use super::Inspector;
use crate::model::{Error, Span, Tally, Timestamp, micros};

/// The runs of a whole namespace, step by step. Workers record them every two seconds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct History {
    /// How far back it goes, and how long its steps are.
    pub span: Span,
    /// Oldest first. The last is under way.
    pub steps: Vec<Tally>,
    /// When the first step began, on the server's clock.
    pub start: SystemTime,
}

impl History {
    /// All the steps together.
    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.steps.iter().for_each(|step| total.add(step));
        total
    }
}

impl Inspector {
    /// Throughput, failures, and wait and run times, for the last hour or day.
    pub async fn history(&self, span: Span) -> Result<History, Error> {
        let (now, stored) = self.valir.backend().partition(0).history(span).await?;
        let length = micros(span.step());
        let first = (now.0 / length + 1).saturating_sub(span.steps());
        let mut steps: Vec<_> = (0..span.steps()).map(|_| Tally::default()).collect();
        for (number, tally) in stored {
            let index = number.checked_sub(first).and_then(|index| usize::try_from(index).ok());
            if let Some(step) = index.and_then(|index| steps.get_mut(index)) {
                *step = tally;
            }
        }
        Ok(History { span, steps, start: Timestamp(first * length).into() })
    }
}
