//! Each operation of a cache.

use std::{
    collections::HashMap,
    pin::pin,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use futures_util::{
    future::{join_all, pending, try_join_all},
    poll,
};
use tokio::{sync::Notify, time::sleep};
use valir::{Error, Valir};
use valir_tests::{Store, eventually, on_both_backends};

use crate::scene::{AWKWARD, LONG, assert_refused, ms, open, two_clients};

on_both_backends!(
    a_value_is_there_until_it_is_removed,
    many_values_come_back_in_order,
    conditional_writes_say_whether_they_happened,
    comparing_is_by_value_and_loses_no_update,
    increments_add_up_exactly,
    keys_and_prefixes_are_literal,
    clearing_one_cache_spares_the_others,
    a_local_entry_never_outlives_the_stored_one,
    the_local_layer_is_bounded,
    a_value_of_another_type_is_a_miss,
    concurrent_loads_run_once_and_share_their_failure,
    a_crowd_shares_a_load_whose_value_cannot_be_stored,
    a_load_that_is_dropped_lets_the_next_one_run,
    a_slow_load_does_not_undo_a_change,
    nonsense_is_refused,
);

async fn a_value_is_there_until_it_is_removed(store: &Store) {
    let cache = open::<String>(&store.connect().await).await;
    assert_eq!(cache.get("a").await.unwrap(), None);
    assert_eq!(cache.time_to_live("a").await.unwrap(), None);
    cache.set("a", "one".into()).await.unwrap();
    assert_eq!(cache.get("a").await.unwrap().unwrap(), "one");
    assert!(cache.contains("a").await.unwrap());
    assert!((LONG / 2..=LONG).contains(&cache.time_to_live("a").await.unwrap().unwrap()));
    assert!(cache.remove("a").await.unwrap() && !cache.remove("a").await.unwrap());
    assert!(!cache.contains("a").await.unwrap());
}

async fn many_values_come_back_in_order(store: &Store) {
    let [one, other] = two_clients(store).await;
    let (writer, reader) = (open::<u32>(&one).await, open::<u32>(&other).await);
    let reading = tokio::spawn(async move {
        let entries = [("0".to_owned(), 9)].into_iter().chain((0..600).map(|n| (n.to_string(), n)));
        writer.set_many(entries).await.unwrap();
        let keys: Vec<_> = (0..=600).map(|n| n.to_string()).collect();
        reader.get_many(&keys).await.unwrap()
    });
    assert!(reading.await.unwrap().into_iter().eq((0..600).map(Some).chain([None])));
}

async fn conditional_writes_say_whether_they_happened(store: &Store) {
    let cache = open::<u32>(&store.connect().await).await;
    assert!(!cache.replace("a", 1).await.unwrap() && !cache.expire("a", LONG).await.unwrap());
    assert!(!cache.compare_and_set("a", &1, 2).await.unwrap());
    assert!(cache.insert_if_absent("a", 2).await.unwrap());
    assert!(!cache.insert_if_absent("a", 3).await.unwrap());
    assert_eq!(cache.get("a").await.unwrap(), Some(2));
    assert!(cache.replace("a", 4).await.unwrap());
    assert!(!cache.compare_and_set("a", &2, 5).await.unwrap());
    assert!(cache.compare_and_set("a", &4, 6).await.unwrap());
    assert!(!cache.remove_if_equal("a", &4).await.unwrap());
    assert!(cache.remove_if_equal("a", &6).await.unwrap());
    assert_eq!(cache.get("a").await.unwrap(), None);
}

async fn comparing_is_by_value_and_loses_no_update(store: &Store) {
    let valir = store.connect().await;
    // Two equal hash maps are written in different orders.
    let map = |n| (0..20).map(|key| (key, n)).collect::<HashMap<u8, u32>>();
    open(&valir).await.set("a", map(0)).await.unwrap();
    let count_up = async |_| {
        let (cache, mut wins) = (open(&valir).await, 0);
        for n in 0..30 {
            wins += u32::from(cache.compare_and_set("a", &map(n), map(n + 1)).await.unwrap());
        }
        wins
    };
    assert_eq!(join_all((0..4).map(count_up)).await.iter().sum::<u32>(), 30);
}

async fn increments_add_up_exactly(store: &Store) {
    let cache = open(&store.connect_with(Valir::builder().codec(valir::MessagePack)).await).await;
    try_join_all((0..100).map(|_| cache.increment("a", 2))).await.unwrap();
    assert_eq!(cache.get("a").await.unwrap(), Some(200));
    cache.expire("a", LONG / 4).await.unwrap();
    assert_eq!(cache.increment("a", -201).await.unwrap(), -1);
    assert!(cache.time_to_live("a").await.unwrap().unwrap() <= LONG / 4);

    cache.set("a", i64::MAX - 1).await.unwrap();
    assert_eq!(cache.increment("a", 1).await.unwrap(), i64::MAX);
    assert_refused(cache.increment("a", 1).await, "i64");
    assert_eq!(cache.get("a").await.unwrap(), Some(i64::MAX));
}

async fn keys_and_prefixes_are_literal(store: &Store) {
    let cache = open(&store.connect().await).await;
    for doomed in AWKWARD {
        let others_remain = async || {
            let found = cache.get_many(AWKWARD).await.unwrap();
            assert_eq!(found, AWKWARD.map(|key| (key != doomed).then_some(1)), "{doomed}");
        };
        cache.set_many(AWKWARD.map(|key| (key, 1))).await.unwrap();
        assert!(cache.remove(doomed).await.unwrap());
        others_remain().await;
        cache.set_many([(doomed.to_owned(), 1), (format!("{doomed}:2"), 1)]).await.unwrap();
        assert_eq!(cache.remove_prefix(doomed).await.unwrap(), 2);
        others_remain().await;
    }
}

async fn clearing_one_cache_spares_the_others(store: &Store) {
    let valir = store.connect().await;
    let open = |name| valir.cache::<u32>(name).open();
    let caches = try_join_all(AWKWARD.map(open)).await.unwrap();
    try_join_all(caches.iter().map(|cache| cache.set("a", 1))).await.unwrap();
    for cache in caches {
        assert_eq!(cache.clear().await.unwrap(), 1);
        assert_eq!(cache.get("a").await.unwrap(), None);
    }
}

async fn a_local_entry_never_outlives_the_stored_one(store: &Store) {
    let [one, other] = two_clients(store).await;
    let (brief, lasting) =
        (one.cache("things").ttl(ms(150)).open().await.unwrap(), open(&other).await);
    brief.set("a", 1).await.unwrap();
    lasting.set("b", 2).await.unwrap();
    assert!(lasting.expire("b", ms(150)).await.unwrap());
    for cache in [&brief, &lasting] {
        cache.get_many(["a", "b"]).await.unwrap();
    }
    sleep(ms(152)).await;
    assert_eq!(brief.get("a").await.unwrap(), None);
    assert_eq!(lasting.get_many(["a", "b"]).await.unwrap(), [None, None]);
}

async fn the_local_layer_is_bounded(store: &Store) {
    let cache = store.connect().await.cache("things").max_items(10).open().await.unwrap();
    for n in 0..200 {
        cache.set(n.to_string(), n).await.unwrap();
        assert_eq!(cache.get((n / 2).to_string()).await.unwrap(), Some(n / 2));
    }
    eventually("the surplus is evicted", async || (1..=10).contains(&cache.local_len())).await;
}

async fn a_value_of_another_type_is_a_miss(store: &Store) {
    let valir = store.connect().await;
    open(&valir).await.set("a", "text".to_owned()).await.unwrap();
    let numbers = open::<i64>(&valir).await;
    assert_eq!(numbers.get("a").await.unwrap(), None);
    assert_refused(numbers.increment("a", 1).await, "i64");
    assert_eq!(numbers.get_or_load("a", async || Ok::<_, Error>(7)).await.unwrap(), 7);
    assert_eq!(open(&valir).await.get("a").await.unwrap(), Some(7));
}

async fn concurrent_loads_run_once_and_share_their_failure(store: &Store) {
    let (cache, loads) = (open::<u32>(&store.connect().await).await, AtomicU32::new(0));
    let crowd = |outcome: Result<u32, &'static str>| {
        let (cache, loads) = (&cache, &loads);
        join_all((0..20).map(move |_| {
            cache.get_or_load("a", move || async move {
                loads.fetch_add(1, Ordering::Relaxed);
                sleep(ms(1)).await;
                outcome
            })
        }))
    };
    crowd(Err("no such row")).await.into_iter().for_each(|it| assert_refused(it, "no such row"));
    assert!(crowd(Ok(7)).await.into_iter().all(|it| it.unwrap() == 7));
    assert!(crowd(Ok(8)).await.into_iter().all(|it| it.unwrap() == 7));
    assert_eq!(loads.into_inner(), 2);
}

async fn a_crowd_shares_a_load_whose_value_cannot_be_stored(store: &Store) {
    let cache = open::<String>(&store.connect_with(Valir::builder().max_payload(10)).await).await;
    let loads = AtomicU32::new(0);
    let load = async || {
        let number = loads.fetch_add(1, Ordering::Relaxed);
        sleep(ms(1)).await;
        Ok::<_, Error>(format!("too large to store: {number}"))
    };
    // A caller that comes once a load has begun needs one of its own, which the rest then share.
    let values = try_join_all((0..20).map(|_| cache.get_or_load("a", load))).await.unwrap();
    assert!(values.iter().all(|value| value.ends_with(" 0") || value.ends_with(" 1")));
    assert!(!values.contains(&cache.get_or_load("a", load).await.unwrap()));
}

async fn a_load_that_is_dropped_lets_the_next_one_run(store: &Store) {
    let cache = open::<u32>(&store.connect().await).await;
    let mut stuck = Box::pin(cache.get_or_load("a", pending::<Result<u32, Error>>));
    let mut next = pin!(cache.get_or_load("a", async || Ok::<_, Error>(7)));
    assert!(poll!(&mut stuck).is_pending() && poll!(&mut next).is_pending());
    assert_eq!(cache.get("a").await.unwrap(), None);
    drop(stuck);
    assert_eq!(next.await.unwrap(), 7);
    assert_eq!(cache.get("a").await.unwrap(), Some(7));
}

async fn a_slow_load_does_not_undo_a_change(store: &Store) {
    let [one, other] = two_clients(store).await;
    let (loader, writer) = (open::<u32>(&one).await, open::<u32>(&other).await);
    for (key, after) in [("set", Some(2)), ("insert", Some(2)), ("remove", None), ("clear", None)] {
        let (began, changed) = (Notify::new(), Notify::new());
        let load = async || {
            began.notify_one();
            changed.notified().await;
            Ok::<_, Error>(1)
        };
        let change = async {
            began.notified().await;
            match key {
                "set" => writer.set(key, 2).await.unwrap(),
                "insert" => assert!(writer.insert_if_absent(key, 2).await.unwrap()),
                "remove" => assert!(!writer.remove(key).await.unwrap()),
                _ => assert_eq!(writer.remove_prefix("cl").await.unwrap(), 0),
            }
            changed.notify_one();
        };
        assert_eq!(tokio::join!(loader.get_or_load(key, load), change).0.unwrap(), 1);
        assert_eq!(loader.get(key).await.unwrap(), after, "{key}");
    }
}

async fn nonsense_is_refused(store: &Store) {
    let valir = store.connect_with(Valir::builder().max_payload(100)).await;
    assert_refused(valir.cache::<u32>("a").ttl(Duration::ZERO).open().await, "`ttl`");
    assert_refused(valir.cache::<u32>("a").max_items(0).open().await, "`max_items`");
    assert_refused(valir.cache::<u32>("").open().await, "empty");
    let cache = valir.cache::<Vec<f64>>("a").ttl(Duration::MAX).open().await.unwrap();
    assert_refused(cache.get("k".repeat(1025)).await, "1024");
    assert_refused(cache.set("a", vec![0.5; 100]).await, "limit of 100");
    assert_refused(cache.set_many([("a", vec![]), ("b", vec![f64::NAN])]).await, "NaN");
    assert!(cache.insert_if_absent("a", vec![]).await.unwrap());
    assert_refused(cache.expire("a", Duration::ZERO).await, "`ttl`");
}
