//! What an operator sees and does: lists, search, why a job waits, history, and bulk actions.
//!
//! It needs none of the application's handlers, and the dashboard and the `valir` command are
//! views of it. Every call asks a bounded amount of work of the store, whatever its backlog.
//!
//! ```
//! use valir::inspect::{Action, Filter, State};
//!
//! # #[tokio::main] async fn main() -> Result<(), valir::Error> {
//! # let valir = valir::Valir::in_memory();
//! valir.queue("mail").enqueue_raw("welcome", r#"{"to":"ada@example.com"}"#).await?;
//! valir.queue("mail").enqueue_raw("welcome", r#"{"to":"bob@example.com"}"#).await?;
//!
//! let ada = Filter::new().state(State::Ready).text("ada@");
//! let page = valir.inspect().jobs(&ada, None, 50).await?;
//! assert_eq!(page.jobs[0].payload.text, r#"{"to":"ada@example.com"}"#);
//!
//! let cancelled = valir.inspect().bulk(Action::Cancel, ada).await?.finish().await?;
//! assert_eq!(cancelled, 1);
//! # Ok(()) }
//! ```

mod bulk;
mod causes;
mod content;
mod doctor;
mod filter;
mod history;
mod key;
mod list;
mod queues;
mod report;
mod walk;

use std::{fmt, sync::Arc};

pub use self::{
    bulk::{Action, Bulk},
    causes::Cause,
    content::{Content, Form},
    doctor::{Finding, Severity},
    filter::{Filter, State},
    history::History,
    key::KeyInfo,
    list::{Cursor, JobSummary, Page},
    queues::{QueueSummary, SubscriptionSummary},
    report::{JobReport, Step, Wait},
};
pub use crate::model::{CauseId, Span, Tally, Times};
use crate::{backend::inspect::Inspect, client::Valir, model::Error};

/// Looks into a namespace, and changes many jobs at once. See [the module](self).
#[derive(Clone)]
pub struct Inspector {
    valir: Valir,
    hides: Option<Arc<content::Hides>>,
}

impl Valir {
    /// Lists, searches and explains this namespace's jobs.
    pub fn inspect(&self) -> Inspector {
        Inspector { valir: self.clone(), hides: None }
    }
}

impl Inspector {
    /// Replaces each field for which `hides(job_name, field_name)` is true, at any depth of a
    /// payload, a context or saved progress. The whole of each is a field too, called `"payload"`,
    /// `"progress"`, or the context's name.
    ///
    /// Search then finds only what is shown. Keys, and whatever cannot be read as fields, are
    /// hidden altogether. Errors are shown as their handlers wrote them.
    ///
    /// ```
    /// # let valir = valir::Valir::in_memory();
    /// let inspector = valir.inspect().redact(|job, field| job == "pay" && field == "card");
    /// ```
    #[must_use]
    pub fn redact(self, hides: impl Fn(&str, &str) -> bool + Send + Sync + 'static) -> Self {
        Self { hides: Some(Arc::new(hides)), ..self }
    }

    async fn partitions(&self) -> Result<Vec<&dyn Inspect>, Error> {
        let backend = self.valir.backend();
        let numbers = (0..=u8::MAX).take(backend.partition_count().await?);
        Ok(numbers.map(|number| backend.partition(number)).collect())
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector").field("valir", &self.valir).finish_non_exhaustive()
    }
}
