//! Connections that break at the worst moment: every write takes effect once, or its caller is told.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;
use valir::{Error, JobStatus, Valir};
use valir_tests::{Network, PATIENCE, Reply, Server, eventually, next_second, soon};

use crate::{
    jobs::{Carry, Fail, Note},
    scene::{Scene, assert_says},
};

/// Text for the proxy to look for.
const MARK: &str = "the marked job";
const BRIEFLY: Duration = Duration::from_millis(300);

fn marked(n: u64) -> Carry {
    Carry { n, cargo: MARK.into() }
}

async fn impatient(scene: &Scene) -> Valir {
    scene.proxied_with(Valir::builder().retry_for(BRIEFLY)).await
}

#[tokio::test]
async fn an_enqueue_whose_reply_is_lost_stores_one_job_under_the_id_it_returns() {
    let scene = Scene::new().await;
    let valir = scene.proxied().await;
    scene.proxy.lose(Reply::To(MARK), Network::Healthy);
    let enqueued = valir.enqueue(marked(0)).idempotency_key("its own").await.unwrap();
    scene.proxy.has_lost().await;

    assert!(!enqueued.is_duplicate, "the resend took the first try for another call");
    assert_eq!(scene.stats().await.ready, 1);
    assert_eq!(valir.job(enqueued.id).status().await.unwrap(), Some(JobStatus::Ready));
}

#[tokio::test]
async fn an_enqueue_that_is_resent_after_its_jobs_ran_stores_none_of_them_again() {
    let scene = Scene::new().await;
    let valir = scene.proxied().await;
    scene.worker("worker").await;
    let large = Carry { n: 40, cargo: "x".repeat(100_000) };
    scene.proxy.lose(Reply::To(MARK), Network::Refusing);

    let meanwhile = async {
        scene.proxy.has_lost().await;
        scene.ends_with_runs(0..41).await;
        scene.proxy.set(Network::Healthy);
    };
    let batch = valir.enqueue_batch((0..40).map(marked).chain([large])).into_future();
    assert_eq!(tokio::join!(batch, meanwhile).0.unwrap().len(), 41);
    scene.ends_with_runs(0..41).await;
}

#[tokio::test]
async fn an_enqueue_that_never_gets_its_reply_says_that_the_job_may_be_stored() {
    let scene = Scene::new().await;
    let valir = impatient(&scene).await;
    scene.proxy.lose(Reply::To(MARK), Network::Refusing);

    let error = valir.enqueue(marked(0)).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: true, .. }), "{error}");
    assert_says(&error, "may have been stored");
    assert_eq!(scene.stats().await.ready, 1);
}

#[tokio::test]
async fn an_enqueue_into_a_blackhole_gives_up_and_the_next_one_reconnects() {
    let scene = Scene::new().await;
    let valir = impatient(&scene).await;
    valir.enqueue(Note { n: 0 }).await.unwrap();
    scene.proxy.set(Network::Blackhole);
    let error = soon(valir.enqueue(Note { n: 1 })).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { may_have_happened: true, .. }), "{error}");

    scene.proxy.set(Network::Healthy);
    valir.enqueue(Note { n: 2 }).await.unwrap();
    assert_eq!(scene.stats().await.ready, 2);
}

#[tokio::test]
async fn by_default_enqueues_are_retried_for_five_seconds_and_then_say_that_nothing_was_stored() {
    let scene = Scene::new().await;
    scene.proxy.set(Network::Refusing);
    let valir = Valir::builder().connect_lazy(scene.proxy.url()).unwrap();

    let enqueue = async |n| {
        let start = Instant::now();
        let error = valir.enqueue(Note { n }).await.unwrap_err();
        // Calls that share a group give up with its first, which came a moment earlier.
        let took = start.elapsed();
        assert!((4.5..10.0).contains(&took.as_secs_f64()), "it took {took:?}");
        assert!(matches!(error, Error::Unreachable { may_have_happened: false, .. }), "{error}");
        assert_says(&error, "nothing was stored");
    };
    soon(join_all((0..20).map(enqueue))).await;
}

#[tokio::test]
async fn a_batch_that_is_cut_off_part_way_says_which_jobs_are_stored() {
    let scene = Scene::new().await;
    let valir = impatient(&scene).await;
    let job = |n| if n == 600 { marked(n) } else { Carry { n, cargo: "x".repeat(4000) } };
    scene.proxy.lose(Reply::To(MARK), Network::Refusing);

    let error = valir.enqueue_batch((0..1000).map(job)).await.unwrap_err();
    let Error::Batch { stored, cause } = &error else { panic!("{error}") };
    assert!(matches!(**cause, Error::Unreachable { may_have_happened: true, .. }), "{cause}");
    let known = stored.iter().take_while(|job| job.is_some()).count();
    assert!((1..=600).contains(&known) && stored[known..].iter().all(Option::is_none));
    assert_says(&error, &format!("{known} of the batch's 1000 jobs were stored"));
    for (n, enqueued) in stored.iter().flatten().enumerate() {
        let details = scene.valir.job(enqueued.id).details().await.unwrap().unwrap();
        assert!(details.envelope.payload.starts_with(format!("{{\"n\":{n},").as_bytes()));
    }
}

#[tokio::test]
async fn a_claim_whose_reply_is_lost_is_replayed_without_waiting_for_its_lease() {
    let scene = Scene::on(Server::start(), PATIENCE).await;
    for numbers in [0..40, 40..50] {
        next_second().await;
        scene.valir.enqueue_batch(numbers.map(marked)).await.unwrap();
    }
    scene.proxy.lose(Reply::Holding(MARK), Network::Healthy);
    scene.proxied_worker("worker").await;
    scene.proxy.has_lost().await;
    scene.ends_with_runs(0..50).await;

    // Now it is idle, and its claim waits in Redis.
    scene.proxy.lose(Reply::Holding(MARK), Network::Healthy);
    scene.valir.enqueue(marked(50)).await.unwrap();
    scene.proxy.has_lost().await;
    scene.ends_with_runs(0..51).await;
}

#[tokio::test]
async fn a_claim_that_is_replayed_after_its_jobs_ran_elsewhere_brings_nothing() {
    let scene = Scene::new().await;
    scene.valir.enqueue_batch((0..50).map(marked)).await.unwrap();
    scene.proxy.lose(Reply::Holding(MARK), Network::Refusing);
    scene.proxied_worker("cut off").await;
    scene.proxy.has_lost().await;

    let heir = scene.worker("heir").await;
    scene.ends_with_runs(0..50).await;
    heir.stop().await.unwrap();
    scene.proxy.set(Network::Healthy);
    scene.enqueue_notes(50..51).await;
    scene.ends_with_runs(0..51).await;
}

#[tokio::test]
async fn a_failure_whose_reply_is_lost_uses_one_attempt() {
    let scene = Scene::new().await;
    scene.valir.enqueue(Fail { n: 0 }).await.unwrap();
    scene.proxy.lose(Reply::To("it always fails"), Network::Healthy);
    scene.proxied_worker("worker").await;
    scene.proxy.has_lost().await;

    assert_eq!(scene.drained().await, 1);
    assert_eq!(scene.runs(), [0, 0, 0]);
    let dead = scene.queue.dead().await.unwrap();
    assert_eq!((dead[0].errors.len(), dead[0].crashes), (3, 0));
}

#[tokio::test]
async fn raw_calls_whose_replies_are_lost_answer_as_their_first_try_did() {
    let scene = Scene::new().await;
    let valir = scene.proxied().await;
    let queue = valir.queue("default");
    let jobs = valir.enqueue_batch((0..5).map(|n| Note { n })).await.unwrap();
    let lose_next_reply = async || {
        scene.proxy.has_lost().await;
        scene.proxy.lose(Reply::To("valir:"), Network::Healthy);
    };

    lose_next_reply().await;
    let claim = queue.claim("raw", PATIENCE).await.unwrap().unwrap();
    assert_eq!((claim.envelope().id, scene.stats().await.running), (jobs[0].id, 1));
    lose_next_reply().await;
    claim.complete().await.unwrap();
    lose_next_reply().await;
    assert!(valir.job(jobs[1].id).cancel().await.unwrap());
    scene.proxy.has_lost().await;
    assert_eq!((scene.stats().await.ready, scene.stats().await.running), (3, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_job_runs_once_while_connections_are_cut_again_and_again() {
    const TASKS: u64 = 20;
    const EACH: u64 = 200;
    // No lease expires in this test, so nothing excuses a second run.
    let scene = Scene::on(Server::start(), PATIENCE).await;
    let valir = scene.proxied().await;
    scene.proxied_worker("first").await;
    scene.proxied_worker("second").await;

    let produce = async |task| {
        for n in task * EACH..(task + 1) * EACH {
            let cargo = "x".repeat(if n % 50 == 0 { 20_000 } else { 10 });
            let delay = Duration::from_millis(u64::from(n % 7 == 0));
            valir.enqueue(Carry { n, cargo }).delay(delay).await.unwrap();
        }
    };
    let work = async {
        join_all((0..TASKS).map(produce)).await;
        scene.ends_with_runs(0..TASKS * EACH).await;
    };
    let cut = async {
        loop {
            let next = scene.proxy.commands() + fastrand::u64(1..60);
            eventually("more commands pass", async || scene.proxy.commands() >= next).await;
            scene.proxy.cut();
        }
    };
    tokio::select! {
        () = soon(work) => {}
        never = cut => never,
    }
}

#[tokio::test]
async fn an_idle_worker_makes_one_waiting_claim_a_second() {
    let scene = Scene::on(Server::start(), Duration::from_secs(15)).await;
    scene.proxied_worker("idle").await;
    scene.enqueue_notes(0..1).await;
    scene.drained().await;

    let (before, start) = (scene.proxy.commands(), Instant::now());
    sleep(Duration::from_secs(4)).await;
    let (commands, seconds) = (scene.proxy.commands() - before, start.elapsed().as_secs());
    // A wait and its claim are two commands, and a few connections may still have been opening.
    assert!(commands <= 2 * seconds + 8, "{commands} commands in {seconds} seconds");
}
