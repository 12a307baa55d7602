//! A private PostgreSQL or MariaDB on a free loopback port.
//!
//! The benchmark of the outbox includes this file, so it uses nothing else of this crate.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use nix::unistd::{Uid, User};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_mins(1);

/// Runs a server until standard input closes, which it does however this process ends. So one in a
/// `static` goes too, with its folder. `$0` is the signal that stops it at once.
const WATCHDOG: &str = r#"
    trap '' INT
    "$@" &
    read -r _
    kill -s "$0" $!
    wait
    rm -rf "$PWD"
"#;

/// Stopped when dropped, or when this process ends.
pub struct Daemon {
    watchdog: Child,
    port: u16,
    folder: TempDir,
}

impl Daemon {
    /// Its user is `postgres`. `settings` are arguments, such as `["--fsync=off"]`.
    pub fn postgres(settings: &[&str]) -> Self {
        Self::start("QUIT", "ready to accept connections", |folder, port| {
            let mut initdb = unprivileged(find("initdb"), folder);
            initdb.args(["data", "--username=postgres", "--auth=trust", "--no-sync"]);
            let made = initdb.args(["--locale=C", "--encoding=UTF8"]).output().unwrap();
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));

            let mut server = Command::new(find("postgres"));
            server.args(["-D", "data", "-k", "", "-h", "127.0.0.1", "-p", port]).args(settings);
            server
        })
    }

    /// It has no accounts, and lets any user in.
    pub fn mariadb(settings: &[&str]) -> Self {
        Self::start("KILL", "ready for connections", |folder, port| {
            let mut server = Command::new(find("mariadbd"));
            server.args(["--no-defaults", "--skip-grant-tables", "--bind-address=127.0.0.1"]);
            for (option, value) in [("datadir", ""), ("tmpdir", ""), ("socket", "socket")] {
                server.arg(format!("--{option}={}", folder.join(value).display()));
            }
            server.args(["--port", port]).args(settings);
            server
        })
    }

    /// Any server that prints `ready`, given the command for a folder and a port.
    pub fn start(signal: &str, ready: &str, command: impl Fn(&Path, &str) -> Command) -> Self {
        loop {
            let (folder, port) = (TempDir::new().unwrap(), free_port());
            let log = File::create(folder.path().join("log")).unwrap();
            let server = command(folder.path(), &port.to_string());
            let watchdog = unprivileged("sh", folder.path())
                .args(["-c", WATCHDOG, signal])
                .arg(server.get_program())
                .args(server.get_args())
                .stdin(Stdio::piped())
                .stderr(log.try_clone().unwrap())
                .stdout(log)
                .spawn()
                .unwrap();
            let daemon = Self { watchdog, port, folder };
            // Another test may have taken the port meanwhile.
            if daemon.came_up(ready) {
                return daemon;
            }
        }
    }

    /// Where it listens.
    pub fn port(&self) -> u16 {
        self.port
    }

    fn came_up(&self, ready: &str) -> bool {
        let start = Instant::now();
        loop {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            if log.contains(ready) || log.contains("Address already in use") {
                return log.contains(ready);
            }
            assert!(start.elapsed() < PATIENCE, "the server did not start:\n{log}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its standard input.
        self.watchdog.wait().unwrap();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Neither database runs as root.
fn unprivileged(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    if Uid::effective().is_root() {
        let nobody = User::from_name("nobody").unwrap().expect("there is a user called nobody");
        chown(folder, Some(nobody.uid.as_raw()), None).unwrap();
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    command.current_dir(folder);
    command
}

/// On the path, or where Debian puts it.
fn find(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]);
    let mut found = std::env::split_paths(&path).chain(debian).map(|folder| folder.join(program));
    found
        .find(|it| it.is_file())
        .unwrap_or_else(|| panic!("found no {program}; `./test` installs it"))
}
