//! Checks of the server and the queues.

use valir::{
    Valir,
    inspect::Severity::{self, Fault, Ok, Warning},
};
use valir_tests::Server;

use crate::scene::ready;

async fn found(valir: &Valir, check: &str) -> (Severity, String) {
    let findings = valir.inspect().doctor().await.unwrap();
    let finding = findings.into_iter().find(|finding| finding.check == check).unwrap();
    (finding.severity, format!("{}; {}", finding.detail, finding.remedy.unwrap_or_default()))
}

#[tokio::test]
async fn each_check_follows_the_server_and_says_what_to_change() {
    let server = Server::with(&[]);
    let valir = Valir::connect(server.url()).await.unwrap();
    let set = |setting, value| server.call::<()>(&["CONFIG", "SET", setting, value]);
    for check in ["version", "eviction", "memory", "queues"] {
        assert_eq!(found(&valir, check).await.0, Ok, "{check}");
    }
    assert!(found(&valir, "latency").await.1.contains("a round trip"));
    assert!(
        matches!(found(&valir, "persistence").await, (Warning, text) if text.contains("appendonly yes"))
    );

    set("appendonly", "yes");
    assert_eq!(found(&valir, "persistence").await.0, Ok);
    ready(&valir, "mail", 0..3).await;
    assert!(
        matches!(found(&valir, "queues").await, (Fault, text) if text.contains(r#""mail" has 3 ready"#))
    );
    set("maxmemory", "1");
    assert!(
        matches!(found(&valir, "memory").await, (Fault, text) if text.contains("raise `maxmemory`"))
    );
    set("maxmemory", "0");
    set("maxmemory-policy", "allkeys-lru");
    assert!(
        matches!(found(&valir, "eviction").await, (Fault, text) if text.contains("noeviction"))
    );
}

#[tokio::test]
async fn a_memory_store_has_only_queues_to_check() {
    let valir = Valir::in_memory();
    valir.queue("mail").pause().await.unwrap();
    assert_eq!(valir.inspect().doctor().await.unwrap().len(), 1);
    assert_eq!(found(&valir, "queues").await.0, Warning);
}
