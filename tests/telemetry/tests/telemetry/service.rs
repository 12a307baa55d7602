//! The program `observed`, on a Redis of its own.

use std::{net::SocketAddr, process::Command, time::Duration};

use valir::Valir;
use valir_tests::{Process, Server};

use crate::collector::ENDPOINT;

pub struct Service {
    pub process: Process,
    pub web: SocketAddr,
    pub metrics: SocketAddr,
}

pub const LEASE: Duration = Duration::from_secs(15);

pub async fn connect(server: &Server) -> Valir {
    let _exporting = &*ENDPOINT;
    Valir::builder().namespace("shop").connect(server.url()).await.unwrap()
}

impl Service {
    pub async fn start(server: &Server, lease: Duration) -> Self {
        Self::relaying(server, lease, None).await
    }

    pub async fn relaying(server: &Server, lease: Duration, database: Option<&str>) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_observed"));
        command
            .args([server.url(), ENDPOINT.clone(), lease.as_millis().to_string()])
            .args(database);
        let process = Process::start(&mut command);
        process.says(" .\n").await;
        let output = process.output();
        let line = output.lines().find_map(|line| line.strip_prefix("listening ")).unwrap();
        let mut addresses = line.split(' ').map(|address| address.parse().unwrap());
        Self { web: addresses.next().unwrap(), metrics: addresses.next().unwrap(), process }
    }
}
