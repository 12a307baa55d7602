//! One queue over several partitions: what still holds, and processes that differ on their number.

use std::{collections::BTreeSet, time::Duration};

use valir::{JobContext, JobError, JobId, JobStatus, Valir, job};
use valir_tests::{PATIENCE, Server, Setup, Topology, eventually, soon};

use crate::scene::{Load, Note, Runs, assert_says, drained, patient};

/// More than a producer sends to one partition before it turns to the next.
const STINT: u64 = 300;

async fn over(count: usize, server: &Server) -> Valir {
    patient().partitions(count).connect(server.url()).await.unwrap()
}

fn partition(id: JobId) -> u8 {
    u8::from_str_radix(&id.to_string()[26..28], 16).unwrap()
}

/// A batch for each of `count` partitions, numbered from 0. Returns the first id of each.
async fn fill<J: valir::Job>(valir: &Valir, count: u64, job: impl Fn(u64) -> J) -> Vec<JobId> {
    let mut firsts = Vec::new();
    for batch in 0..count {
        let jobs = (batch * STINT..(batch + 1) * STINT).map(&job);
        firsts.push(valir.enqueue_batch(jobs).await.unwrap()[0].id);
    }
    assert_eq!(firsts.iter().map(|id| partition(*id)).collect::<BTreeSet<_>>().len(), firsts.len());
    firsts
}

/// Has the client's next plain jobs go to a partition that `is_wanted`, and returns that. It leaves
/// jobs in a queue that nobody serves.
async fn steer(valir: &Valir, is_wanted: impl Fn(u8) -> bool) -> u8 {
    loop {
        valir.enqueue_batch((0..STINT).map(|_| Ballast)).await.unwrap();
        let next = partition(valir.enqueue(Ballast).await.unwrap().id);
        if is_wanted(next) {
            return next;
        }
    }
}

fn prefix(server: &Server, partition: u8) -> String {
    let keys: Vec<String> =
        server.call(&["KEYS", &format!("valir:{{default:{partition}[-}}]*meta")]);
    keys[0].replace("meta", "")
}

#[job(queue = "ballast")]
async fn ballast() {}

#[job]
async fn doomed(n: u64) -> Result<(), JobError> {
    Err(JobError::permanent(format!("{n} never works")))
}

#[job]
async fn hold(n: u64, job: &JobContext, runs: &Runs) {
    job.save_progress(&n).await.unwrap();
    assert!(job.fencing_token() < 1 << 53);
    runs.add(n);
    job.cancelled().await;
    runs.add(n + 100);
}

#[job(serial)]
async fn in_line(n: u64, runs: &Runs) {
    runs.add(n);
}

#[job(queue = "family")]
async fn parent(generations: u64, valir: &Valir, runs: &Runs) -> anyhow::Result<()> {
    runs.add(generations);
    if let Some(generations) = generations.checked_sub(1) {
        steer(valir, |_| true).await;
        valir.enqueue(Parent { generations }).delay(Duration::from_millis(generations % 2)).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn twelve_partitions_give_each_of_three_shards_a_third_of_one_queue() {
    let server = Setup::new(Topology::Cluster).start();
    for namespace in ["default", "shop", "a{b}c", "é"] {
        let valir = patient().namespace(namespace).partitions(12).connect(server.url()).await;
        let (valir, runs) = (valir.unwrap(), Runs::default());
        fill(&valir, 12, |n| Note { n }).await;
        for node in &server.nodes {
            assert_eq!(
                node.call::<Vec<String>>(&["KEYS", "*:lines:default"]).len(),
                4,
                "{namespace}"
            );
        }
        assert_eq!(valir.queue("default").len().await.unwrap(), 12 * STINT);

        let worker = runs.worker(&valir).await;
        drained(&valir).await;
        worker.stop().await.unwrap();
        assert!(runs.sorted().into_iter().eq(0..12 * STINT));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_running_worker_serves_a_number_that_is_raised_and_lowered_without_it() {
    let (server, runs) = (Server::start(), Runs::default());
    let unaware = over(1, &server).await;
    runs.worker(&unaware).await;
    for (round, count) in (1..).zip([2, 12, 3]) {
        fill(&over(count, &server).await, count as u64, |_| Note { n: round }).await;
        let all_ran = async || {
            runs.all().iter().filter(|n| **n == round).count() as u64 == count as u64 * STINT
        };
        eventually("the round's jobs have run", all_ran).await;
    }
    drained(&unaware).await;
    assert_eq!(runs.count(), 17 * STINT);
}

#[tokio::test]
async fn a_client_that_was_never_told_the_number_counts_finds_claims_and_purges_everywhere() {
    let server = Server::start();
    let unaware = async || over(1, &server).await;
    let ids = fill(&over(6, &server).await, 6, |n| Note { n }).await;
    assert_eq!(unaware().await.queue("default").len().await.unwrap(), 6 * STINT);

    let (valir, mut met) = (unaware().await, BTreeSet::new());
    for id in &ids {
        assert_eq!(valir.job(*id).status().await.unwrap(), Some(JobStatus::Ready));
        assert!(valir.job(*id).cancel().await.unwrap());
    }
    let mut claims = 0;
    while met.len() < 6 {
        let claim = valir.queue("default").claim("test", PATIENCE).await.unwrap().unwrap();
        met.insert(partition(claim.envelope().id));
        claim.extend(PATIENCE).await.unwrap();
        claim.complete().await.unwrap();
        claims += 1;
    }
    let queue = unaware().await.queue("default");
    assert_eq!(queue.purge().await.unwrap(), 6 * STINT - 6 - claims);
    assert!(queue.claim("test", PATIENCE).await.unwrap().is_none());
}

#[tokio::test]
async fn a_pause_holds_in_every_partition_and_in_those_that_come_later() {
    let server = Server::start();
    let queue = over(1, &server).await.queue("default");
    fill(&over(3, &server).await, 3, |n| Note { n }).await;
    queue.pause().await.unwrap();
    let valir = over(6, &server).await;
    fill(&valir, 6, |n| Note { n }).await;
    assert!(queue.claim("test", PATIENCE).await.unwrap().is_none());
    assert!(queue.stats().await.unwrap().paused);

    let runs = Runs::default();
    runs.worker(&valir).await;
    queue.resume().await.unwrap();
    runs.reach(9 * STINT).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn dead_letters_of_all_partitions_come_in_one_list_newest_first() {
    let server = Server::start();
    let valir = over(3, &server).await;
    let (queue, ids) = (valir.queue("default"), fill(&valir, 3, |n| Doomed { n }).await);
    let worker = Runs::default().worker(&valir).await;
    eventually("all have died", async || queue.stats().await.unwrap().dead == 3 * STINT).await;
    for id in &ids {
        assert!(valir.job(*id).retry().await.unwrap());
        let is_dead = async || valir.job(*id).status().await.unwrap() == Some(JobStatus::Dead);
        eventually("it has died again", is_dead).await;
    }
    worker.stop().await.unwrap();

    let (mut listed, mut next) = (Vec::new(), Some(queue.dead().await.unwrap()));
    while let Some(page) = next {
        assert!(page.len() <= 100);
        listed.extend(page.iter().map(|letter| letter.envelope.id));
        next = page.next_page().await.unwrap();
    }
    assert!(listed[..3].iter().rev().eq(&ids));
    assert_eq!(listed.len() as u64, 3 * STINT);
    assert_eq!(listed.iter().collect::<BTreeSet<_>>().len(), listed.len());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn delays_results_progress_and_cancellation_work_outside_the_first_partition() {
    let (server, runs) = (Server::start(), Runs::default());
    // With this lease, only a hint can bring the cancellation in time.
    let valir = patient().partitions(3).lease(PATIENCE * 10).connect(server.url()).await.unwrap();
    runs.worker(&valir).await;
    steer(&valir, |partition| partition > 0).await;

    let later = valir.enqueue(Note { n: 0 }).delay(Duration::from_millis(50));
    assert_eq!(soon(later.track().await.unwrap().result()).await.unwrap(), 0);
    let held = valir.enqueue(Hold { n: 1 }).await.unwrap();
    assert!(partition(held.id) > 0);
    runs.reach(2).await;
    assert!(valir.job(held.id).cancel().await.unwrap());
    runs.reach(3).await;
    assert_eq!(runs.all(), [0, 1, 101]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn keys_hold_across_producers_with_different_numbers() {
    let (server, runs) = (Server::start(), Runs::default());
    let producers = [over(12, &server).await, over(5, &server).await];
    for (n, valir) in (0..20).zip(producers.iter().cycle()) {
        steer(valir, |partition| partition > 0).await;
        if n % 3 == 0 {
            valir.queue("default").enqueue_raw("in_line", r#"{"n":99}"#).await.unwrap();
        }
        valir.enqueue(InLine { n }).await.unwrap();
        let once = valir.enqueue(Ballast).idempotency_key("once").await.unwrap();
        assert_eq!(once.is_duplicate, n > 0);
    }
    let ready = server.call::<Vec<String>>(&["KEYS", "*:ready:7:default:*"]);
    assert_eq!(ready, ["valir:{default:0}:ready:7:default:0"]);
    runs.worker(&producers[0]).await;
    runs.reach(27).await;
    assert!(runs.all().into_iter().filter(|n| *n != 99).eq(0..20));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_is_idle_only_once_every_partition_is() {
    let (server, runs) = (Server::start(), Runs::default());
    let valir = over(12, &server).await;
    valir.enqueue(Parent { generations: 24 }).await.unwrap();
    let worker = valir.worker().queues(["family"]).state(runs.clone());
    assert_eq!(soon(worker.run_until_idle()).await.unwrap().succeeded, 25);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backlog_in_one_partition_does_not_starve_another() {
    let (server, runs) = (Server::start(), Runs::default());
    let valir = over(2, &server).await;
    over(1, &server).await.enqueue_batch((1..=3000).map(|n| Note { n })).await.unwrap();
    steer(&valir, |partition| partition == 1).await;
    valir.enqueue(Note { n: 0 }).await.unwrap();
    let worker = valir.worker().queues(["default"]).state(runs.clone()).concurrency(1);
    worker.start().await.unwrap();
    runs.reach(3001).await;
    assert_ne!(runs.all().last(), Some(&0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn leases_on_other_shards_are_renewed_while_one_is_away() {
    const LEASE: Duration = Duration::from_secs(2);
    let mut server = Setup::new(Topology::Cluster).start();
    let valir = patient().partitions(3).lease(LEASE).connect(server.url()).await.unwrap();
    let runs = Runs::default();
    runs.worker(&valir).await;
    for n in 0..3 {
        steer(&valir, |partition| u64::from(partition) == n).await;
        valir.enqueue(Hold { n }).await.unwrap();
    }
    runs.reach(3).await;

    let (frozen, healthy) = (server.primary_of(&prefix(&server, 1)), prefix(&server, 2));
    let shard = server.primary_of(&healthy);
    server.nodes[frozen].freeze();
    let deadline = || {
        let range = ["ZRANGE", &format!("{healthy}deadlines"), "0", "0", "WITHSCORES"];
        server.nodes[shard].call::<(Vec<u8>, f64)>(&range).1
    };
    let later = deadline() + 2e6 * LEASE.as_secs_f64();
    eventually("the lease has been renewed for two terms", async || deadline() > later).await;
    server.nodes[frozen].thaw();
    assert_eq!(valir.queue("default").stats().await.unwrap().running, 3);
    assert_eq!(runs.sorted(), [0, 1, 2]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn moving_the_slots_of_partitions_under_load_loses_and_repeats_nothing() {
    let (server, runs) = (Setup::new(Topology::Cluster).start(), Runs::default());
    let valir = over(6, &server).await;
    runs.worker(&valir).await;
    runs.worker(&over(1, &server).await).await;
    let load = Load::on(&valir);
    for partition in 0..6 {
        load.flows(&runs).await;
        server.move_slot(&prefix(&server, partition));
    }
    load.flows(&runs).await;
    load.ends_with_one_run_each(&valir, &runs).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_producer_stores_the_number_again_after_redis_has_lost_it() {
    let mut server = Server::start();
    let valir = over(3, &server).await;
    valir.enqueue(Ballast).await.unwrap();
    server.restart();
    fill(&valir, 3, |n| Note { n }).await;
    let unaware = over(1, &server).await.queue("default");
    let sees_all = async || {
        valir.enqueue(Ballast).await.unwrap();
        unaware.len().await.unwrap() == 3 * STINT
    };
    eventually("every partition is known again", sees_all).await;
}

#[test]
fn a_number_that_an_id_cannot_hold_is_refused() {
    for count in [0, 257] {
        let error = Valir::builder().partitions(count).connect_lazy("memory://").unwrap_err();
        assert_says(&error, "`partitions` must be from 1 to 256");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_last_of_the_most_partitions_works() {
    let server = Server::start();
    let valir = over(256, &server).await;
    steer(&valir, |partition| partition == 255).await;
    let handle = valir.enqueue(Note { n: 7 }).track().await.unwrap();
    Runs::default().worker(&valir).await;
    assert_eq!(soon(handle.result()).await.unwrap(), 7);
}
