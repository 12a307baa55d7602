//! Locks, when time passes, connections break and Redis forgets.

use std::{pin::pin, thread};

use futures_util::poll;
use tokio::time::sleep;
use valir::Error;
use valir_tests::{Network, Proxy, Reply, Server, soon};

use crate::scene::{LONG, connect, keys, ms, waiters};

#[tokio::test]
async fn work_that_outlasts_the_ttl_and_blocks_the_runtime_keeps_the_lock() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    let guard = valir.lock("a").ttl(ms(1500)).acquire().await.unwrap();
    thread::sleep(ms(3500));
    assert!(!guard.is_lost() && valir.lock("a").try_acquire().await.unwrap().is_none());
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_is_cut_off_knows_before_anyone_else_has_the_lock() {
    for network in [Network::Blackhole, Network::Refusing] {
        let server = Server::start();
        let proxy = Proxy::to(&server);
        let guard = connect(proxy.url()).await.lock("a").ttl(ms(800)).acquire().await.unwrap();
        proxy.set(network);
        let other = connect(server.url()).await;
        let taking = async {
            let next = other.lock("a").acquire().await.unwrap();
            assert!(guard.is_lost() && next.fencing_token() > guard.fencing_token());
            next
        };
        let (next, ()) = soon(async { tokio::join!(taking, guard.lost()) }).await;

        proxy.set(Network::Healthy);
        proxy.cut();
        assert!(matches!(guard.extend(LONG).await, Err(Error::LockLost { .. })));
        assert!(matches!(guard.release().await, Err(Error::LockLost { .. })));
        next.release().await.expect("the old holder changed nothing");
    }
}

#[tokio::test]
async fn lost_fires_by_itself_while_redis_is_unreachable() {
    let mut server = Server::start();
    let guards = connect(server.url()).await.lock_all(["a", "b"]).ttl(ms(300)).acquire().await;
    server.kill();
    let guards = guards.unwrap();
    soon(guards.lost()).await;
    assert!(guards.iter().any(valir::LockGuard::is_lost));
}

#[tokio::test]
async fn an_extended_lock_outlasts_an_outage_longer_than_its_ttl() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let guard = connect(proxy.url()).await.lock("a").ttl(ms(900)).acquire().await.unwrap();
    guard.extend(LONG).await.unwrap();
    // A renewal in between must not shorten it.
    sleep(ms(400)).await;
    proxy.set(Network::Refusing);
    sleep(ms(1200)).await;
    proxy.set(Network::Healthy);
    assert!(!guard.is_lost());
    guard.release().await.unwrap();
}

#[tokio::test]
async fn tokens_grow_after_redis_forgets_everything_and_the_old_holder_finds_out() {
    let mut server = Server::start();
    let valir = connect(server.url()).await;
    let old = valir.lock("a").ttl(LONG).acquire().await.unwrap();
    server.restart();
    let new = valir.lock("a").acquire().await.unwrap();
    assert!(new.fencing_token() > old.fencing_token());
    assert!(matches!(old.extend(LONG).await, Err(Error::LockLost { .. })));
    soon(old.lost()).await;
}

#[tokio::test]
async fn tokens_grow_when_the_clock_is_behind_the_last_one() {
    const FAR_AHEAD: u32 = u32::MAX;
    let server = Server::start();
    let valir = connect(server.url()).await;
    valir.lock("a").acquire().await.unwrap().release().await.unwrap();
    let last = f64::from(FAR_AHEAD) * 1e6;
    let counter = keys(&server, "*:fence").remove(0);
    server.query::<()>(redis::cmd("SET").arg(counter).arg(&last.to_le_bytes()[..]));
    let token = valir.lock("a").acquire().await.unwrap().fencing_token();
    assert_eq!(token, u64::from(FAR_AHEAD) * 1_000_000 + 1);
}

#[tokio::test]
async fn a_lost_reply_neither_strands_the_lock_nor_makes_it_seem_lost() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let valir = connect(proxy.url()).await;
    proxy.lose(Reply::To("\r\ntake\r\n"), Network::Healthy);
    let guard = valir.lock("a").ttl(LONG).try_acquire().await.unwrap().unwrap();
    proxy.has_lost().await;
    proxy.lose(Reply::To("\r\nrelease\r\n"), Network::Healthy);
    guard.release().await.unwrap();
    proxy.has_lost().await;
}

#[tokio::test]
async fn a_waiter_that_stops_asking_loses_its_place() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    let holder = valir.lock("a").acquire().await.unwrap();
    let mut stalled = pin!(valir.lock("a").ttl(ms(500)).acquire());
    assert!(poll!(&mut stalled).is_pending());
    waiters(&server, 1).await;
    holder.release().await.unwrap();
    soon(valir.lock("a").acquire()).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn handlers_can_lock_and_limit_while_redis_is_full() {
    let server = Server::start();
    let valir = connect(server.url()).await;
    server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    valir.lock("a").acquire().await.unwrap().release().await.unwrap();
    assert!(valir.rate_limiter("api", 1, LONG).check("a").await.unwrap().allowed);
}
