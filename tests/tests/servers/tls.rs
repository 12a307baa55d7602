//! Certificates: the right ones get in, and the error about a wrong one says which it is.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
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

/// A certificate for 127.0.0.1 that is its own root, and its key.
fn self_signed(change: fn(&mut CertificateParams)) -> (String, String) {
    let (mut params, key) =
        (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    change(&mut params);
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

fn expire(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2001, 1, 1);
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
async fn pem_is_read_as_editors_and_scripts_leave_it() {
    let (server, strangers) = (secure(), Certificates::new(&["127.0.0.1"]));
    let text = |files: &Certificates, name| String::from_utf8(files.read(name)).unwrap();
    let forms: [fn(&str) -> String; 4] = [
        |pem| format!("\u{feff}{}", pem.replace('\n', "\r\n")),
        |pem| format!("  {}", pem.replace('\n', "\n  ")),
        |pem| format!("Bag Attributes\n    friendlyName: é\n{pem}the end\n"),
        |pem| pem.replace('\n', "\r"),
    ];
    for form in forms {
        let [root, chain, key] = ["root.pem", "chain.pem", "key.pem"]
            .map(|name| form(&text(server.certificates(), name)));
        let (roots, both) = (text(&strangers, "root.pem") + &root, format!("{key}\n{chain}"));
        let options =
            RedisOptions::new().root_certificate(roots).client_certificate(&*both, &*both);
        patient().redis(options).connect(server.bare_url()).await.unwrap();
    }
}

#[tokio::test]
async fn one_file_in_the_url_may_hold_the_chain_and_its_key() {
    let server = secure();
    let files = server.certificates();
    let (root, both) = (files.path("root.pem"), files.path("both.pem"));
    fs::write(&both, [files.read("chain.pem"), files.read("key.pem")].concat()).unwrap();
    let url = format!("{}?root_certificate={root}&client_certificate={both}", server.bare_url());
    patient().connect(url).await.unwrap();
}

#[tokio::test]
async fn a_flaw_in_the_servers_certificate_is_named() {
    let mut server = secure();
    let cases = [
        (self_signed(expire), "its certificate has expired"),
        (self_signed(|it| it.not_before = date_time_ymd(3001, 1, 1)), "is not valid yet"),
        (self_signed(|it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)), "CA:FALSE"),
    ];
    for ((certificate, key), text) in cases {
        fs::write(server.certificates().path("chain.pem"), &certificate).unwrap();
        fs::write(server.certificates().path("key.pem"), key).unwrap();
        server.restart();
        let options = RedisOptions::new().root_certificate(certificate);
        assert_refused(&server.bare_url(), options, text).await;
    }
}

#[tokio::test]
async fn an_expired_client_certificate_is_named() {
    let (mut server, (certificate, key)) = (secure(), self_signed(expire));
    let options = RedisOptions::new().root_certificate(server.certificates().read("root.pem"));
    fs::write(server.certificates().path("root.pem"), &certificate).unwrap();
    server.restart();
    let options = options.client_certificate(certificate, key);
    assert_refused(&server.bare_url(), options, "the client certificate has expired").await;
}

#[test]
fn a_client_certificate_of_version_1_or_an_encrypted_key_is_named() {
    // The long name puts the version, 2 for the third, at this place in the Base64.
    let files = Certificates::new(&["a-name-that-is-long-enough.redis.test"]);
    let [chain, key] =
        ["chain.pem", "key.pem"].map(|it| String::from_utf8(files.read(it)).unwrap());
    let cases = [
        (chain.replacen("AwIBAgI", "AwIBAAI", 1), key.clone(), "it is not X.509 version 3"),
        (chain, key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "remove its passphrase"),
    ];
    for (chain, key, text) in cases {
        let options = RedisOptions::new().client_certificate(chain, key);
        let error = impatient().redis(options).connect_lazy("rediss://127.0.0.1:1").unwrap_err();
        assert_says(&error, text);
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
            "the key is not that of",
        ),
    ];
    for (url, options, text) in cases {
        let error = impatient().redis(options).connect_lazy(url).unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{error}");
        assert_says(&error, text);
    }
}
