//! Debounced and throttled calls that have not run yet.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::Valir;
use crate::{
    backend::{AfterCancel, Sweep},
    model::{Body, Codecs, Contexts, Error, Job, JobId, JobStatus, Key, window_key},
};

/// The namespace's pending debounced and throttled calls.
///
/// A call is pending until its time comes and no run of its key is under way. After that it is an
/// ordinary job.
///
/// ```
/// use valir::{Valir, debounce};
///
/// #[debounce("10s", key = user)]
/// async fn save(user: u64, text: String) {}
///
/// # #[tokio::main] async fn main() -> Result<(), valir::Error> {
/// # let valir = Valir::in_memory();
/// valir.enqueue(Save { user: 7, text: "draft".into() }).await?;
/// let calls = valir.pending().cancel::<Save>(7).await?;
/// assert_eq!(calls[0].text, "draft");
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Pending(Valir);

impl Valir {
    /// The debounced and throttled calls that have not run yet.
    pub fn pending(&self) -> Pending {
        Pending(self.clone())
    }
}

impl Pending {
    /// Handlers that keep making new calls must not keep a flush going.
    pub(crate) const MOST_ROUNDS: usize = 100;

    /// Makes a request to cancel what is pending under `key`, for the `isolate` contexts in scope.
    ///
    /// It answers with the calls, oldest first: all of them with `collect`, else the last alone.
    pub fn cancel<J: Job>(&self, key: impl Serialize) -> CancelPending<J> {
        self.request(J::SPEC.name, key, |body, codecs| J::decode(&body.encoded(codecs)))
    }

    /// Like [`cancel`](Self::cancel), by the job's name, and answers with encoded payloads.
    /// An event handler's name is that of its [subscription's queue](Valir::subscription).
    pub fn cancel_raw(&self, name: &str, key: impl Serialize) -> CancelPending<Vec<u8>> {
        self.request(name, key, |body, _| Ok(body.payload().into()))
    }

    /// Makes every pending call due now, and waits until workers have run each once. It repeats
    /// that for the calls that those runs make, for up to 100 rounds.
    ///
    /// A retry keeps its backoff, and is not waited for.
    pub async fn flush(&self) -> Result<(), Error> {
        for _ in 0..Self::MOST_ROUNDS {
            let flushed = self.sweep(Sweep::Flush(&[])).await?;
            if flushed.is_empty() {
                break;
            }
            for id in flushed {
                self.has_run(id).await?;
            }
        }
        Ok(())
    }

    /// Cancels every pending call, and returns how many keys had one.
    pub async fn clear(&self) -> Result<u64, Error> {
        Ok(self.sweep(Sweep::Clear).await?.len() as u64)
    }

    /// Makes the pending calls of these queues due now.
    pub(crate) async fn release(&self, queues: &[Arc<str>]) -> Result<Vec<JobId>, Error> {
        self.sweep(Sweep::Flush(queues)).await
    }

    async fn sweep(&self, sweep: Sweep<'_>) -> Result<Vec<JobId>, Error> {
        let (mut all, mut cursor) = (Vec::new(), 0);
        loop {
            let (ids, next) = self.0.backend().sweep_pending(sweep, cursor).await?;
            all.extend(ids);
            let Some(next) = next else { return Ok(all) };
            cursor = next;
        }
    }

    /// Only tracked jobs announce their end, so this asks until it has come.
    async fn has_run(&self, id: JobId) -> Result<(), Error> {
        use JobStatus::{Held, Ready, Running, Unhandled};
        let mut pause = Duration::from_millis(1);
        while let Some(Held | Ready | Running | Unhandled) = self.0.job(id).status().await? {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
        Ok(())
    }

    fn request<T>(&self, name: &str, key: impl Serialize, read: Read<T>) -> CancelPending<T> {
        let contexts = Contexts::capture();
        let key = contexts
            .seal(&self.0.config().codecs)
            .and_then(|sealed| window_key(name, &key, sealed));
        CancelPending { valir: self.0.clone(), key, after: AfterCancel::CloseWindow, read }
    }
}

type Read<T> = fn(&Body, &Codecs) -> Result<T, Error>;

/// Await it to cancel a key's pending calls, and to get them back.
#[must_use = "nothing is cancelled until the request is awaited"]
pub struct CancelPending<T> {
    valir: Valir,
    key: Result<Key, Error>,
    after: AfterCancel,
    read: Read<T>,
}

impl<T> CancelPending<T> {
    /// Leaves the key's window as it is, so that the next call within it is not a leading one.
    pub fn keep_window(mut self) -> Self {
        self.after = AfterCancel::KeepWindow;
        self
    }
}

impl<T: 'static> IntoFuture for CancelPending<T> {
    type Output = Result<Vec<T>, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { valir, key, after, read } = self;
        Box::pin(async move {
            let calls = valir.backend().take_pending(&key?, after).await?;
            calls.iter().map(|call| read(call, &valir.config().codecs)).collect()
        })
    }
}
