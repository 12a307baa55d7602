//! Makes calls of every kind at a steady rate, and writes down their answers.

mod outbox;

use std::{ops::Range, sync::Arc, time::Duration};

use fastrand::Rng;
use sqlx::SqlitePool;
use tokio::sync::Semaphore;
use valir::{Error, Job, Valir};

use crate::{
    history::{
        ActorId, Answer, Call, Entry, History, Kind, MILLISECOND, Micros, Route, SECOND, now, sleep,
    },
    jobs,
};

const MOST_IN_FLIGHT: usize = 64;
const DELAY: Micros = 300 * MILLISECOND;

/// The calls to choose from: a kind, and how many numbers it takes. Plain jobs come to about two
/// thirds of all.
const MENU: &[(Kind, u64)] = &[
    (Kind::Plain, 1),
    (Kind::Plain, 7),
    (Kind::Plain, 64),
    (Kind::Plain, 300),
    (Kind::Large, 2),
    (Kind::Contextual, 10),
    (Kind::Slow, 3),
    (Kind::Delayed, 30),
    (Kind::Flaky, 10),
    (Kind::Snoozed, 3),
    (Kind::Doomed, 2),
    (Kind::Cancellable, 2),
    (Kind::Idempotent, 10),
    (Kind::Tracked, 1),
    (Kind::Serial, 10),
    (Kind::Unique, 4),
    (Kind::Debounced, 4),
    (Kind::Throttled, 4),
    (Kind::Collected, 4),
    (Kind::Limited, 12),
    (Kind::Rated, 12),
    (Kind::Expiring, 8),
    (Kind::FirstStep, 10),
    (Kind::Delivery, 4),
    (Kind::Member, 16),
];

const OUTBOX_MENU: &[(Kind, u64)] = &[
    (Kind::Plain, 20),
    (Kind::Large, 2),
    (Kind::Delayed, 10),
    (Kind::Serial, 10),
    (Kind::Delivery, 4),
];
const OUTBOX_ONE_IN: u8 = 5;

#[derive(Clone)]
pub struct Producer {
    id: ActorId,
    valir: Valir,
    database: SqlitePool,
    history: Arc<History>,
}

/// One dish from the menu.
#[derive(Clone)]
struct Order {
    kind: Kind,
    numbers: Range<u64>,
    key: u64,
    route: Route,
}

impl Order {
    fn one_by_one(&self) -> impl Iterator<Item = (u64, Self)> {
        self.numbers.clone().map(|n| (n, Self { numbers: n..n + 1, ..*self }))
    }
}

impl Producer {
    pub fn new(id: ActorId, valir: Valir, database: SqlitePool, history: Arc<History>) -> Self {
        Self { id, valir, database, history }
    }

    /// Goes on until the process is killed.
    pub async fn produce(self, seed: u64, jobs_a_second: u64) -> ! {
        let mut rng = Rng::with_seed(seed ^ u64::from(self.id) << 32);
        let room = Arc::new(Semaphore::new(MOST_IN_FLIGHT));
        let (mut next, mut due) = (u64::from(self.id) << 32, now());
        loop {
            let (route, menu) = match rng.u8(..OUTBOX_ONE_IN) {
                0 => (Route::Outbox, OUTBOX_MENU),
                _ => (Route::Direct, MENU),
            };
            let (kind, size) = menu[rng.usize(..menu.len())];
            let key = match kind {
                // Producers share these keys, and move on to new ones each second. Routes do
                // not, since a direct call may overtake a committed row.
                Kind::Serial | Kind::Delivery | Kind::Limited | Kind::Rated => {
                    (now() / SECOND * 4 + rng.u64(..4)) * 2 + route as u64
                }
                _ => next,
            };
            let order = Order { kind, numbers: next..next + size, key, route };
            let (this, rng, place) = (self.clone(), rng.fork(), room.clone().acquire_owned().await);
            tokio::spawn(async move {
                match route {
                    Route::Direct => this.serve(order, rng).await,
                    Route::Outbox => this.transact(&order, rng).await,
                }
                drop(place);
            });
            next += size;
            due = due.max(now() - SECOND) + size * SECOND / jobs_a_second;
            sleep(due.saturating_sub(now())).await;
        }
    }

    async fn serve(&self, order: Order, mut rng: Rng) {
        let (valir, key, due) = (&self.valir, order.key, now() + DELAY);
        let numbers = order.numbers.clone();
        match order.kind {
            Kind::Plain => {
                let batch = valir.enqueue_batch(numbers.map(|n| jobs::Plain { n }));
                self.call(&order, batch.priority(rng.i8(-1..=1))).await;
            }
            Kind::Large => self.batch(&order, |n| jobs::Large { n, load: jobs::cargo(n) }).await,
            Kind::Contextual => {
                let job = |n| valir.enqueue(jobs::Contextual { n }).context(jobs::Tenant(n));
                self.call(&order, valir.enqueue_batch(numbers.map(job))).await;
            }
            Kind::Slow => self.batch(&order, |n| jobs::Slow { n }).await,
            Kind::Delayed => {
                let batch = valir.enqueue_batch(numbers.map(|n| jobs::Delayed { n, due }));
                self.call(&order, batch.delay(Duration::from_micros(DELAY))).await;
            }
            Kind::Flaky => self.batch(&order, |n| jobs::Flaky { n }).await,
            Kind::Snoozed => self.batch(&order, |n| jobs::Snoozed { n }).await,
            Kind::Doomed => self.batch(&order, |n| jobs::Doomed { n }).await,
            Kind::Cancellable => self.cancel(&order, rng).await,
            Kind::Idempotent => self.repeat(&order).await,
            Kind::Tracked => self.track(&order).await,
            Kind::Serial => self.batch(&order, |n| jobs::Serial { n, key }).await,
            Kind::Unique => self.trickle(&order, rng, |n| jobs::Unique { n, key }).await,
            Kind::Debounced => self.trickle(&order, rng, |n| jobs::Debounced { n, key }).await,
            Kind::Throttled => self.trickle(&order, rng, |n| jobs::Throttled { n, key }).await,
            Kind::Collected => {
                self.trickle(&order, rng, |n| jobs::Collected { numbers: vec![n], key }).await;
            }
            // A raw job gets its gate from a worker.
            Kind::Limited if rng.bool() => {
                let payload = |n| format!(r#"{{"n":{n},"key":{key}}}"#);
                let job = |n| valir.queue("limited").enqueue_raw("limited", payload(n));
                self.call(&order, valir.enqueue_batch(numbers.map(job))).await;
            }
            Kind::Limited => self.batch(&order, |n| jobs::Limited { n, key }).await,
            Kind::Rated => self.batch(&order, |n| jobs::Rated { n, key }).await,
            Kind::Expiring => self.batch(&order, |n| jobs::Expiring { n, key }).await,
            Kind::FirstStep => self.batch(&order, |n| jobs::Chain { n }).await,
            Kind::Delivery => {
                for (n, order) in order.one_by_one() {
                    self.call(&order, valir.publish(jobs::Happened { n, key })).await;
                }
            }
            Kind::Member => {
                let group = valir.group().add_all(numbers.map(|n| jobs::Member { n, group: key }));
                self.call(&order, group.on_success(jobs::Callback { n: key })).await;
            }
            Kind::SecondStep | Kind::SerialDelivery | Kind::Callback | Kind::Tick => {
                unreachable!("these come with other calls")
            }
        }
    }

    async fn batch<J: Job>(&self, order: &Order, job: impl Fn(u64) -> J) {
        let batch = self.valir.enqueue_batch(order.numbers.clone().map(job));
        self.call(order, batch).await;
    }

    /// Spaced so that some calls merge, and some meet a run.
    async fn trickle<J: Job>(&self, order: &Order, mut rng: Rng, job: impl Fn(u64) -> J) {
        for (n, order) in order.one_by_one() {
            self.call(&order, self.valir.enqueue(job(n))).await;
            sleep(rng.u64(..60 * MILLISECOND)).await;
        }
    }

    /// The cancellation meets the job scheduled, ready, running or gone.
    async fn cancel(&self, order: &Order, mut rng: Rng) {
        for (n, order) in order.one_by_one() {
            let delay = Duration::from_millis(rng.u64(..20).saturating_sub(10));
            let Ok(job) = self.valir.enqueue(jobs::Cancellable { n }).delay(delay).await else {
                continue;
            };
            sleep(rng.u64(..30 * MILLISECOND)).await;
            let asked = now();
            match self.valir.job(job.id).cancel().await {
                Ok(true) => self.note(&order, asked, Answer::Cancelled),
                Ok(false) => self.note(&order, asked, Answer::Stored),
                Err(error) => self.expect_outage(&error),
            }
        }
    }

    /// Whether or not the first call got through, the second must leave one job for each key.
    async fn repeat(&self, order: &Order) {
        let job =
            |n: u64| self.valir.enqueue(jobs::Idempotent { n }).idempotency_key(n.to_string());
        let batch = || self.valir.enqueue_batch(order.numbers.clone().map(job));
        let (asked, first) = (now(), batch().await);
        let Ok(second) = batch().await else { return };
        self.note(order, asked, Answer::Stored);
        if first.is_ok_and(|first| first.iter().zip(second).any(|(a, b)| a.id != b.id)) {
            self.history.wrong(format!("a key gave two ids, among jobs {:?}", order.numbers));
        }
    }

    async fn track(&self, order: &Order) {
        let n = order.numbers.start;
        let request = self.valir.enqueue(jobs::Tracked { n }).track();
        let Some(handle) = self.call(order, request).await else { return };
        match handle.result().await {
            Ok(result) if result == n => {}
            Ok(result) => self.history.wrong(format!("job {n} has the result {result}")),
            Err(error) => self.expect_outage(&error),
        }
    }

    async fn call<T>(
        &self,
        order: &Order,
        request: impl IntoFuture<Output = Result<T, Error>>,
    ) -> Option<T> {
        let (asked, answer) = (now(), request.await);
        match &answer {
            Ok(_) => self.note(order, asked, Answer::Stored),
            Err(Error::Unreachable { may_have_happened: false, .. }) => {
                self.note(order, asked, Answer::Refused);
            }
            Err(error) => self.expect_outage(error),
        }
        answer.ok()
    }

    fn note(&self, order: &Order, asked: Micros, answer: Answer) {
        let Order { kind, numbers, key, route } = order.clone();
        let call = Call { kind, numbers, key, route, span: asked..now(), answer };
        let also = match kind {
            Kind::FirstStep => Some(Call { kind: Kind::SecondStep, ..call.clone() }),
            Kind::Delivery => Some(Call { kind: Kind::SerialDelivery, ..call.clone() }),
            Kind::Member => {
                Some(Call { kind: Kind::Callback, numbers: key..key + 1, ..call.clone() })
            }
            _ => None,
        };
        for call in also.into_iter().chain([call]) {
            self.history.write(&Entry::Call(call));
        }
    }

    fn expect_outage(&self, error: &Error) {
        match error {
            Error::Unreachable { .. } => {}
            Error::Batch { cause, .. } => self.expect_outage(cause),
            _ => self.history.wrong(format!("a producer's call failed: {error}")),
        }
    }
}
