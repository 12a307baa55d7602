//! The request to run many jobs.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use super::{Draft, Enqueue, JobHandle, Options, Valir, draft::request_options, submit::Stopped};
use crate::model::{Contexts, Enqueued, Error, Job, Payload, Submission, trace::Sending};

/// What a batch can hold: a job, or a request with options of its own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a job nor a request from `Valir::enqueue`",
    note = "`#[job] async fn send_mail(…)` makes the job `SendMail`"
)]
pub trait BatchItem {
    /// The job's result.
    type Output;

    #[doc(hidden)]
    fn into_draft(self, valir: &Valir, captured: &Contexts) -> Result<Draft, Error>;
}

impl<J: Job> BatchItem for J {
    type Output = J::Output;

    fn into_draft(self, valir: &Valir, captured: &Contexts) -> Result<Draft, Error> {
        Draft::typed(valir, self, captured.clone())
    }
}

impl<T> BatchItem for Enqueue<T> {
    type Output = T;

    fn into_draft(self, _: &Valir, _: &Contexts) -> Result<Draft, Error> {
        self.draft
    }
}

/// Jobs that are not stored yet. Options set here apply to the items that do not set their own.
///
/// If any job is invalid, none is stored. A batch of any size is sent in chunks, and if one fails,
/// [`Error::Batch`] says which jobs were stored.
///
/// ```
/// use valir::{Valir, job};
///
/// #[job]
/// async fn resize(image: u64) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// let all = valir.enqueue_batch((0..1000).map(|image| Resize { image })).priority(5).await?;
/// assert_eq!(all.len(), 1000);
/// # Ok(()) }
/// ```
#[must_use = "the jobs are stored only when the request is awaited"]
pub struct Batch<T = ()> {
    valir: Valir,
    drafts: Result<Vec<Draft>, Error>,
    options: Options,
    pub(super) span: Sending,
    output: PhantomData<fn() -> T>,
}

impl<T> Batch<T> {
    pub(super) fn new(
        valir: &Valir,
        items: impl IntoIterator<Item: BatchItem<Output = T>>,
    ) -> Self {
        let span = Sending::enqueue(None);
        let drafts = span.in_scope(|| {
            let captured = Contexts::capture();
            collect(items.into_iter().map(|item| item.into_draft(valir, &captured)))
        });
        Self {
            valir: valir.clone(),
            drafts,
            options: Options::default(),
            span,
            output: PhantomData,
        }
    }

    request_options!();

    /// Keeps the jobs' results, and answers with a handle for each.
    pub fn track(self) -> TrackedBatch<T> {
        TrackedBatch(self.with(|options| options.tracked = true))
    }

    /// Stores the jobs from code that is not async, and blocks the thread meanwhile.
    pub fn blocking(self) -> Result<Vec<Enqueued>, Error> {
        self.span.clone().over_blocking(|| {
            let (valir, jobs) = self.finish()?;
            valir.submit_blocking(jobs).map_err(partly_stored)
        })
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    pub(super) fn finish(self) -> Result<(Valir, Vec<Submission>), Error> {
        let jobs = self.drafts?.into_iter().map(|draft| draft.finish(&self.valir, &self.options));
        let jobs = collect(jobs)?;
        self.span.to(jobs.iter().map(|job| &*job.queue));
        Ok((self.valir, jobs))
    }
}

/// `collect` into a `Result` cannot size the vector, and would grow it step by step.
fn collect<T>(items: impl Iterator<Item = Result<T, Error>>) -> Result<Vec<T>, Error> {
    let mut all = Vec::with_capacity(items.size_hint().0);
    for item in items {
        all.push(item?);
    }
    Ok(all)
}

fn partly_stored(stopped: Stopped) -> Error {
    Error::Batch { stored: stopped.stored.into(), cause: Box::new(stopped.cause) }
}

async fn send(finished: Result<(Valir, Vec<Submission>), Error>) -> Result<Vec<Enqueued>, Error> {
    let (valir, jobs) = finished?;
    valir.submit(jobs).await.map_err(partly_stored)
}

impl<T> IntoFuture for Batch<T> {
    type Output = Result<Vec<Enqueued>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.span.clone().over(send(self.finish())))
    }
}

/// A [`Batch`] whose results will be kept. Await it for a [`JobHandle`] for each job.
#[must_use = "the jobs are stored only when the request is awaited"]
pub struct TrackedBatch<T>(pub(super) Batch<T>);

impl<T: Payload> IntoFuture for TrackedBatch<T> {
    type Output = Result<Vec<JobHandle<T>>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let (valir, sending) =
            (self.0.valir.clone(), self.0.span.clone().over(send(self.0.finish())));
        Box::pin(async move {
            Ok(sending
                .await?
                .into_iter()
                .map(|enqueued| JobHandle::new(&valir, enqueued))
                .collect())
        })
    }
}
