//! A worker or a producer in a process of its own, for the tests beside this file to mistreat.

mod jobs;

use futures_util::future::try_join_all;
use valir::{Error, Valir};

use crate::jobs::{Entry, Note, Part, Role, Witness};

const PRODUCER_TASKS: u8 = 8;

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<(), Error> {
    valir_tests::exit_with_parent();
    tracing_subscriber::fmt().init();

    let Some(part) = std::env::args().nth(1) else {
        println!("{:?}", Valir::from_env().await?.queue("default").stats().await?);
        return Ok(());
    };
    let part: Part = serde_json::from_str(&part).expect("the argument is a `Part`");
    let valir = Valir::builder().lease(part.lease).connect(&part.url).await?;
    let witness = Witness::new(&part.folder, &part.name);
    match part.role {
        Role::Worker { shutdown_timeout } => {
            let worker = witness.worker(&valir).shutdown_timeout(shutdown_timeout);
            worker.run().await?;
            println!("`run` has returned");
        }
        Role::Producer { first } => {
            let task = |task| produce(&valir, &witness, first + u64::from(task));
            try_join_all((0..PRODUCER_TASKS).map(task)).await?;
        }
    }
    Ok(())
}

async fn produce(valir: &Valir, witness: &Witness, first: u64) -> Result<(), Error> {
    for n in (first..u64::MAX).step_by(PRODUCER_TASKS.into()) {
        valir.enqueue(Note { n }).await?;
        witness.journal.write(&Entry { n, ..Entry::default() });
    }
    Ok(())
}
