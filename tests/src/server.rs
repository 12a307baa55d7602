//! A private Redis on a free loopback port.

use std::{
    net::TcpListener,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{PATIENCE, Signal, process::send};

/// Killed when dropped. `VALIR_TEST_REDIS` names another program than `redis-server`.
pub struct Server {
    process: Child,
    port: u16,
    settings: Vec<String>,
    folder: TempDir,
}

impl Server {
    /// With Redis's defaults, and no persistence.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// `settings` are arguments, such as `["--appendonly", "yes"]`.
    pub fn with(settings: &[&str]) -> Self {
        loop {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let settings: Vec<_> = settings.iter().map(ToString::to_string).collect();
            let folder = TempDir::new().unwrap();
            let process = launch(port, &settings, &folder);
            let mut server = Self { process, port, settings, folder };
            // Another test may have taken the port meanwhile.
            if server.came_up() {
                return server;
            }
        }
    }

    /// Where it listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// For `Valir::connect`.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs one command on a connection of its own.
    pub fn call<T: redis::FromRedisValue>(&self, command: &[&str]) -> T {
        self.query(redis::cmd(command[0]).arg(&command[1..]))
    }

    /// Like [`call`](Self::call), for arguments that are not text.
    pub fn query<T: redis::FromRedisValue>(&self, command: &redis::Cmd) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        command.query(&mut connection).unwrap()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Its connections stay open, and what they are sent waits until [`thaw`](Self::thaw).
    pub fn freeze(&mut self) {
        send(&mut self.process, Signal::SIGSTOP);
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&mut self) {
        send(&mut self.process, Signal::SIGCONT);
    }

    /// On the same port, from whatever it had saved.
    pub fn restart(&mut self) {
        self.kill();
        loop {
            self.process = launch(self.port, &self.settings, &self.folder);
            if self.came_up() {
                return;
            }
        }
    }

    /// False if its port was taken.
    fn came_up(&mut self) -> bool {
        let start = Instant::now();
        loop {
            let exited = self.process.try_wait().unwrap().is_some();
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            if log.to_lowercase().contains("ready to accept connections") {
                return true;
            }
            if exited && log.contains("Address already in use") {
                return false;
            }
            assert!(!exited && start.elapsed() < PATIENCE, "Redis did not start:\n{log}");
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn launch(port: u16, settings: &[String], folder: &TempDir) -> Child {
    let program = std::env::var("VALIR_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
    let log = std::fs::File::create(folder.path().join("log")).unwrap();
    Command::new(&program)
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .args(settings)
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stderr(log.try_clone().unwrap())
        .stdout(log)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program} ({error}); `./test` installs it"))
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
