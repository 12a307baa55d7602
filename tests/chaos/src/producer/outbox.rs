//! Calls that go through the outbox, each in a transaction of its own.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use sqlx::SqliteTransaction;

use super::{Order, Producer};
use crate::{
    database,
    history::{Answer, Kind, MILLISECOND, Micros, SECOND, now, sleep},
    jobs,
};

/// Outlasts a failover. A demoted primary hands out any job that is ready, which hides that the
/// write was then dropped.
const DELAY: Micros = 3 * SECOND;
const ROLLS_BACK_ONE_IN: u8 = 5;
const JAMS_ONE_SECOND_IN: u64 = 5;

impl Producer {
    pub(super) async fn transact(&self, order: &Order, rng: Rng) {
        if let Err(error) = self.try_to_transact(order, rng).await
            && !error.downcast_ref().is_some_and(database::is_locked)
        {
            self.history.wrong(format!("a producer's transaction failed: {error:#}"));
        }
    }

    async fn try_to_transact(&self, order: &Order, mut rng: Rng) -> Result<()> {
        let (asked, mut tx) = (now(), self.lock().await?);
        self.write(order, &mut tx).await?;
        if rng.u8(..ROLLS_BACK_ONE_IN) == 0 {
            self.note(order, asked, Answer::Refused);
            // Relays look at the table meanwhile.
            sleep(rng.u64(..20 * MILLISECOND)).await;
            return Ok(tx.rollback().await?);
        }
        tx.commit().await?;
        self.note(order, asked, Answer::Stored);
        self.jam().await
    }

    async fn write(&self, order: &Order, tx: &mut SqliteTransaction<'_>) -> Result<()> {
        let (valir, key, due) = (&self.valir, order.key, now() + DELAY);
        for n in order.numbers.clone() {
            match order.kind {
                Kind::Plain => _ = valir.enqueue(jobs::Plain { n }).in_tx(tx).await?,
                Kind::Large => {
                    valir.enqueue(jobs::Large { n, load: jobs::cargo(n) }).in_tx(tx).await?;
                }
                Kind::Delayed => {
                    let job = valir.enqueue(jobs::Delayed { n, due });
                    job.delay(Duration::from_micros(DELAY)).in_tx(tx).await?;
                }
                Kind::Serial => _ = valir.enqueue(jobs::Serial { n, key }).in_tx(tx).await?,
                Kind::Delivery => _ = valir.publish(jobs::Happened { n, key }).in_tx(tx).await?,
                kind => unreachable!("{kind:?} is not on the outbox's menu"),
            }
        }
        Ok(())
    }

    /// Now and then keeps the relays from deleting the rows that they have just stored. Otherwise
    /// that state lasts a millisecond, and hardly any fault would meet it.
    async fn jam(&self) -> Result<()> {
        let second = now() / SECOND;
        if second.is_multiple_of(JAMS_ONE_SECOND_IN) {
            let tx = self.lock().await?;
            sleep(((second + 1) * SECOND).saturating_sub(now())).await;
            tx.rollback().await?;
        }
        Ok(())
    }

    async fn lock(&self) -> sqlx::Result<SqliteTransaction<'static>> {
        self.database.begin_with("BEGIN IMMEDIATE").await
    }
}
