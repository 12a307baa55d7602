//! The tables, and the errors of a database that lacks them or fails.

use futures_util::future::join_all;
use valir::{
    Error, Valir,
    outbox::{MYSQL_SQL, POSTGRES_SQL, SQLITE_SQL},
};

use valir_tests::eventually;

use crate::{
    database::{Database, Kind},
    scene::{Note, Scene},
};

on_databases! {
    a_missing_table_gives_an_error_that_names_migrate,
    processes_may_migrate_together_and_again,
    the_sql_works_in_another_migration_tool,
}

async fn a_missing_table_gives_an_error_that_names_migrate(kind: Kind) {
    let scene = Scene { database: Database::empty(kind).await, ..Scene::new(kind).await };
    let mut tx = scene.database.begin().await;
    let errors = [
        write_in!(tx, scene.valir.enqueue(Note { number: 0 })).unwrap_err(),
        scene.relaying(scene.consumer()).start().await.unwrap_err(),
        scene.outbox().stats().await.unwrap_err(),
        scene.outbox().relay().await.unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("`valir::outbox::migrate(&pool)`"), "{error}");
    }
}

async fn processes_may_migrate_together_and_again(kind: Kind) {
    let scene = Scene { database: Database::empty(kind).await, ..Scene::new(kind).await };
    join_all((0..8).map(|_| scene.database.migrate())).await;

    // It does not wait for a transaction that has written to the table.
    let mut tx = scene.database.begin().await;
    write_in!(tx, scene.valir.enqueue(Note { number: 0 })).unwrap();
    scene.database.migrate().await;
    tx.commit().await;
    assert_eq!(scene.outbox().relay().await.unwrap(), 1);
}

async fn the_sql_works_in_another_migration_tool(kind: Kind) {
    let scene = Scene { database: Database::empty(kind).await, ..Scene::new(kind).await };
    let sql = match kind {
        Kind::Postgres => POSTGRES_SQL,
        Kind::MySql => MYSQL_SQL,
        Kind::Sqlite => SQLITE_SQL,
    };
    scene.database.execute(sql).await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 0 }));
    assert_eq!(scene.outbox().relay().await.unwrap(), 1);
}

#[tokio::test]
async fn an_error_of_the_database_can_be_inspected_and_holds_no_payload() {
    let database = Database::migrated(Kind::Postgres).await;
    database.execute("ALTER TABLE valir_outbox ADD CHECK (size < 0)").await;
    let (request, mut tx) =
        (Valir::in_memory().queue("files").enqueue_raw("a", "hunter2"), database.begin().await);
    let error = write_in!(tx, request).unwrap_err();

    let text = format!("{error:?}");
    assert!(text.contains("violates check constraint") && !text.contains("Failing row"), "{text}");
    let Error::Database { cause } = error else { panic!("{text}") };
    let cause = cause.downcast_ref::<sqlx::Error>().unwrap();
    assert!(cause.as_database_error().unwrap().is_check_violation());
}

#[tokio::test]
async fn postgres_reads_no_backlog_to_find_the_first_row() {
    const BACKLOG: i64 = 20_000;
    let scene = Scene::new(Kind::Postgres).await;
    let (database, outbox) = (&scene.database, scene.outbox());
    let others = format!(
        "INSERT INTO valir_outbox (namespace, id, format, size, parcel)
         SELECT 'other', '', 1, 0, '' FROM generate_series(1, {BACKLOG}); ANALYZE valir_outbox"
    );
    database.execute(&others).await;

    let count = async |sum: &str| {
        let sql = format!("SELECT {sum} FROM pg_stat_user_tables WHERE relname = 'valir_outbox'");
        database.numbers(&sql).await[0]
    };
    eventually("the server has counted some scans", async || {
        assert_eq!((outbox.relay().await.unwrap(), outbox.stats().await.unwrap().marked), (0, 0));
        count("seq_scan + idx_scan").await > 20
    })
    .await;
    assert!(count("seq_tup_read + idx_tup_fetch").await < BACKLOG);
}

#[tokio::test]
async fn postgres_is_relayed_whatever_form_it_gives_bytes_by_default() {
    let scene = Scene::new(Kind::Postgres).await;
    commit!(scene.database, scene.valir.enqueue(Note { number: 7 }));
    let url = format!("{}?options[bytea_output]=escape", scene.database.url);
    let pool = sqlx::PgPool::connect(&url).await.unwrap();
    assert_eq!(scene.valir.outbox(pool).relay().await.unwrap(), 1);
    scene.consumer().start().await.unwrap();
    assert_eq!(scene.outcome().await, [7]);
}
