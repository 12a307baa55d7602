//! The `valir` binary, as a shell runs it.

mod changing;
mod enqueueing;
mod reading;
mod serving;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::scene::{Scene, assert_says};

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn printed(&self, parts: &[&str]) {
        assert_eq!(self.code, 0, "{self:?}");
        let lines =
            self.out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        assert_says(&lines.collect::<Vec<_>>().join("\n"), parts);
    }

    #[track_caller]
    pub fn failed(&self, code: i32, parts: &[&str]) {
        assert_eq!(self.code, code, "{self:?}");
        assert_says(&self.err, parts);
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// With none of this process's variables, so that it reaches no Redis but the test's own.
pub fn bare() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_valir"));
    command.env_clear();
    command
}

/// On another thread, since the test's workers share this one.
pub async fn finish(mut command: Command, input: impl Into<Vec<u8>>) -> Ran {
    let input = input.into();
    let run = move || {
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let _it_may_not_read = child.stdin.take().unwrap().write_all(&input);
        child.wait_with_output().unwrap()
    };
    let output = tokio::task::spawn_blocking(run).await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

impl Scene {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = bare();
        command.env("VALIR_URL", self.server.url()).args(arguments);
        command
    }

    /// `line` is split at its spaces.
    pub async fn run(&self, line: &str) -> Ran {
        self.feed(line, "").await
    }

    pub async fn feed(&self, line: &str, input: impl Into<Vec<u8>>) -> Ran {
        finish(self.command(&line.split(' ').collect::<Vec<_>>()), input).await
    }
}
