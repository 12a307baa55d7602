//! A short run on each kind of deployment, with every fault that it can have.

use std::process::Command;

fn survives(servers: &str, faults: &str) {
    let mut chaos = Command::new(env!("CARGO_BIN_EXE_valir-chaos"));
    chaos.args(["--servers", servers, "--seed", "1", "--jobs", "6000", "--faults", faults]);
    let output = chaos.args(["--time-limit", "300"]).output().unwrap();
    let (faults, report) =
        (String::from_utf8_lossy(&output.stderr), String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{faults}\n{report}");
}

#[test]
fn one_server_breaks_no_promise_under_faults() {
    survives("single", "18");
}

#[test]
fn sentinel_breaks_no_promise_under_faults() {
    survives("sentinel", "17");
}

#[test]
fn a_cluster_breaks_no_promise_under_faults() {
    survives("cluster", "18");
}
