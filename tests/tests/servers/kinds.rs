//! A URL for the wrong kind of server, or one that cannot be right.

use valir::{Error, RedisOptions};
use valir_tests::{Setup, Topology};

use crate::scene::{Note, assert_says, impatient, patient, refusal};

async fn assert_unsuitable(url: &str, text: &str) {
    let error = patient().connect(url).await.unwrap_err();
    assert!(matches!(error, Error::UnsuitableServer(_)), "{url}: {error}");
    assert_says(&error, text);
}

#[tokio::test]
async fn a_url_for_another_kind_of_server_names_the_right_one() {
    let [watched, cluster] =
        [Topology::Sentinel, Topology::Cluster].map(|it| Setup::new(it).start());
    let servers = [
        ("redis", watched.port(), "is a single server, which takes a redis://"),
        ("redis+sentinel", watched.sentinels[0].port(), "is a sentinel, which takes a redis+sen"),
        ("redis+cluster", cluster.port(), "is a node of a Cluster, which takes a redis+cluster"),
    ];
    for (right, port, text) in servers {
        for (wrong, ..) in servers.iter().filter(|(scheme, ..)| *scheme != right) {
            let path = if *wrong == "redis+sentinel" { "/jobs" } else { "" };
            assert_unsuitable(&format!("{wrong}://127.0.0.1:{port}{path}"), text).await;
        }
    }
    let url = format!("redis://127.0.0.1:{}", cluster.port());
    assert_unsuitable(&url, "or rediss+cluster:// for TLS").await;
    assert_unsuitable(&(watched.url() + "2"), "knows no primary \"jobs2\"").await;
}

#[tokio::test]
async fn a_replica_is_refused_as_one() {
    let server = Setup::new(Topology::Single).replicated().start();
    let url = format!("redis://127.0.0.1:{}", server.nodes[1].port());
    assert_says(&refusal(&url, RedisOptions::new()).await, "it is a replica");
}

#[tokio::test]
async fn a_shard_that_evicts_is_refused() {
    let server = Setup::new(Topology::Cluster).with(&["--maxmemory-policy", "allkeys-lru"]).start();
    assert_unsuitable(&server.url(), "set `maxmemory-policy noeviction`").await;
}

#[tokio::test]
async fn one_live_address_in_the_url_is_enough() {
    let mut silent = Setup::new(Topology::Single).start();
    silent.freeze();
    for topology in [Topology::Sentinel, Topology::Cluster] {
        let server = Setup::new(topology).start();
        let url = server.url().replace("://", &format!("://127.0.0.1:{},", silent.port()));
        patient().connect(url).await.unwrap().enqueue(Note { n: 0 }).await.unwrap();
    }
}

#[tokio::test]
async fn spaces_may_follow_the_commas_between_hosts() {
    let server = Setup::new(Topology::Sentinel).start();
    let host = format!("127.0.0.1:{}", server.sentinels[0].port());
    patient().connect(format!("redis+sentinel://{host}, {host} , {host}/jobs")).await.unwrap();
}

#[test]
fn a_malformed_url_says_what_is_wrong_and_is_not_quoted() {
    let cases = [
        ("redis://:hunter2@127.0.0.1:1,127.0.0.1:2", "several hosts need"),
        ("redis+cluster://:hunter2@127.0.0.1,", "check the host"),
        ("redis+cluster://:hunter2@127.0.0.1/1", "only database 0"),
        ("redis+cluster://:hunter2/x@127.0.0.1", "percent-encode the password"),
        ("redis+sentinel://:hunter2@127.0.0.1", "name the primary"),
        ("redis+sentinel://127.0.0.1/jobs/hunter2", "the database is a number"),
        ("redis://127.0.0.1?ssl=hunter2", "a parameter does not apply"),
        ("redis://:hunter2%ff@127.0.0.1", "UTF-8"),
        ("\"redis://:hunter2@127.0.0.1\"", "quotation mark"),
        ("'redis://:hunter2@127.0.0.1'", "quotation mark"),
        ("\u{feff}redis://:hunter2@127.0.0.1", "byte order mark"),
        ("redis://:hunter2@::1:6379", "goes in brackets"),
        ("redis://:hunter2@127.0.0.1?db=2", "the database is in the path"),
        ("redis+cluster://127.0.0.1:1,redis+cluster://:hunter2@127.0.0.1:2", "the scheme once"),
        ("redis+unix://hunter2.sock", "path is absolute"),
    ];
    for (url, text) in cases {
        let error = impatient().connect_lazy(url).expect_err(url);
        assert_says(&error, text);
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
