//! Depends on the crate with the jobs and never names it, so Rust does not link it.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), valir::Error> {
    valir::Valir::in_memory().worker().start().await.map(drop)
}
