//! The private Redis that all contenders share.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use redis::{Client, FromRedisValue, InfoDict};
use tempfile::TempDir;

use crate::{setup::Store, tally::PATIENCE};

const POLL: Duration = Duration::from_millis(10);

pub struct Server {
    pub address: SocketAddr,
    pub client: Client,
    process: Child,
    directory: TempDir,
}

impl Server {
    pub fn start(program: &Path) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let client = Client::open(format!("redis://{address}"))?;
        let directory = TempDir::new()?;
        let process = Command::new(program)
            .args(["--bind", &address.ip().to_string()])
            .args(["--port", &address.port().to_string()])
            .args(["--save", "", "--appendonly", "no"])
            .arg("--dir")
            .arg(directory.path())
            .args(["--logfile", "log"])
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {}", program.display()))?;

        let mut server = Self { address, client, process, directory };
        server.wait_until_up()?;
        Ok(server)
    }

    pub fn version(&self) -> Result<String> {
        self.info("redis_version")
    }

    /// Empties the server, and turns persistence on or off to suit `store`.
    pub fn reset(&self, store: Store) -> Result<()> {
        let append_only = if store == Store::DurableRedis { "yes" } else { "no" };
        redis::pipe()
            .cmd("FLUSHALL")
            .arg("SYNC")
            .cmd("CONFIG")
            .arg(&["SET", "appendonly", append_only])
            .exec(&mut self.client.get_connection()?)?;

        // Turning the file on forks a rewrite, which must not share the cores with a trial.
        while self.info("aof_rewrite_in_progress")? || self.info("aof_rewrite_scheduled")? {
            sleep(POLL);
        }
        Ok(())
    }

    fn info<T: FromRedisValue>(&self, field: &str) -> Result<T> {
        let info: InfoDict = redis::cmd("INFO").query(&mut self.client.get_connection()?)?;
        info.get(field).with_context(|| format!("INFO has no {field}"))
    }

    fn wait_until_up(&mut self) -> Result<()> {
        let started = Instant::now();
        // Another process may have taken the port, and its data is not ours to flush.
        while self.info("process_id").ok() != Some(self.process.id()) {
            if self.process.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                let log = fs::read_to_string(self.directory.path().join("log"));
                bail!("Redis did not start on {}\n{}", self.address, log.unwrap_or_default());
            }
            sleep(POLL);
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
