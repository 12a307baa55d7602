//! Jobs in a library crate, in a release build with LTO: the programs are in `tests/linking`.

use std::{path::PathBuf, process::Command};

use valir::Valir;
use valir_linking::greeting::Greet;
use valir_tests::{Process, Server, soon};

use crate::scene::assert_says;

/// Builds the programs, unless an earlier run did, and returns their folder.
fn build() -> PathBuf {
    let target = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("linking");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--offline", "--package", "valir-linking"]);
    // What could drop a job is LTO's removal of unreferenced code, which happens at any level.
    cargo.args(["--config", "profile.release.lto=true", "--config", "profile.release.opt-level=0"]);
    let built = cargo.arg("--target-dir").arg(&target).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    target.join("release")
}

#[tokio::test]
async fn jobs_in_a_library_survive_lto_or_the_worker_says_how_to_link_them() {
    let (programs, server) = (build(), Server::start());
    let valir = Valir::connect(server.url()).await.unwrap();
    let greeting = valir.enqueue(Greet { name: "linker".into() }).track().await.unwrap();
    let start =
        |name| Process::start(Command::new(programs.join(name)).env("VALIR_URL", server.url()));

    let mut forgetful = start("forgets-the-library");
    assert!(!forgetful.exited().await.success());
    assert_says(&forgetful.output(), "add `use my_jobs as _;` to the binary");

    assert!(start("names-the-library").exited().await.success());
    assert_eq!(soon(greeting.result()).await.unwrap(), "hello, linker");
}
