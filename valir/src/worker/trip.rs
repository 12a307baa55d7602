//! One round trip to the backend, which a worker repeats until it gets through.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::{Instrument, Span};

use super::{
    keeper::Keeper, ledger::Posting, planner::Planner, presence::Presence,
    subscriptions::Subscriptions,
};
use crate::{
    backend::{Backend, Checkpoint, Claimed, Patience, Roster, Term, Want},
    model::{Error, JobId, Record, trace},
    run::{Holding, Host},
};

/// How many are in flight at once, so that the store works on some while the slots work on others.
/// Fewer would be larger, and Redis sends only about 64 KiB of a reply before it runs the next call.
pub(super) const TRIPS: usize = 5;
/// The pause after an error that resending did not cure.
const AFTER_ERROR: Duration = Duration::from_secs(1);

pub(super) struct Courier {
    pub host: Arc<Host>,
    pub keeper: Arc<Keeper>,
    pub presence: Arc<Presence>,
    pub planner: Arc<Planner>,
    pub subscriptions: Arc<Subscriptions>,
}

/// What a claim brought, with its leases already in the keeper's care.
pub(super) struct Delivery {
    /// Without its leases.
    pub claimed: Claimed,
    pub leases: Vec<(Arc<Holding>, Vec<Record>)>,
    /// If it is not the one that the worker knew.
    pub roster: Option<Roster>,
}

/// A claim to make, and the version of the roster that the worker has.
pub(super) struct Order {
    pub want: Want,
    pub roster_version: u64,
}

impl Courier {
    pub async fn exchange(
        &self,
        mut postings: Vec<Posting>,
        order: Option<Order>,
    ) -> Result<Option<Delivery>, Error> {
        let settlements: Vec<_> = postings.iter_mut().filter_map(Posting::settlement).collect();
        let (want, sent) = (order.as_ref().map(|order| &order.want), Instant::now());
        // One call does both, so the two spans cover the same time.
        let claim = want.map_or_else(Span::none, |_| trace::claim(&self.host.id));
        let complete = match &settlements[..] {
            [] => Span::none(),
            all => trace::complete(&all.iter().map(|it| (&*it.lease.queue, it.len()))),
        };
        let call = self.insist(|| self.backend().exchange(&settlements, want, Patience::Endless));
        let exchanged = call.instrument(complete.clone()).instrument(claim.clone()).await?;
        exchanged.claimed.note_in(&claim);
        for posting in postings.iter().filter(|it| exchanged.lost.contains(&it.holding.token())) {
            posting.holding.count_loss();
            trace::fail(&complete, &"a lease was lost");
        }
        for settlement in settlements.iter().filter(|it| exchanged.lost.contains(&it.lease.token)) {
            let (queue, jobs) = (&*settlement.lease.queue, settlement.len());
            tracing::warn!(
                worker = self.host.id,
                queue,
                jobs,
                "results were refused, since their lease was lost"
            );
        }
        let Some(order) = order else {
            self.planner.hear(&exchanged.claimed);
            return Ok(None);
        };
        self.receive(exchanged.claimed, &order, sent).await.map(Some)
    }

    pub async fn wait(
        &self,
        order: Order,
        at_most: Option<Duration>,
        interrupt: &Notify,
    ) -> Result<Delivery, Error> {
        let sent = Instant::now();
        let claimed = self
            .insist(|| self.backend().claim_when_ready(&order.want, at_most, interrupt))
            .await?;
        // Waiting is no work, so only a wait that brought jobs leaves a span.
        if !claimed.leases.is_empty() {
            claimed.note_in(&trace::claim(&self.host.id));
        }
        self.receive(claimed, &order, sent).await
    }

    /// Notes in the store that this job is about to run alone.
    pub async fn mark_alone(&self, holding: &Holding, id: JobId) -> Result<(), Error> {
        let Some(lease) = &holding.lease else { return Ok(()) };
        if !self.insist(|| self.backend().checkpoint(lease, id, Checkpoint::Alone)).await? {
            holding.lose();
        }
        Ok(())
    }

    pub fn lease(&self) -> Duration {
        self.host.valir.config().store.lease
    }

    async fn receive(
        &self,
        mut claimed: Claimed,
        order: &Order,
        sent: Instant,
    ) -> Result<Delivery, Error> {
        let term = order.want.term;
        // While the runtime was blocked or the process frozen, the reply lay unread and nothing
        // renewed its leases. Their jobs may be running elsewhere by now.
        let mut confirmed = sent;
        while self.backend().is_durable()
            && !claimed.leases.is_empty()
            && is_doubtful(confirmed, term)
        {
            let ids: Vec<_> = claimed.leases.iter().map(|lease| lease.id.clone()).collect();
            confirmed = Instant::now();
            let renewal = self.insist(|| self.backend().renew(&ids, term)).await?;
            for lost in claimed.leases.extract_if(.., |it| renewal.lost.contains(&it.id.token)) {
                self.host.count_lost_lease(&lost.id);
            }
        }
        let hold = |lease: crate::backend::Lease| {
            let holding = Holding::new(self.host.clone(), Some(lease.id), claimed.at);
            self.keeper.hold(&holding, sent);
            (holding, lease.records)
        };
        let leases = claimed.leases.drain(..).map(hold).collect();
        if !self.subscriptions.are_of(claimed.topics_epoch) {
            self.insist(|| self.subscriptions.restore()).await?;
        }
        let mut roster = None;
        if claimed.roster_version != order.roster_version {
            let declared = self.insist(|| self.presence.declare()).await?;
            self.planner.learn(&declared);
            roster = Some(declared);
        }
        self.planner.hear(&claimed);
        Ok(Delivery { claimed, leases, roster })
    }

    /// Only data from a newer release makes a worker give up.
    async fn insist<T, F: Future<Output = Result<T, Error>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match call().await {
                Err(error) if !matches!(error, Error::NewerFormat { .. }) => {
                    tracing::error!(worker = self.host.id, %error, "a call to the store failed; retrying");
                    sleep(AFTER_ERROR).await;
                }
                done => return done,
            }
        }
    }

    fn backend(&self) -> &dyn Backend {
        self.host.valir.backend()
    }
}

/// The keeper may take another third of the term to get to a new lease.
fn is_doubtful(confirmed: Instant, term: Term) -> bool {
    confirmed.elapsed() > term.duration() / 2
}
