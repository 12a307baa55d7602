//! Runs the jobs that are ready, having named their crate and nothing in it.

use valir_linking as _;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), valir::Error> {
    let worker = valir::Valir::from_env().await?.worker().drain_on_shutdown(true);
    worker.start().await?.stop().await.map(drop)
}
