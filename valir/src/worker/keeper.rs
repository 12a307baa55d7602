//! Keeps a worker's leases alive, and passes on what the store says about them.

use std::{
    collections::BTreeSet,
    future::pending,
    pin::pin,
    sync::{Arc, OnceLock, Weak},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::Notify,
    task::AbortHandle,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    backend::{LeaseId, Term, Topic, background},
    model::Error,
    run::{Holding, Host},
};

pub(super) struct Keeper {
    pub host: Arc<Host>,
    pub runtime: Handle,
    task: OnceLock<AbortHandle>,
    state: Mutex<State>,
    look_now: Notify,
}

#[derive(Default)]
struct State {
    /// Weak, so that only what the worker really holds is renewed.
    holdings: Vec<Weak<Holding>>,
    last_hint: Option<Instant>,
}

impl Keeper {
    /// On the background thread, which no handler can block. A store in this process has no
    /// leases to lose, and its keeper must follow the application's clock.
    pub fn start(host: Arc<Host>) -> Result<(Arc<Self>, AbortOnDropHandle<()>), Error> {
        let runtime = if host.valir.backend().is_durable() {
            background::runtime()?.clone()
        } else {
            Handle::current()
        };
        let keeper = Arc::new(Self {
            host,
            runtime,
            task: OnceLock::new(),
            state: Mutex::default(),
            look_now: Notify::new(),
        });
        let task = keeper.runtime.spawn(keeper.clone().keep());
        keeper.task.get_or_init(|| task.abort_handle());
        Ok((keeper, AbortOnDropHandle::new(task)))
    }

    /// `asked_at` is when the claim that brought this lease was sent.
    pub fn hold(&self, holding: &Arc<Holding>, asked_at: Instant) {
        let mut state = self.state.lock();
        if state.holdings.len() == state.holdings.capacity() {
            state.holdings.retain(|holding| holding.strong_count() > 0);
            let live = state.holdings.len();
            state.holdings.reserve(live);
        }
        state.holdings.push(Arc::downgrade(holding));
        // That hint may have been about one of these jobs.
        if state.last_hint.is_some_and(|hint| hint >= asked_at) {
            self.look_now.notify_one();
        }
    }

    pub fn holdings(&self) -> Vec<Arc<Holding>> {
        self.state.lock().holdings.iter().filter_map(Weak::upgrade).collect()
    }

    /// Returns once its thread has answered, with whether it is still at work there.
    pub async fn pulse(&self) -> bool {
        self.runtime.spawn(async {}).await.is_ok()
            && self.task.get().is_some_and(|task| !task.is_finished())
    }

    /// Each partition is renewed by itself, so that one whose shard is away holds up no other.
    async fn keep(self: Arc<Self>) {
        let backend = self.host.valir.detached();
        let lease = self.host.valir.config().store.lease;
        let mut cancellations = backend.watch(Topic::CANCEL);
        let period = || async {
            if backend.is_durable() { sleep(lease / 3).await } else { pending().await }
        };
        let keeper = &*self;
        let renew = |partition| async move {
            if let Err(error) = keeper.renew(partition, Term::Kept(lease)).await {
                tracing::error!(worker = keeper.host.id, %error, "cannot renew leases");
            }
            partition
        };
        let (mut timer, mut renewals) = (pin!(period()), FuturesUnordered::new());
        let (mut due, mut under_way) = (BTreeSet::new(), BTreeSet::new());
        loop {
            renewals.extend(due.extract_if(.., |it| under_way.insert(*it)).map(renew));
            tokio::select! {
                Some(partition) = renewals.next() => {
                    under_way.remove(&partition);
                    continue;
                }
                () = &mut timer => {}
                () = self.look_now.notified() => {}
                () = cancellations.hinted() => self.state.lock().last_hint = Some(Instant::now()),
            }
            timer.set(period());
            due.extend(self.holdings().iter().filter_map(|holding| partition_of(holding)));
        }
    }

    async fn renew(&self, partition: u8, term: Term) -> Result<(), Error> {
        let mut holdings = self.holdings();
        holdings.retain(|holding| partition_of(holding) == Some(partition));
        holdings.sort_by_key(|holding| holding.token());
        let leases: Vec<_> = holdings.iter().filter_map(|holding| holding.lease.clone()).collect();
        if leases.is_empty() {
            return Ok(());
        }
        let renewal = self.host.valir.detached().renew(&leases, term).await?;
        let find = |token| {
            holdings.binary_search_by_key(&token, |it| it.token()).ok().map(|at| &holdings[at])
        };
        for (token, id) in renewal.cancelled {
            find(token).inspect(|holding| holding.cancel(id));
        }
        for holding in renewal.lost.into_iter().filter_map(find).filter(|holding| holding.lose()) {
            let queue = holding.lease.as_ref().map(|lease| &*lease.queue);
            tracing::warn!(
                worker = self.host.id,
                queue,
                "a lease was lost, so its jobs are cancelled here"
            );
        }
        Ok(())
    }
}

fn partition_of(holding: &Holding) -> Option<u8> {
    holding.lease.as_ref().map(LeaseId::partition)
}
