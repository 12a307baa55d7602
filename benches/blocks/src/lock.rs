//! The lock beside `rslock`, and the limiter, which has no peer here.

use std::time::Duration;

use anyhow::{Result, ensure};
use rslock::LockManager;
use valir::Valir;

use crate::{meter::Load, table::Table};

const TTL: Duration = Duration::from_secs(15);

pub async fn rows(table: &Table, valir: &Valir, url: &str) -> Result<()> {
    let rslock = LockManager::new(vec![url]);
    let limiter = valir.rate_limiter("api", 1_000_000, Duration::from_secs(1));

    for (who, load) in [("one caller", Load::alone(2000)), ("100 callers", Load::crowd(100))] {
        let ours =
            async |number| Ok(valir.lock(format!("a:{number}")).acquire().await?.release().await?);
        let theirs = async |number| {
            rslock.unlock(&rslock.lock(format!("b:{number}").as_bytes(), TTL).await?).await;
            Ok(())
        };
        table.beside((&format!("lock and release, {who}"), "rslock"), load, ours, theirs).await?;

        let check = async |number| {
            ensure!(limiter.check(number % 1000).await?.allowed, "a call was refused");
            Ok(())
        };
        table.alone(&format!("limiter check, {who}"), load, check).await?;
    }

    // `rslock` polls. Its default pause of up to 200 ms would make this row a walkover.
    let mut eager = LockManager::new(vec![url]);
    eager.set_retry(u32::MAX, Duration::from_millis(2));
    let ours = async |_| Ok(valir.lock("a").acquire().await?.release().await?);
    let theirs = async |_| {
        eager.unlock(&eager.lock(b"b", TTL).await?).await;
        Ok(())
    };
    table.beside(("one lock among 100 callers", "rslock"), Load::crowd(10), ours, theirs).await
}
