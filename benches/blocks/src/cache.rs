//! A local hit beside a bare `moka` get, and what going to Redis costs.

use std::hint::black_box;

use anyhow::{Result, ensure};
use valir::Valir;

use crate::{meter::Load, table::Table};

const ITEMS: usize = 1000;

pub async fn rows(table: &Table, valir: &Valir) -> Result<()> {
    let keys: Vec<_> = (0..ITEMS).map(|n| format!("user:{n}")).collect();
    let key = |number: usize| &keys[number % ITEMS];

    // A number costs nothing to clone, so the row shows all that Valir adds.
    let cache = valir.cache::<u64>("numbers").max_items(10_000).open().await?;
    let moka = moka::sync::Cache::<String, u64>::new(10_000);
    for key in &keys {
        cache.set(key, 7).await?;
        moka.insert(key.clone(), 7);
    }
    let found = |value: Option<u64>| {
        ensure!(black_box(value) == Some(7), "a value is missing");
        Ok(())
    };
    let ours = async |number| found(cache.get(key(number)).await?);
    let theirs = async |number| found(moka.get(key(number)));
    table.beside(("cache, local hit", "moka"), Load::alone(300_000), ours, theirs).await?;

    for (who, load) in [("one caller", Load::alone(2000)), ("100 callers", Load::crowd(100))] {
        let miss = async |number| {
            ensure!(cache.get(format!("none:{number}")).await?.is_none(), "a value appeared");
            Ok(())
        };
        table.alone(&format!("cache miss, {who}"), load, miss).await?;
        let set = async |number| Ok(cache.set(key(number), 7).await?);
        table.alone(&format!("cache set, {who}"), load, set).await?;
    }
    Ok(())
}
