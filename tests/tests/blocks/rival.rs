//! A process that contends for a lock or a rate limit, for `processes.rs` to mistreat.

mod deeds;

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail};
use tokio::time::sleep;
use valir::Valir;
use valir_tests::Journal;

use crate::deeds::{Deed, MAX, Span, WINDOW};

/// A store that checks tokens: it reads its number, or writes one, unless it has seen a later token.
const FENCED: &str = "
    if tonumber(ARGV[1]) < tonumber(redis.call('GET', 'token') or 0) then return false end
    redis.call('SET', 'token', ARGV[1])
    if ARGV[2] then redis.call('SET', 'number', ARGV[2]) end
    return redis.call('GET', 'number') or 0";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    valir_tests::exit_with_parent();
    let arguments: Vec<_> = std::env::args().collect();
    let [_, role, url, journal, rival] = &arguments[..] else { bail!("four arguments are needed") };
    let (journal, rival) = (Journal::open(PathBuf::from(journal)), rival.parse()?);
    let valir = Valir::connect(url).await?;
    match role.as_str() {
        "lock" => count_under_lock(&valir, url, &journal, rival).await,
        _ => use_up_limit(&valir, &journal, rival).await,
    }
}

async fn count_under_lock(
    valir: &Valir,
    url: &str,
    journal: &Journal<Deed>,
    rival: usize,
) -> Result<()> {
    let mut store = redis::Client::open(url)?.get_connection()?;
    let mut fenced = |token: u64, write: Option<u64>| {
        redis::cmd("EVAL").arg(FENCED).arg(0).arg(token).arg(write).query::<Option<u64>>(&mut store)
    };
    loop {
        // It never asks whether the lock is lost, as a process that was paused could not.
        let (guard, when) =
            timed(valir.lock("number").ttl(Duration::from_millis(300)).acquire()).await;
        let guard = guard?;
        let token = guard.fencing_token();
        journal.write(&Deed::Took { rival, token, when });
        let Some(read) = fenced(token, None)? else { continue };
        sleep(Duration::from_millis(20)).await;
        journal.write(&match fenced(token, Some(read + 1))? {
            Some(value) => Deed::Wrote { token, value },
            None => Deed::Refused { token },
        });
    }
}

async fn timed<T>(call: impl Future<Output = T>) -> (T, Span) {
    let asked = SystemTime::now();
    (call.await, Span { asked, answered: SystemTime::now() })
}

async fn use_up_limit(valir: &Valir, journal: &Journal<Deed>, rival: usize) -> Result<()> {
    let limiter = valir.rate_limiter("api", MAX, WINDOW);
    loop {
        let (decision, when) = timed(limiter.check("all")).await;
        if decision?.allowed {
            journal.write(&Deed::Admitted { rival, when });
        }
        sleep(Duration::from_micros(fastrand::u64(..5000))).await;
    }
}
