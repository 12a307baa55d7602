//! Groups whose workers are killed, whose replies are lost, and whose maker is cut off.

use std::{process::Command, time::Duration};

use tempfile::TempDir;
use valir::{Error, Valir};
use valir_tests::{Journal, Network, Process, Proxy, Reply, Server, eventually};

use crate::party::{Deed, FINISH, Party, SUCCESS, counts, doing};

/// The keys of jobs and groups, each by the word that starts its name, with its TTL.
fn keys(server: &Server) -> Vec<(&'static str, i64)> {
    let kinds = ["group", "members", "finished", "records", "body", "ready", "scheduled", "leases"];
    let describe = |key: Vec<u8>| {
        let text = String::from_utf8_lossy(&key);
        let kind = kinds.into_iter().find(|kind| text.contains(&format!("}}:{kind}")))?;
        Some((kind, server.query(redis::cmd("TTL").arg(&key))))
    };
    let mut keys: Vec<_> =
        server.call::<Vec<Vec<u8>>>(&["KEYS", "*"]).into_iter().filter_map(describe).collect();
    keys.sort_unstable();
    keys
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_group_of_100_000_with_failures_and_crashes_fires_once_and_leaves_no_keys() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let journal = Journal::<(String, u64)>::open(folder.path().join("journal"));
    let start = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crew"));
        Process::start(command.arg("crowd").env("VALIR_URL", server.url()).current_dir(&folder))
    };
    let builder = Valir::builder().keep_results(Duration::from_secs(8));
    let valir = builder.connect(server.url()).await.unwrap();
    let queue = valir.queue("crowd");
    let members = (0..100_000).map(|n| queue.enqueue_raw("member", format!(r#"{{"n":{n}}}"#)));
    let padding = " ".repeat(10_000);
    let callback = |word| queue.enqueue_raw("callback", format!(r#"{{"word":"{word}"}}{padding}"#));
    let group = valir.group().add_all(members).on_success(callback("success"));
    let group = group.on_finish(callback("finish")).await.unwrap();

    let mut workers = [start(), start()];
    for (round, ended) in (5_000..100_000).step_by(10_000).enumerate() {
        let has_come_far = async || group.progress().await.unwrap().succeeded > ended;
        eventually("members have run", has_come_far).await;
        if round < 4 {
            workers[round % 2] = start();
        }
    }
    assert_eq!(counts(&valir_tests::soon(group.wait()).await.unwrap()), [100_100, 100_000, 100, 0]);

    for letter in queue.dead().await.unwrap() {
        assert!(valir.job(letter.envelope.id).delete().await.unwrap());
    }
    eventually("no key is left", async || keys(&server).is_empty()).await;
    assert_eq!(journal.read(), [("finish".into(), 0)]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn lost_replies_repeat_no_member_and_no_callback() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let party = Party::around(Valir::connect(proxy.url()).await.unwrap());
    proxy.lose(Reply::To("_fill_group"), Network::Healthy);
    let group = party.group().add_all(doing([Deed::Succeed])).await.unwrap();
    proxy.has_lost().await;
    let claim = party.queue.claim("raw", Duration::from_mins(1)).await.unwrap().unwrap();
    proxy.lose(Reply::To("_exchange"), Network::Healthy);
    claim.complete().await.unwrap();
    proxy.has_lost().await;

    assert_eq!(counts(&group.progress().await.unwrap()), [1, 1, 0, 0]);
    party.start().await;
    assert_eq!(party.callbacks().await, [FINISH, SUCCESS]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_group_that_could_not_be_stored_whole_fires_nothing_and_expires() {
    let server = Server::with(&[]);
    let party = Party::around(Valir::connect(server.url()).await.unwrap());
    let used: u64 = server.call::<redis::InfoDict>(&["INFO"]).get("used_memory").unwrap();
    server.call::<()>(&["CONFIG", "SET", "maxmemory", &(used + (2 << 20)).to_string()]);
    let made = party.group().add_all(doing(vec![Deed::Succeed; 30_000])).await;
    let Err(Error::Batch { stored, cause }) = made else { panic!("{made:?}") };
    assert!(matches!(*cause, Error::OutOfMemory));

    party.start().await;
    assert!(party.callbacks().await.is_empty());
    assert_eq!(party.log.all().len(), stored.iter().flatten().count());
    assert!(matches!(keys(&server)[..], [("group", 1..)]), "{:?}", keys(&server));
}
