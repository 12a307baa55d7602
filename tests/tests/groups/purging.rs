//! A purge ends groups, and leaves them their callbacks.

use std::time::Duration;

use valir::Valir;
use valir_tests::{Server, Store, on_both_backends, soon};

use crate::party::{Callback, Deed, FINISH, HOUR, Party, counts, doing};

on_both_backends!(a_purge_spares_the_callbacks_of_the_groups_that_it_ends);

async fn a_purge_spares_the_callbacks_of_the_groups_that_it_ends(store: &Store) {
    const GROUPS: u64 = 300;
    let party = Party::around(store.connect_with(Valir::builder().partitions(3)).await);
    for _ in 0..3 {
        party.valir.enqueue_batch(doing([Deed::Succeed; 2000])).await.unwrap();
    }
    for n in 0..GROUPS {
        let member = party.request(Deed::Succeed);
        let member = if n % 2 == 0 { member.delay(HOUR) } else { member };
        let later = party.valir.enqueue(Callback { word: "later".into() }).delay(HOUR);
        party.group().on_finish(later).add(member).await.unwrap();
    }

    assert_eq!(party.queue.purge().await.unwrap(), 6000 + GROUPS);
    let stats = party.queue.stats().await.unwrap();
    assert_eq!((stats.ready, stats.scheduled), (GROUPS, GROUPS));
    assert!(party.valir.groups(None).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_worker_finishes_the_groups_of_a_purge_that_was_given_up() {
    let server = Server::start();
    let builder = Valir::builder().lease(Duration::from_secs(3));
    let party = Party::around(builder.connect(server.url()).await.unwrap());
    let group = party.group().add(party.request(Deed::Succeed).delay(HOUR)).await.unwrap();
    let mut purge = party.valir.inspect().purge("party").await.unwrap();
    assert!(purge.step().await.unwrap());
    drop(purge);

    party.start().await;
    assert_eq!(counts(&soon(group.wait()).await.unwrap()), [1, 0, 0, 1]);
    assert_eq!(party.callbacks().await, [FINISH]);
    for pattern in ["*:emptied:*", "*:purges"] {
        assert!(server.call::<Vec<String>>(&["KEYS", pattern]).is_empty());
    }
}
