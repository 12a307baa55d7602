//! Every span that Valir makes. With no subscriber, each costs a look at the global level.

#[cfg(feature = "otel")]
mod otel;

use std::fmt::Display;

use futures_util::FutureExt;
use tracing::{Instrument, Span, debug_span, field, field::Empty, info_span};

#[cfg(feature = "otel")]
use self::otel::Operation;
#[cfg(feature = "otel")]
pub(crate) use self::otel::continue_in_run;
use super::{Enqueued, Error, EventId, JobId, Published, Record};

/// The one thing that OpenTelemetry takes only as a field.
const fn kind(kind: &'static str) -> Option<&'static str> {
    if cfg!(feature = "otel") { Some(kind) } else { None }
}

/// The span of a request that stores jobs or an event. It begins when the request is made, so that
/// the contexts which are captured inside it name it as the parent of their runs.
#[derive(Clone)]
pub(crate) struct Sending(Span);

/// What such a request answers.
pub(crate) trait Receipt {
    fn id(&self) -> Option<JobId>;
}

impl Sending {
    /// A batch has no one name.
    #[inline]
    pub fn enqueue(name: Option<&str>) -> Self {
        Self::new(info_span!(
            "enqueue",
            job.name = name,
            job.queue = Empty,
            jobs = Empty,
            id = Empty,
            error = Empty,
            otel.kind = kind("producer"),
        ))
    }

    pub fn publish(topic: &str) -> Self {
        let span =
            info_span!("publish", topic, id = Empty, error = Empty, otel.kind = kind("producer"));
        let sending = Self::new(span);
        #[cfg(feature = "otel")]
        otel::describe(&sending.0, Operation::PUBLISH, Some(topic), 1);
        sending
    }

    #[inline]
    fn new(span: Span) -> Self {
        #[cfg(feature = "otel")]
        if !span.is_disabled() {
            otel::continue_ambient(&span);
        }
        Self(span)
    }

    #[inline]
    pub fn in_scope<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.in_scope(work)
    }

    /// Notes the queue of each job, once their options are known.
    #[inline]
    pub fn to<'a>(&self, queues: impl ExactSizeIterator<Item = &'a str>) {
        if !self.0.is_disabled() {
            let (jobs, queue) = (queues.len(), common(queues));
            self.0.record("job.queue", queue).record("jobs", jobs);
            #[cfg(feature = "otel")]
            otel::describe(&self.0, Operation::ENQUEUE, queue, jobs);
        }
    }

    #[inline]
    pub fn over<T: Receipt>(
        self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> impl Future<Output = Result<T, Error>> {
        work.instrument(self.0.clone()).inspect(move |result| self.end(result))
    }

    pub fn over_blocking<T: Receipt>(
        self,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = self.in_scope(work);
        self.end(&result);
        result
    }

    fn end(&self, result: &Result<impl Receipt, Error>) {
        match result.as_ref().map(Receipt::id) {
            _ if self.0.is_disabled() => {}
            Ok(None) => {}
            Ok(Some(id)) => {
                self.0.record("id", field::display(id));
                #[cfg(feature = "otel")]
                otel::identify(&self.0, id);
            }
            Err(error) => fail(&self.0, error),
        }
    }
}

impl Receipt for JobId {
    fn id(&self) -> Option<JobId> {
        Some(*self)
    }
}

impl Receipt for EventId {
    fn id(&self) -> Option<JobId> {
        Some(self.0)
    }
}

impl Receipt for Enqueued {
    fn id(&self) -> Option<JobId> {
        Some(self.id)
    }
}

impl Receipt for Published {
    fn id(&self) -> Option<JobId> {
        self.id.id()
    }
}

impl<T> Receipt for Vec<T> {
    fn id(&self) -> Option<JobId> {
        None
    }
}

/// One run of a job or a closure. `queue` is empty for work that was never stored.
#[inline]
pub(crate) fn job(record: &Record, queue: &str, worker: &str) -> Span {
    info_span!(
        "job",
        job.name = record.body.name(),
        job.id = %record.id,
        job.queue = queue,
        job.attempt = record.attempts.saturating_add(1),
        worker,
        error = Empty,
        otel.kind = kind(if queue.is_empty() { "internal" } else { "consumer" }),
    )
}

/// A call that takes jobs from the store. Workers make many, so it is at debug level.
pub(crate) fn claim(worker: &str) -> Span {
    debug_span!("claim", worker, jobs = Empty, error = Empty, otel.kind = kind("client"))
}

/// Notes what a [`claim`] brought, by queue.
pub(crate) fn claimed<'a>(
    span: &Span,
    leases: &(impl Iterator<Item = (&'a str, &'a [Record])> + Clone),
) {
    if span.is_disabled() {
        return;
    }
    let jobs: usize = leases.clone().map(|(_, records)| records.len()).sum();
    span.record("jobs", jobs);
    #[cfg(feature = "otel")]
    {
        otel::describe(span, Operation::CLAIM, common(leases.clone().map(|it| it.0)), jobs);
        otel::link(span, leases.clone().flat_map(|(_, records)| records).map(|it| &it.body));
    }
}

/// A call that tells the store what became of jobs. It is given their number in each queue.
pub(crate) fn complete<'a>(leases: &(impl Iterator<Item = (&'a str, usize)> + Clone)) -> Span {
    let jobs = || leases.clone().map(|(_, jobs)| jobs).sum::<usize>();
    let queue = || common(leases.clone().map(|(queue, _)| queue));
    let span = debug_span!(
        "complete",
        job.queue = queue(),
        jobs = jobs(),
        error = Empty,
        otel.kind = kind("client"),
    );
    #[cfg(feature = "otel")]
    if !span.is_disabled() {
        otel::describe(&span, Operation::COMPLETE, queue(), jobs());
    }
    span
}

/// Records that the span's work failed.
pub(crate) fn fail(span: &Span, error: &dyn Display) {
    span.record("error", field::display(error));
    #[cfg(feature = "otel")]
    otel::fail(span, error);
}

/// The queue, if there is only one.
fn common<'a>(mut queues: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = queues.next()?;
    queues.all(|queue| queue == first).then_some(first)
}
