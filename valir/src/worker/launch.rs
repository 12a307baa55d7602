//! Checks a worker's settings and handlers, and starts its parts.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    sync::Arc,
};

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    Worker, WorkerBuilder,
    admission::Admission,
    board::Limits,
    broadcasts,
    closures::Closures,
    dispatcher::Dispatcher,
    errand::{Errand, Until},
    keeper::Keeper,
    life::Life,
    planner::Planner,
    presence::Presence,
    slot::Floor,
    subscriptions::{Claims, Subscriptions},
    trip::Courier,
};
use crate::{
    client::Membership,
    model::{Error, unique_number},
    run::{Host, Meter, Recurring, Registry, Wiring, layers},
};

impl WorkerBuilder {
    /// An errand needs state only for the jobs that it meets.
    fn discover(
        &mut self,
        errand: Option<Until>,
    ) -> Result<(Wiring, Arc<Registry>, Arc<Planner>), Error> {
        let mut problems = Vec::new();
        let wiring = Wiring::new(&self.valir, take(&mut self.states), &mut problems);
        let mut registry =
            Registry::discover(&wiring, take(&mut self.raw), self.queues.as_ref(), &mut problems);
        let mut schedules = Vec::new();
        if errand.is_none() {
            problems.extend(registry.faults.iter().cloned());
            schedules = Recurring::discover(&self.valir, &registry, &mut problems);
        }
        let planner = Planner::new(self.valir.clone(), schedules);
        registry.steps.extend(planner.steps());
        let registry = Arc::new(registry);
        check_settings(&registry.queues, self.limits, &self.queue_limits, &mut problems);
        let mut seen = BTreeSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        if problems.is_empty() {
            Ok((wiring, registry, planner))
        } else {
            Err(Error::Startup(problems))
        }
    }

    /// With an `errand`, the worker ends by itself.
    pub(super) async fn launch(mut self, errand: Option<Until>) -> Result<Worker, Error> {
        let (wiring, registry, planner) = self.discover(errand)?;
        for outbox in &self.outboxes {
            outbox.check().await?;
        }

        let host = Arc::new(Host {
            valir: self.valir,
            id: format!("{}-{:012x}", self.name, unique_number() % (1 << 48)),
            wiring,
            layers: layers(self.middleware),
            meter: errand.map_or_else(Meter::default, |_| Meter::with_tally()),
            stopping: CancellationToken::new(),
            aborting: CancellationToken::new(),
        });
        let (keeper, keeping) = Keeper::start(host.clone())?;
        let subscriptions = Subscriptions::new(host.valir.clone());
        let floor = Floor::new(self.limits);
        // An errand relays by itself, so that it knows when no row is left.
        let relayed = if errand.is_some() { Vec::new() } else { self.outboxes.clone() };
        let presence = Presence::new(&keeper, &floor, &registry, relayed);
        let mut tasks = presence.start()?;
        tasks.push(keeping);
        let courier = Arc::new(Courier {
            host: host.clone(),
            keeper,
            presence: presence.clone(),
            planner: planner.clone(),
            subscriptions: subscriptions.clone(),
        });
        let closures = Closures::new(host.clone(), self.limits.concurrency);
        let mut events = if registry.hears_broadcasts() {
            Some(host.valir.backend().hear_broadcasts().await?)
        } else {
            None
        };
        for linked in &registry.subscribed {
            subscriptions.add(linked.topic, linked.subscription.clone()).await?;
        }
        let admission = Admission::new(registry.clone(), presence.declare().await?);
        if errand.is_none() {
            planner.start(&host, &admission.roster).await;
        }
        let mut dispatcher = Dispatcher::new(floor.clone(), courier.clone(), admission);
        for queue in &registry.queues {
            dispatcher.serve(
                &mut floor.lock().board,
                queue,
                self.queue_limits.get(queue).copied().unwrap_or(usize::MAX),
            );
        }
        let errand = errand.map(|until| Errand {
            until,
            host: host.clone(),
            registry: registry.clone(),
            broadcasts: events.take(),
            outboxes: self.outboxes,
        });
        if let Some(events) = events {
            closures.track(broadcasts::hear(host.clone(), registry.clone(), events));
        }
        if host.valir.backend().is_durable() {
            let only_listens = registry.queues.is_empty() && registry.hears_broadcasts();
            let watch = subscriptions.watch(if only_listens { Claims::None } else { Claims::Some });
            tokio::spawn(host.stopping.clone().run_until_cancelled_owned(watch));
        }
        for outbox in &presence.outboxes {
            let relaying = outbox.clone().serve(host.stopping.clone(), self.drains);
            closures.track(host.aborting.clone().run_until_cancelled_owned(relaying).map(drop));
        }

        let (stop, (report, reported)) = (CancellationToken::new(), watch::channel(None));
        let life = Life {
            host: host.clone(),
            floor: floor.clone(),
            courier: courier.clone(),
            closures: closures.clone(),
            stop: stop.clone(),
            timeout: self.shutdown_timeout,
            drains: self.drains,
            report,
            membership: Membership::new(&host.valir, presence),
            _tasks: tasks,
        };
        tracing::info!(worker = host.id, queues = ?registry.queues, "the worker has started");
        tokio::spawn(life.live(dispatcher, errand));
        Ok(Worker {
            host,
            floor,
            courier,
            registry,
            closures,
            stop,
            shutdown_timeout: self.shutdown_timeout,
            report: reported,
        })
    }
}

fn check_settings(
    queues: &BTreeSet<String>,
    limits: Limits,
    queue_limits: &BTreeMap<String, usize>,
    problems: &mut Vec<String>,
) {
    for (setting, jobs) in
        [("concurrency", limits.concurrency), ("blocking_concurrency", limits.blocking)]
    {
        if jobs == 0 {
            problems.push(format!("`{setting}` must be at least 1"));
        }
    }
    for (queue, &jobs) in queue_limits {
        if jobs == 0 {
            problems.push(format!("`queue_concurrency` of {queue:?} must be at least 1"));
        } else if !queues.contains(queue) {
            problems.push(format!(
                "`queue_concurrency` names {queue:?}, but the worker serves {queues:?}"
            ));
        }
    }
}
