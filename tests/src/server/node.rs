//! One Redis process, on free loopback ports.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use redis::{Cmd, FromRedisValue, InfoDict, RedisResult};
use tempfile::TempDir;

use crate::{PATIENCE, Signal, process::send, wait::until};

/// Killed when dropped. `VALIR_TEST_REDIS` names another program than `redis-server`.
pub struct Node {
    process: Child,
    pub(super) ports: Ports,
    arguments: Vec<String>,
    folder: TempDir,
    is_up: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Ports {
    /// Always without TLS, for the tests' own commands.
    pub plain: u16,
    /// The one that clients and other nodes use.
    pub public: u16,
    pub bus: u16,
}

impl Node {
    /// `config` is the text of its configuration file.
    pub(super) fn start(config: &str, arguments: impl Fn(&mut Ports) -> Vec<String>) -> Self {
        loop {
            let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let [plain, public, bus] = free.map(|port| port.local_addr().unwrap().port());
            let (mut ports, folder) = (Ports { plain, public, bus }, TempDir::new().unwrap());
            let arguments = arguments(&mut ports);
            fs::write(folder.path().join("redis.conf"), config).unwrap();
            let process = launch(ports.plain, &arguments, &folder);
            let mut node = Self { process, ports, arguments, folder, is_up: false };
            // Another test may have taken a port meanwhile.
            if node.came_up() {
                return node;
            }
        }
    }

    /// Where it listens without TLS.
    pub fn port(&self) -> u16 {
        self.ports.plain
    }

    /// A file in its working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// It has been neither killed nor frozen.
    pub fn is_up(&self) -> bool {
        self.is_up
    }

    /// It is up, and believes that it is a primary.
    pub fn is_primary(&self) -> bool {
        self.is_up && self.info::<String>("role").is_some_and(|role| role == "master")
    }

    /// One field of its `INFO`.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        // A sentinel closes a node's connections when it changes that node's role.
        let ask = || self.try_query::<InfoDict>(&redis::cmd("INFO"));
        ask().or_else(|_| ask()).unwrap().get(field)
    }

    /// Runs one command on a connection of its own.
    pub fn call<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_query(redis::cmd(command[0]).arg(&command[1..])).unwrap()
    }

    /// Like [`call`](Self::call), for a command that may be refused.
    pub fn try_query<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let mut connection = redis::Client::open(("127.0.0.1", self.port()))?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        command.query(&mut connection)
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.is_up = false;
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Its connections stay open, and what they are sent waits until [`thaw`](Self::thaw).
    pub fn freeze(&mut self) {
        self.is_up = false;
        send(&mut self.process, Signal::SIGSTOP);
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&mut self) {
        send(&mut self.process, Signal::SIGCONT);
        self.is_up = true;
    }

    /// On the same ports, from whatever it had saved.
    pub fn restart(&mut self) {
        self.kill();
        until("Redis has its ports again", || {
            self.process = launch(self.ports.plain, &self.arguments, &self.folder);
            self.came_up()
        });
    }

    /// False if a port was taken.
    fn came_up(&mut self) -> bool {
        until("Redis starts", || {
            let exited = self.process.try_wait().unwrap().is_some();
            let log = fs::read_to_string(self.path("log")).unwrap_or_default().to_lowercase();
            self.is_up = log.contains("ready to accept connections") || log.contains("+monitor");
            assert!(!exited || log.contains("address already in use"), "Redis ended:\n{log}");
            self.is_up || exited
        });
        self.is_up
    }
}

fn launch(port: u16, arguments: &[String], folder: &TempDir) -> Child {
    let program = std::env::var("VALIR_TEST_REDIS").unwrap_or_else(|_| "redis-server".into());
    let log = File::create(folder.path().join("log")).unwrap();
    Command::new(&program)
        .args(["redis.conf", "--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
        .args(arguments)
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .stderr(log.try_clone().unwrap())
        .stdout(log)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program} ({error}); `./test` installs it"))
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}
