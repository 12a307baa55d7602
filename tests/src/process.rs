//! A real process, to kill, freeze or signal.
//!
//! A suite brings its own jobs in a `[[bin]]` of this crate, and finds it with
//! `env!("CARGO_BIN_EXE_<name>")`.

use std::{
    io,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

pub use nix::sys::signal::Signal;
use nix::{
    sys::{
        signal::kill,
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use tempfile::NamedTempFile;

use crate::eventually;

/// Killed when dropped. A test that fails shows what it printed.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    /// Unless it soon ends by itself, its `main` should call [`exit_with_parent`].
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::piped()).stdout(file()).stderr(file()).spawn().unwrap();
        Self { child, output }
    }

    /// The operating system's id for it.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// With SIGKILL. It is gone when this returns.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Stops every thread, as a long pause of its machine would.
    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    /// It must still be running.
    pub fn signal(&mut self, signal: Signal) {
        send(&mut self.child, signal);
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for it to end by itself.
    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the process exits", async || self.status().is_some()).await;
        self.child.wait().unwrap()
    }

    /// Its standard output and error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.output).unwrap()).into()
    }

    /// Returns once its output holds `text`.
    pub async fn says(&self, text: &str) {
        let what = format!("the process says {text:?}");
        eventually(&what, async || self.output().contains(text)).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            eprintln!("process {} printed:\n{}", self.child.id(), self.output());
        }
    }
}

/// After SIGSTOP, it returns only once the child has stopped.
pub(crate) fn send(child: &mut Child, signal: Signal) {
    assert_eq!(child.try_wait().unwrap(), None, "it has exited, and its id may be another's");
    let id = Pid::from_raw(child.id().cast_signed());
    kill(id, signal).unwrap();
    if signal == Signal::SIGSTOP {
        waitpid(id, Some(WaitPidFlag::WUNTRACED)).unwrap();
    }
}

/// For the program in a [`Process`], so that it does not outlive a test that is itself killed.
pub fn exit_with_parent() {
    thread::spawn(|| {
        let _ends_when_the_pipe_closes = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1);
    });
}
