//! Serves the shop and runs its worker, in one process, until Ctrl-C.

mod traffic;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use clap::Parser;
use shop::{Shop, partners::Pretend};
use tokio::net::TcpListener;
use valir::Valir;

/// An example of a web service that does its background work with Valir.
#[derive(Parser)]
struct Options {
    /// The port on 127.0.0.1. Nothing here asks who is calling, so it listens nowhere else.
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// Where jobs are kept.
    #[arg(long, env = "VALIR_URL", hide_env_values = true, default_value = "memory://")]
    url: String,
    /// The SQLite file. By default it is a temporary one.
    #[arg(long)]
    database: Option<PathBuf>,
    /// Makes up customers.
    #[arg(long)]
    traffic: bool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (options, temporary) = (Options::parse(), tempfile::tempdir()?);
    tracing_subscriber::fmt().init();

    let listener = TcpListener::bind(SocketAddr::from(([127, 0, 0, 1], options.port))).await?;
    let valir = Valir::builder().namespace("shop").connect(options.url).await?;
    let database = options.database.unwrap_or_else(|| temporary.path().join("shop.db"));
    let shop = Shop::open(valir, &database, Arc::new(Pretend)).await?;
    let (worker, app) = (shop.worker().start().await?, shop.router());

    let address = listener.local_addr()?;
    println!("The shop is at http://{address}\nIts dashboard is at http://{address}/jobs");
    if options.traffic {
        tokio::spawn(traffic::generate(app.clone()));
    }
    worker.serve(listener, app).await?;
    Ok(())
}
