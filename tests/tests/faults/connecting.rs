//! Bad input at `connect`: the error names the cause, and never the password.

use std::{
    io::{BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
    time::Duration,
};

use valir::{Builder, Error, RedisOptions, Valir};
use valir_tests::{Process, Server, read_message, soon};

use crate::{
    jobs::Note,
    scene::{ACTOR, Scene, assert_says},
};

const PASSWORD: &str = "hunter2";

fn builder() -> Builder {
    Valir::builder().retry_for(Duration::from_millis(300))
}

async fn refusal(url: &str) -> Error {
    let error = soon(builder().connect(url)).await.unwrap_err();
    assert_keeps_the_password(&error);
    error
}

#[track_caller]
fn assert_keeps_the_password(shown: &impl std::fmt::Debug) {
    assert!(!format!("{shown:?}").contains(PASSWORD), "{shown:?} shows the password");
}

/// A server that answers each command with what `answer` makes of it.
fn mock(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten().map(BufReader::new) {
            while let Ok(command) = read_message(&mut client) {
                let reply = answer(&String::from_utf8_lossy(&command));
                let _the_client_may_be_gone = client.get_mut().write_all(reply.as_bytes());
            }
        }
    });
    url
}

#[test]
fn a_malformed_url_is_refused_before_any_connection_and_is_not_quoted() {
    let urls = [
        "",
        "127.0.0.1:6379",
        "hunter2",
        "http://:hunter2@127.0.0.1",
        "redis://",
        "redis://:hunter2@",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1:99999",
        "redis://:hunter2@127.0.0.1/first",
        "redis://:hunter2@[::1",
        "redis://user:hunter2",
        "memory://hunter2",
    ];
    for url in urls {
        let error = builder().connect_lazy(url).expect_err(url);
        assert!(matches!(error, Error::Invalid(_)), "{url}: {error}");
        assert_says(&error, "URL is malformed");
        assert_keeps_the_password(&error);
    }
}

#[test]
fn no_part_of_a_password_that_was_not_percent_encoded_is_taken_for_the_host() {
    let credentials = [":hunter2/x", ":hunter2#x", "hunter2:1?x", ":x@hunter2#x", ":x@hunter2?x"];
    for credentials in credentials {
        let url = format!("redis://{credentials}@127.0.0.1");
        let error = builder().connect_lazy(&url).expect_err(&url);
        assert_says(&error, "percent-encode the password");
        assert_keeps_the_password(&error);
    }
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_named_as_the_cause() {
    let server = Server::with(&["--requirepass", "right"]);
    for credentials in ["", ":hunter2@", "nobody:hunter2@", "hunter2@"] {
        let error = refusal(&format!("redis://{credentials}127.0.0.1:{}", server.port())).await;
        assert!(matches!(error, Error::Authentication { .. }), "{credentials}: {error}");
        assert_says(&error, &format!("127.0.0.1:{} refused the credentials", server.port()));
    }
}

#[tokio::test]
async fn the_right_password_works_from_the_url_or_the_options_and_is_never_shown() {
    let server = Server::with(&["--requirepass", "hunter2@/#"]);
    let url = format!("redis://:hunter2%40%2F%23@127.0.0.1:{}", server.port());
    let options = RedisOptions::new().credentials("default", "hunter2@/#");
    assert_keeps_the_password(&options);

    let by_url = Valir::connect(url).await.unwrap();
    let by_options = Valir::builder().redis(options).connect(server.url()).await.unwrap();
    by_url.enqueue(Note { n: 0 }).await.unwrap();
    assert_eq!(by_options.queue("default").len().await.unwrap(), 1);
    assert_keeps_the_password(&(by_url, by_options));
}

#[tokio::test]
async fn an_unreachable_redis_is_named_by_its_address() {
    // Bound and not listening: connections are refused, and no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();

    let error = refusal(&format!("redis://:hunter2@{address}")).await;
    assert!(matches!(error, Error::Unreachable { may_have_happened: false, .. }), "{error}");
    assert_says(&error, &format!("cannot reach Redis at {address}"));
    assert_says(&error, "refused");
}

#[tokio::test]
async fn a_server_that_is_silent_or_is_not_redis_is_an_error_and_not_a_hang() {
    for answer in ["", "HTTP/1.1 400 Bad Request\r\n\r\n"] {
        let error = refusal(&mock(move |_| answer.into())).await;
        assert!(matches!(error, Error::Unreachable { may_have_happened: false, .. }), "{error}");
    }
}

#[tokio::test]
async fn connect_timeout_bounds_each_try_at_connecting() {
    let options = RedisOptions::new().connect_timeout(Duration::from_millis(40));
    let silent = mock(|_| String::new());
    let error = soon(builder().redis(options).connect(silent)).await.unwrap_err();
    assert_says(&error, "no connection within 40.0ms");
}

#[tokio::test]
async fn a_database_that_does_not_exist_is_named_as_the_cause() {
    let server = Server::start();
    assert_says(&refusal(&format!("{}/99", server.url())).await, "DB index is out of range");
}

#[tokio::test]
async fn a_redis_that_is_too_old_is_refused_with_both_versions() {
    let info = "# Server\r\nredis_version:6.2.14\r\nredis_mode:standalone\r\n";
    let url = mock(move |command| match command {
        _ if command.contains("\nINFO") => format!("${}\r\n{info}\r\n", info.len()),
        _ => "+OK\r\n".into(),
    });
    let error = refusal(&url).await;
    assert!(matches!(error, Error::UnsuitableServer(_)), "{error}");
    assert_says(&error, "is version 6.2.14, and Valir needs 7.0");
}

#[tokio::test]
async fn a_redis_that_evicts_is_refused_with_the_setting_to_change() {
    for policy in ["allkeys-lru", "volatile-ttl"] {
        let server = Server::with(&["--maxmemory", "64mb", "--maxmemory-policy", policy]);
        let lazy = builder().connect_lazy(server.url()).unwrap();
        for error in [refusal(&server.url()).await, lazy.enqueue(Note { n: 0 }).await.unwrap_err()]
        {
            assert!(matches!(error, Error::UnsuitableServer(_)), "{error}");
            assert_says(&error, policy);
            assert_says(&error, "set `maxmemory-policy noeviction`");
        }
        assert_eq!(server.call::<u64>(&["DBSIZE"]), 0);
    }
}

/// What a process prints that connects with `from_env` and shows the default queue.
async fn from_env(variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(ACTOR);
    command.env_remove("VALIR_URL").env_remove("REDIS_URL").envs(variables.iter().copied());
    let mut process = Process::start(&mut command);
    process.exited().await;
    process.output()
}

#[tokio::test]
async fn from_env_prefers_valir_url_to_redis_url_and_never_falls_back_to_memory() {
    let scene = Scene::new().await;
    scene.enqueue_notes(0..7).await;
    let url = &*scene.server.url();

    assert_says(&from_env(&[("VALIR_URL", url), ("REDIS_URL", "wrong")]).await, "ready: 7");
    assert_says(&from_env(&[("VALIR_URL", ""), ("REDIS_URL", url)]).await, "ready: 7");
    assert_says(&from_env(&[("VALIR_URL", "wrong"), ("REDIS_URL", url)]).await, "malformed");
    assert_says(&from_env(&[]).await, "set VALIR_URL or REDIS_URL");
}

#[tokio::test]
async fn a_process_that_retries_and_gives_up_prints_no_password() {
    let url = mock(|_| "?\r\n".into()).replace("//", "//:hunter2@");
    let output = from_env(&[("VALIR_URL", &url)]).await;
    assert_says(&output, "Error: ");
    assert_keeps_the_password(&output);
}
