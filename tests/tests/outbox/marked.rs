//! Rows that cannot be relayed.

use valir::Error;

use crate::{
    database::Kind,
    scene::{Note, Scene, notes},
};

on_databases! {
    a_damaged_row_is_marked_and_reported_and_blocks_no_other,
    a_row_of_a_newer_format_is_left_alone_with_those_after_it,
}

async fn a_damaged_row_is_marked_and_reported_and_blocks_no_other(kind: Kind) {
    let scene = Scene::new(kind).await;
    let (Scene { database, valir, .. }, outbox) = (&scene, scene.outbox());
    let ids = commit!(database, valir.enqueue_batch(notes(1..=5)));
    database.execute("UPDATE valir_outbox SET parcel = SUBSTR(parcel, 1, 9) WHERE seq = 1").await;
    database.execute("UPDATE valir_outbox SET id = 'it''s no id' WHERE seq = 3").await;

    let mut relay = scene.relay_process();
    relay.says("an outbox row cannot be relayed, and is marked row=3").await;
    scene.consumer().start().await.unwrap();
    scene.runs.reach(3).await;
    valir_tests::eventually("the others are deleted", async || database.rows().await == 2).await;
    relay.kill();
    assert_eq!(scene.runs.numbers(), [2, 4, 5]);

    let stats = outbox.stats().await.unwrap();
    assert_eq!((stats.marked, stats.lag.is_zero()), (2, true));
    let marked = outbox.marked().await.unwrap();
    let marked: Vec<_> = marked.iter().map(|row| (row.seq, row.id, &*row.error)).collect();
    assert_eq!(
        marked,
        [
            (1, Some(ids[0]), "cannot decode the row: it is damaged"),
            (3, None, "cannot decode the row's id: it is damaged")
        ]
    );

    database.execute(&format!("UPDATE valir_outbox SET id = '{}' WHERE seq = 3", ids[2])).await;
    assert_eq!(outbox.retry_marked().await.unwrap(), 2);
    assert_eq!(outbox.relay().await.unwrap(), 1);
    assert_eq!(outbox.stats().await.unwrap().marked, 1);
    scene.runs.reach(4).await;
    assert_eq!(scene.runs.numbers(), [2, 4, 5, 3]);
}

async fn a_row_of_a_newer_format_is_left_alone_with_those_after_it(kind: Kind) {
    let scene = Scene::new(kind).await;
    let (Scene { database, valir, .. }, outbox) = (&scene, scene.outbox());
    commit!(database, valir.enqueue_batch(notes(1..=3)));
    database.execute("UPDATE valir_outbox SET format = 2 WHERE seq = 2").await;

    let error = outbox.relay().await.unwrap_err();
    assert!(matches!(error, Error::NewerRow { row: 2, found: 2, known: 1 }), "{error}");
    assert_eq!((database.rows().await, outbox.stats().await.unwrap().marked), (2, 0));

    // What the error advises.
    database.execute("UPDATE valir_outbox SET marked = TRUE WHERE seq = 2").await;
    assert_eq!(outbox.relay().await.unwrap(), 1);
    assert_eq!(valir.queue("notes").len().await.unwrap(), 2);
}

#[tokio::test]
async fn more_marked_rows_than_a_relay_reads_at_once_block_no_other() {
    let scene = Scene::new(Kind::Sqlite).await;
    commit!(scene.database, scene.valir.enqueue_batch(notes(0..1100)));
    scene.database.execute("UPDATE valir_outbox SET parcel = X''").await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 1 }));
    assert_eq!(scene.outbox().relay().await.unwrap(), 1);
    assert_eq!(scene.outbox().stats().await.unwrap().marked, 1100);
}
