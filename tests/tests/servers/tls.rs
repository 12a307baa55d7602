//! Certificates: the right ones get in, and the error about a wrong one says which it is.

use valir::{Error, RedisOptions};
use valir_tests::{Certificates, Server, Setup, Topology};

use crate::scene::{Note, assert_says, impatient, patient, refusal};

fn secure() -> Server {
    Setup::new(Topology::Single).tls().start()
}

fn options(trusted: &Certificates, shown: &Certificates) -> RedisOptions {
    RedisOptions::new()
        .root_certificate(trusted.read("root.pem"))
        .client_certificate(shown.read("chain.pem"), shown.read("key.pem"))
}

async fn assert_refused(url: &str, options: RedisOptions, text: &str) {
    // Such an error is not retried, so a slow handshake need not be cut short.
    let error = patient().redis(options).connect(url).await.unwrap_err();
    assert!(matches!(error, Error::Tls { .. }), "{error}");
    assert_says(&error, text);
}

#[tokio::test]
async fn a_private_root_and_a_client_certificate_get_in_and_are_never_shown() {
    let server = secure();
    let options = options(server.certificates(), server.certificates());
    assert!(!format!("{options:?}").contains(['[', '-']));
    for options in [options.clone(), options.server_name("redis.test")] {
        let valir = patient().redis(options).connect(server.bare_url()).await.unwrap();
        valir.enqueue(Note { n: 0 }).await.unwrap();
    }
}

#[tokio::test]
async fn a_server_that_no_trusted_root_vouches_for_is_refused() {
    let (server, strangers) = (secure(), Certificates::new(&["127.0.0.1"]));
    for options in [RedisOptions::new(), options(&strangers, server.certificates())] {
        assert_refused(&server.bare_url(), options, "its certificate is not trusted").await;
    }
}

#[tokio::test]
async fn a_server_whose_certificate_bears_another_name_is_refused() {
    let server = secure();
    let options = options(server.certificates(), server.certificates()).server_name("other.test");
    assert_refused(&server.bare_url(), options, "not valid for name \"other.test\"").await;
}

#[tokio::test]
async fn a_missing_or_unknown_client_certificate_is_named_as_the_cause() {
    let (server, strangers) = (secure(), Certificates::new(&["127.0.0.1"]));
    let without = RedisOptions::new().root_certificate(server.certificates().read("root.pem"));
    for options in [without, options(server.certificates(), &strangers)] {
        assert_refused(&server.bare_url(), options, "client_certificate").await;
    }
}

#[tokio::test]
async fn a_url_that_is_wrong_about_tls_says_so() {
    let (secure, plain) = (secure(), Server::with(&[]));
    let url = secure.bare_url().replace("rediss", "redis");
    assert_says(&refusal(&url, RedisOptions::new()).await, "`rediss` URL");
    let url = plain.url().replace("redis", "rediss");
    assert_says(&refusal(&url, RedisOptions::new()).await, "speak TLS");
}

#[test]
fn what_cannot_be_a_certificate_is_refused_before_any_connection() {
    let (own, other) = (Certificates::new(&["a.test"]), Certificates::new(&["b.test"]));
    let (chain, new) = (own.read("chain.pem"), RedisOptions::new);
    let cases = [
        ("redis://127.0.0.1", options(&own, &own), "start it with `rediss`"),
        ("redis://127.0.0.1?root_certificate=a", new(), "a parameter does not apply"),
        ("rediss://127.0.0.1#insecure", new(), "always verified"),
        ("rediss://127.0.0.1?root_certificate=absent.pem", new(), "\"absent.pem\""),
        ("rediss://127.0.0.1", new().root_certificate("text"), "no certificate in PEM"),
        ("rediss://127.0.0.1", new().server_name("a b"), "server name"),
        ("rediss://127.0.0.1", new().client_certificate(&*chain, "text"), "no private key"),
        (
            "rediss://127.0.0.1",
            new().client_certificate(chain, other.read("key.pem")),
            "KeyMismatch",
        ),
    ];
    for (url, options, text) in cases {
        let error = impatient().redis(options).connect_lazy(url).unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{error}");
        assert_says(&error, text);
    }
}
