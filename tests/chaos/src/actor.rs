//! A producer or a worker, in a process of its own.

use std::{path::PathBuf, sync::Arc, thread, time::Duration};

use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;
use valir::{Error, RedisOptions, Valir};

use crate::{
    database,
    history::{ActorId, Blow, Entry, History, MILLISECOND, Micros, SECOND, now, sleep},
    jobs::Witness,
    plan::Fault,
    producer::Producer,
};

pub const LEASE: Micros = 2 * SECOND;
/// How long results and idempotency keys are kept.
pub const KEPT: Duration = Duration::from_mins(10);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub id: ActorId,
    pub role: Role,
    pub store: Store,
    pub folder: PathBuf,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Role {
    Worker,
    Producer { seed: u64, jobs_a_second: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Store {
    pub url: String,
    /// Without waiting for one, a failover may lose an acknowledged job, and nothing could be proved.
    pub replicas: u16,
    pub partitions: u8,
}

impl Store {
    pub fn client(&self) -> Result<Valir, Error> {
        Valir::builder()
            .lease(Duration::from_micros(LEASE))
            .keep_results(KEPT)
            .idempotency_window(KEPT)
            .partitions(self.partitions.into())
            .redis(RedisOptions::new().wait_for_replicas(self.replicas))
            .connect_lazy(&self.url)
    }
}

pub async fn play(Part { id, role, store, folder }: Part) -> Result<(), Error> {
    valir_tests::exit_with_parent();
    tracing_subscriber::fmt().with_ansi(false).init();
    let (history, valir) = (Arc::new(History::open(&folder)), store.client()?);
    let database = database::open(&folder);
    match role {
        Role::Producer { seed, jobs_a_second } => {
            Producer::new(id, valir, database, history).produce(seed, jobs_a_second).await
        }
        Role::Worker => work(id, &valir, &database, &history).await,
    }
}

async fn work(
    id: ActorId,
    valir: &Valir,
    database: &SqlitePool,
    history: &Arc<History>,
) -> Result<(), Error> {
    let stalls = history.clone();
    thread::spawn(move || note_stalls(id, &stalls));
    loop {
        let worker = valir.worker().state(Witness { id, history: history.clone() });
        match worker.outbox(database).shutdown_timeout(SHUTDOWN_TIMEOUT).run().await {
            // It was started during an outage.
            Err(Error::Unreachable { .. }) => sleep(100 * MILLISECOND).await,
            ended => return ended.map(drop),
        }
    }
}

/// A busy machine can freeze a worker as well as the plan can.
fn note_stalls(id: ActorId, history: &History) {
    let mut before = now();
    loop {
        thread::sleep(Duration::from_millis(50));
        let span = std::mem::replace(&mut before, now())..before;
        if span.end.saturating_sub(span.start) > LEASE / 4 {
            history.write(&Entry::Blow(Blow { fault: Fault::Stall, victim: Some(id), span }));
        }
    }
}
