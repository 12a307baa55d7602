//! Measures the outbox on its three databases, each with its default durability.

#[path = "../../../tests/src/database.rs"]
mod database;
mod latency;
mod throughput;

use std::{process::Command, thread::available_parallelism};

use anyhow::{Context, Result};
use sqlx::{Database, MySql, MySqlPool, Pool, Postgres, Sqlite, SqlitePool, Transaction};
use valir::{Valir, outbox};

use crate::database::Daemon;

#[tokio::main]
async fn main() -> Result<()> {
    if let [_, redis, database] = &std::env::args().collect::<Vec<_>>()[..] {
        return match database.split(':').next() {
            Some("postgres") => {
                latency::serve(redis, Pool::<Postgres>::connect(database).await?).await
            }
            Some("mysql") => latency::serve(redis, Pool::<MySql>::connect(database).await?).await,
            _ => latency::serve(redis, Pool::<Sqlite>::connect(database).await?).await,
        };
    }

    let program =
        std::env::var("VALIR_BENCH_REDIS").context("start this with `benches/run outbox`")?;
    let redis = Daemon::start("KILL", "Ready to accept connections", |_, port| {
        let mut server = Command::new(&program);
        server.args(["--bind", "127.0.0.1", "--port", port, "--save", ""]);
        server
    });
    let redis = format!("redis://127.0.0.1:{}", redis.port());
    println!(
        "\nServers on loopback, {} cores, medians of {}.\n",
        available_parallelism()?,
        throughput::ROUNDS
    );
    println!("| database | measure | figure |\n| --- | --- | --- |");

    let server = Daemon::postgres(&[]);
    let url = format!("postgres://postgres@127.0.0.1:{}", server.port());
    measure::<Postgres>("PostgreSQL", &redis, &url).await?;
    drop(server);

    let server = Daemon::mariadb(&[]);
    let url = format!("mysql://root@127.0.0.1:{}", server.port());
    sqlx::raw_sql("CREATE DATABASE bench").execute(&MySqlPool::connect(&url).await?).await?;
    measure::<MySql>("MariaDB", &redis, &format!("{url}/bench")).await?;
    drop(server);

    let folder = tempfile::tempdir()?;
    let url = format!("sqlite://{}/bench?mode=rwc", folder.path().display());
    sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&SqlitePool::connect(&url).await?).await?;
    measure::<Sqlite>("SQLite", &redis, &url).await
}

async fn measure<DB: Database>(name: &str, redis: &str, url: &str) -> Result<()>
where
    Pool<DB>: outbox::Pool,
    Transaction<'static, DB>: outbox::Connection,
{
    let (pool, valir) = (Pool::<DB>::connect(url).await?, Valir::connect(redis).await?);
    outbox::migrate(&pool).await?;

    for (place, other) in [("the writer's", None), ("another", Some([redis, url]))] {
        let [p50, p99] = latency::measure(&valir, &pool, other).await?;
        println!(
            "| {name} | commit to handler in {place} process, p50 and p99 | {p50:.2?}, {p99:.2?} |"
        );
    }
    for (jobs, bytes) in [(100_000, 100), (5_000, 10_000)] {
        let [written, run] = throughput::measure(&valir, &pool, jobs, bytes).await?;
        println!("| {name} | written in batches of 1,000, {bytes} B | {written:.0} jobs/s |");
        println!("| {name} | relayed and run, backlog of {jobs}, {bytes} B | {run:.0} jobs/s |");
    }
    Ok(())
}
