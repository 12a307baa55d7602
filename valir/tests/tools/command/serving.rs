//! `dashboard`.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use valir_tests::Process;

use super::finish;
use crate::scene::{Scene, assert_says};

const PASSWORD: &str = "VALIR_DASHBOARD_PASSWORD";

/// The process, and the address that it says it has.
async fn start(command: &mut Command) -> (Process, String) {
    let process = Process::start(command.args(["--listen", "127.0.0.1:0"]));
    process.says("/\n").await;
    let address = process.output().split('/').nth(2).unwrap().into();
    (process, address)
}

fn get(address: &str, headers: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET /jobs HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[tokio::test]
async fn it_answers_only_to_addresses_localhost_and_the_names_that_it_was_given() {
    let scene = Scene::new().await;
    scene.valir.queue("pay").enqueue_raw("pay", r#"{"card":"secret"}"#).await.unwrap();
    let arguments = ["dashboard", "--allow-host", "jobs.test", "--read-only", "--redact", "card"];
    let (_process, address) = start(&mut scene.command(&arguments)).await;
    for host in [&*address, "localhost:7700", "[::1]:7700", "JOBS.test"] {
        let response = get(&address, &format!("Host: {host}"));
        assert_says(&response, &["200 OK", "read-only", "[redacted]"]);
        assert!(!response.contains("secret"));
    }
    for header in [
        "Host: other.test",
        "Host: localhost.other.test",
        "Host: 127.0.0.1.other.test",
        "Accept: */*",
    ] {
        assert_says(&get(&address, header), &["421", "--allow-host"]);
    }
    scene.run(&format!("dashboard --listen {address}")).await.failed(2, &["cannot listen"]);
}

#[tokio::test]
async fn it_is_on_loopback_unless_told_and_another_address_needs_a_password() {
    let scene = Scene::new().await;
    scene.run("dashboard --help").await.printed(&["[default: 127.0.0.1:"]);
    // The port is Redis's, so that nothing is served even if the refusal breaks.
    let everywhere = format!("0.0.0.0:{}", scene.server.port());
    let mut command = scene.command(&["dashboard", "--listen", &everywhere]);
    scene
        .run(&format!("dashboard --listen {everywhere}"))
        .await
        .failed(2, &["needs a password", PASSWORD]);
    command.env(PASSWORD, "");
    finish(command, "").await.failed(2, &["is empty"]);

    let (_process, address) =
        start(scene.command(&["dashboard", "--user", "ada"]).env(PASSWORD, "sésame")).await;
    assert_says(&get(&address, "Host: localhost"), &["401"]);
    assert_says(
        &get(&address, "Host: localhost\r\nAuthorization: Basic YWRhOnPDqXNhbWU="),
        &["200 OK"],
    );
}
