//! The pages that are one table: queues, dead letters, workers, schedules, subscriptions, groups.

use askama::Template;
use axum::response::Response;
use tokio::try_join;

use super::{
    link::{Link, to},
    visit::{Visit, When, html},
};
use crate::{
    inspect::{Cause, Filter, JobSummary, QueueSummary, State, SubscriptionSummary},
    model::{GroupProgress, ScheduleInfo, WorkerInfo},
    words::{self, Words},
};

pub(super) const QUEUE_HEADS: [&str; 7] =
    ["Ready", "Oldest", "Running", "Scheduled", "Held", "Dead", "Workers"];

const MOST_CAUSES: usize = 50;
const MOST_RUNNING: usize = 500;
/// How many schedules or groups the client gives at once.
const FULL_PAGE: usize = 100;

#[derive(Template)]
#[template(path = "queues.html")]
struct QueuesPage<'a> {
    visit: &'a Visit,
    queues: Vec<QueueSummary>,
}

pub(super) async fn queues(visit: Visit) -> Response {
    let page =
        async { html(&QueuesPage { visit: &visit, queues: visit.site.inspector.queues().await? }) };
    visit.answer(page).await
}

#[derive(Template)]
#[template(path = "dead.html")]
struct DeadPage<'a> {
    visit: &'a Visit,
    causes: Vec<Cause>,
    total: u64,
    /// The letters of rarer causes.
    others: u64,
}

pub(super) async fn dead(visit: Visit) -> Response {
    let inspector = &visit.site.inspector;
    let page = async {
        let (causes, queues) = try_join!(inspector.causes(MOST_CAUSES), inspector.queues())?;
        let total: u64 = queues.iter().map(|queue| queue.stats.dead).sum();
        let shown: u64 = causes.iter().map(|cause| cause.count).sum();
        let others = if causes.len() == MOST_CAUSES { total.saturating_sub(shown) } else { 0 };
        html(&DeadPage { visit: &visit, causes, total, others })
    };
    visit.answer(page).await
}

impl DeadPage<'_> {
    fn for_all(&self, action: &str) -> Link {
        self.visit.ask(action).with("all", 1).with("state", State::Dead)
    }
}

#[derive(Template)]
#[template(path = "workers.html")]
struct WorkersPage<'a> {
    visit: &'a Visit,
    /// Each with the jobs that it has run longest.
    workers: Vec<(WorkerInfo, Vec<JobSummary>)>,
}

pub(super) async fn workers(visit: Visit) -> Response {
    let (site, running) = (&visit.site, Filter::new().state(State::Running));
    let page = async {
        let (workers, page) =
            try_join!(site.valir.workers(), site.inspector.jobs(&running, None, MOST_RUNNING))?;
        let mut jobs = page.jobs;
        jobs.sort_by_key(|job| job.time);
        let with_jobs = |worker: WorkerInfo| {
            let own = jobs.iter().filter(|job| job.worker.as_ref() == Some(&worker.id));
            let own = own.take(5).cloned().collect();
            (worker, own)
        };
        html(&WorkersPage { visit: &visit, workers: workers.into_iter().map(with_jobs).collect() })
    };
    visit.answer(page).await
}

#[derive(Template)]
#[template(path = "schedules.html")]
struct SchedulesPage<'a> {
    visit: &'a Visit,
    schedules: Vec<ScheduleInfo>,
    next: Option<Link>,
}

pub(super) async fn schedules(visit: Visit) -> Response {
    let page = async {
        let schedules = visit.site.valir.schedules(visit.here.get("from")).await?;
        let next = schedules.get(FULL_PAGE - 1).map(|last| visit.here.with("from", &last.name));
        html(&SchedulesPage { visit: &visit, schedules, next })
    };
    visit.answer(page).await
}

#[derive(Template)]
#[template(path = "subscriptions.html")]
struct SubscriptionsPage<'a> {
    visit: &'a Visit,
    subscriptions: Vec<SubscriptionSummary>,
}

pub(super) async fn subscriptions(visit: Visit) -> Response {
    let page = async {
        html(&SubscriptionsPage {
            visit: &visit,
            subscriptions: visit.site.inspector.subscriptions().await?,
        })
    };
    visit.answer(page).await
}

#[derive(Template)]
#[template(path = "groups.html")]
struct GroupsPage<'a> {
    visit: &'a Visit,
    groups: Vec<GroupProgress>,
    next: Option<Link>,
}

pub(super) async fn groups(visit: Visit) -> Response {
    let page = async {
        let groups = visit.site.valir.groups(visit.here.parsed("from")?).await?;
        let next = groups.get(FULL_PAGE - 1).map(|last| visit.here.with("from", last.id));
        html(&GroupsPage { visit: &visit, groups, next })
    };
    visit.answer(page).await
}
