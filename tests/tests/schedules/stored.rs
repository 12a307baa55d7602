//! Storing, changing, listing and removing schedules at run time.

use futures_util::future::{join_all, try_join_all};
use valir::{Missed, Timing, Valir};
use valir_tests::{Network, Proxy, Reply, Server, Store, eventually, on_both_backends};

use crate::clock::{Clock, HOUR, OFTEN, Runs, Tenant, ago, ringing};

on_both_backends!(
    a_tick_has_the_payload_and_context_that_were_stored,
    storing_it_again_unchanged_neither_resets_nor_doubles_it,
    another_job_keeps_its_times_and_another_timing_does_not,
    unschedule_stops_it_and_lets_a_running_tick_finish,
    schedules_are_listed_in_pages_by_name,
    calls_made_at_once_each_get_their_own_answer_and_leave_one_tick_for_a_name,
);

async fn a_tick_has_the_payload_and_context_that_were_stored(store: &Store) {
    let (clock, large) = (Clock::new(store).await, "x".repeat(100_000));
    let bell = Tenant(7).sync_scope(|| clock.bell().job(ringing(&large)));
    bell.every(OFTEN).await.unwrap();
    clock.start().await;
    for run in clock.runs.reach(3).await {
        assert!(run.text == large && run.tenant == Some(7));
    }
}

async fn storing_it_again_unchanged_neither_resets_nor_doubles_it(store: &Store) {
    let clock = Clock::new(store).await;
    let store_it = || try_join_all((0..20).map(|_| clock.bell().every(HOUR).into_future()));
    clock.start().await;
    store_it().await.unwrap();
    let before = clock.caught_up().await;
    store_it().await.unwrap();
    assert_eq!((clock.info().await, clock.waiting().await), (before, 1));
}

async fn another_job_keeps_its_times_and_another_timing_does_not(store: &Store) {
    let clock = Clock::new(store).await;
    clock.start().await;
    clock.bell().every(HOUR).await.unwrap();
    let first = clock.caught_up().await;

    clock.bell().every(HOUR).job(ringing("dong")).priority(3).await.unwrap();
    let second = clock.caught_up().await;
    let tick = clock.valir.job(second.tick.unwrap()).details().await.unwrap().unwrap().envelope;
    assert_eq!((&tick.payload[..], tick.priority), (&br#"{"text":"dong"}"#[..], 3));
    assert_eq!(second.next_tick, first.next_tick);

    clock.bell().every(2 * HOUR).await.unwrap();
    assert!(clock.caught_up().await.next_tick.unwrap() > first.next_tick.unwrap() + HOUR);
    assert_eq!(clock.waiting().await, 1);
}

async fn unschedule_stops_it_and_lets_a_running_tick_finish(store: &Store) {
    let clock = Clock::new(store).await;
    clock.runs.hold(true);
    clock.start().await;
    clock.bell().every(OFTEN).await.unwrap();
    let running = clock.valir.job(clock.runs.reach(1).await[0].id);
    assert!(clock.valir.unschedule("bell").await.unwrap());
    assert!(!clock.valir.unschedule("bell").await.unwrap());
    clock.runs.hold(false);
    eventually("it has ended", async || running.status().await.unwrap().is_none()).await;

    // Once this one has its tick, the other would have had its own.
    clock.valir.schedule("other").every(HOUR).job(ringing("")).await.unwrap();
    clock.caught_up().await;
    assert!(clock.valir.unschedule("other").await.unwrap());
    assert_eq!((clock.waiting().await, clock.runs.all().len()), (0, 1));
}

async fn schedules_are_listed_in_pages_by_name(store: &Store) {
    let (valir, start) = (store.connect().await, ago(HOUR) + 2 * HOUR);
    let mut names: Vec<_> =
        (0..230).map(|n| format!("{}{n}", ["(", "a{b}:", "é"][n % 3])).collect();
    for name in &names {
        valir.schedule(name).every(HOUR).starting_at(start).job(ringing("")).await.unwrap();
    }
    let (mut listed, mut sizes) = (Vec::<valir::ScheduleInfo>::new(), Vec::new());
    while sizes.last() != Some(&0) {
        let page = valir.schedules(listed.last().map(|it| &*it.name)).await.unwrap();
        sizes.push(page.len());
        listed.extend(page);
    }
    names.sort();
    assert_eq!(sizes, [100, 100, 30, 0]);
    assert!(listed.iter().map(|it| &it.name).eq(&names));
    let it = &listed[0];
    assert_eq!((&*it.job, &*it.queue, &it.timing), ("ring", "ticks", &Timing::Every(HOUR)));
    assert_eq!((it.next_tick, it.last_tick, it.is_declared), (Some(start), None, false));
}

async fn calls_made_at_once_each_get_their_own_answer_and_leave_one_tick_for_a_name(store: &Store) {
    const NAMES: [&str; 4] = ["a", "b", "c", "nightly"];
    let clock = Clock::new(store).await;
    // It declares the last name.
    clock.serve("nightly").await;
    let text =
        |call: usize| format!("{} {}", NAMES[call % 4], call / 8).repeat(1 + call / 8 % 2 * 9000);
    let call = |call| {
        let schedule = clock.valir.schedule(NAMES[call % 4]).every(HOUR);
        schedule.job(ringing(&text(call))).into_future()
    };
    let queue = clock.valir.queue("ticks");
    for _ in 0..2 {
        let answers = join_all((0..80).map(call)).await;
        assert!(answers.iter().map(Result::is_ok).eq([true, true, true, false].repeat(20)));
        let all = async || clock.valir.schedules(None).await.unwrap();
        eventually("each has a tick", async || all().await.iter().all(|it| it.tick.is_some()))
            .await;
        assert_eq!(queue.len().await.unwrap(), 3);
        for schedule in &all().await[..3] {
            let tick = clock.valir.job(schedule.tick.unwrap()).details().await.unwrap().unwrap();
            let own = format!(r#"{{"text":"{} "#, schedule.name);
            assert!(tick.envelope.payload.starts_with(own.as_bytes()));
        }
    }
    for name in &NAMES[..3] {
        assert!(clock.valir.unschedule(name).await.unwrap());
    }
    assert_eq!(queue.len().await.unwrap(), 0);
    if let Store::Redis(server) = store {
        let left = server.call::<Vec<Vec<u8>>>(&["KEYS", "*}:body:*"]);
        assert_eq!(left.len(), 0, "large bodies are left");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_schedules_fire_once_each_and_leave_no_keys() {
    let server = Server::start();
    let clock = Clock { valir: Valir::connect(server.url()).await.unwrap(), runs: Runs::default() };
    let workers = [clock.start().await, clock.start().await];
    let (start, text) =
        (ago(HOUR / 2), |n: usize| n.to_string().repeat(1 + 9000 * usize::from(n < 5)));
    // Each is stored twice, and some have large bodies.
    for n in (0..1000).chain(0..1000) {
        let schedule = clock.valir.schedule(n.to_string()).every(HOUR).starting_at(start);
        schedule.job(ringing(&text(n))).await.unwrap();
    }
    let queue = clock.valir.queue("ticks");
    eventually("each has its next tick", async || queue.stats().await.unwrap().scheduled == 1000)
        .await;
    let mut texts: Vec<_> = clock.runs.all().into_iter().map(|run| run.text).collect();
    texts.sort();
    texts.dedup();
    assert_eq!((texts.len(), clock.runs.all().len()), (1000, 1000));

    for n in 0..1000 {
        assert!(clock.valir.unschedule(n.to_string()).await.unwrap());
    }
    for worker in workers {
        worker.stop().await.unwrap();
    }
    let keys: Vec<Vec<u8>> = server.call(&["KEYS", "*"]);
    let is_ours = |key: &&Vec<u8>| {
        let (key, kinds) = (
            String::from_utf8_lossy(key),
            ["sched", "planned", "body", "records", "unpl", "permits"],
        );
        kinds.iter().any(|kind| key.contains(&format!("}}:{kind}")))
    };
    assert_eq!(keys.iter().find(is_ours), None);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn cut_connections_neither_drop_nor_repeat_a_tick() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let clock = Clock { valir: Valir::connect(proxy.url()).await.unwrap(), runs: Runs::default() };
    proxy.lose(Reply::To("_schedule"), Network::Healthy);
    clock.bell().every(OFTEN).missed(Missed::All).await.unwrap();
    proxy.has_lost().await;
    clock.start().await;
    for script in ["_plan", "_exchange", "_schedules"].repeat(3) {
        proxy.lose(Reply::To(script), Network::Healthy);
        proxy.has_lost().await;
    }
    for pair in clock.runs.reach(clock.runs.all().len() + 3).await.windows(2) {
        assert_eq!(pair[1].tick, pair[0].tick + OFTEN);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn ticks_go_on_in_a_namespace_with_partitions() {
    let server = Server::start();
    let valir = Valir::builder().partitions(4).connect(server.url()).await.unwrap();
    let clock = Clock { valir, runs: Runs::default() };
    clock.start().await;
    clock.bell().every(OFTEN).missed(Missed::All).await.unwrap();
    for _ in 0..20 {
        clock.valir.enqueue(ringing("plain")).await.unwrap();
    }
    let runs = clock.runs.reach(120).await;
    let ticks: Vec<_> = runs.iter().filter(|run| run.text == "ding").map(|run| run.tick).collect();
    assert!(ticks.windows(2).all(|pair| pair[1] == pair[0] + OFTEN));
}
