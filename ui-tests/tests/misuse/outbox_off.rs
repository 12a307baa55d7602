use valir::{Valir, event, job};

// With their features off, the types of `sqlx` are as foreign to Valir as these.
#[derive(Clone)]
struct Pool;
struct Transaction;

#[job]
async fn ship(_order: u64) {}

#[event]
struct Placed {}

async fn write(valir: Valir, mut tx: Transaction) -> Result<(), valir::Error> {
    valir.enqueue(Ship { order: 7 }).in_tx(&mut tx).await?; // mistake
    valir.enqueue_batch([Ship { order: 7 }]).in_tx(&mut tx).await?; // mistake
    valir.publish(Placed {}).in_tx(&mut tx).await?; // mistake
    Ok(())
}

async fn relay(valir: Valir, pool: Pool) -> Result<(), valir::Error> {
    valir::outbox::migrate(&pool).await?; // mistake
    valir.worker().outbox(pool).run().await // mistake
}

fn main() {
    let _ = (write, relay);
}
