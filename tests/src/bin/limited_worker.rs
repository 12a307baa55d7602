//! A worker for two limited jobs, which writes their starts and ends to the file `journal`.

use std::time::{Duration, SystemTime};

use valir::{Valir, job};
use valir_tests::Journal;

/// The job, the process, whether the run starts or ends, and when.
type Runs = Journal<(String, u32, bool, SystemTime)>;

async fn run(job: &str, length: Duration, runs: &Runs) {
    runs.write(&(job.into(), std::process::id(), true, SystemTime::now()));
    tokio::time::sleep(length).await;
    runs.write(&(job.into(), std::process::id(), false, SystemTime::now()));
}

#[job(concurrency(8))]
async fn narrow(runs: &Runs) {
    run("narrow", Duration::from_secs(1), runs).await;
}

#[job(rate(10, window = "2s"))]
async fn paced(runs: &Runs) {
    run("paced", Duration::from_millis(1500), runs).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    valir_tests::exit_with_parent();
    let builder = Valir::builder().lease(Duration::from_secs(3));
    let valir = builder.connect(std::env::var("VALIR_URL")?).await?;
    Ok(valir.worker().concurrency(7).state(Runs::open("journal".into())).run().await?)
}
