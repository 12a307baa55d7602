//! One action on many jobs.

use valir::{
    JobContext, JobStatus, Valir,
    inspect::{Action, Filter, State},
};
use valir_tests::{Server, Store, eventually, on_both_backends};

use crate::scene::{HOUR, InLine, bury, claim, ids, of, put, raw, ready};

on_both_backends!(
    dead_letters_are_retried_oldest_first_and_each_once,
    only_the_jobs_that_match_are_cancelled_in_steps_that_count_up,
    an_action_leaves_the_jobs_that_it_does_not_apply_to,
    cancelling_a_whole_line_leaves_its_key_free,
    running_jobs_of_one_pack_are_cancelled_with_waiting_ones,
    a_purge_reports_its_progress,
    cancelling_the_ready_jobs_spares_those_that_it_makes_ready,
    a_rate_adds_no_queue,
);

async fn apply(valir: &Valir, action: Action, filter: Filter) -> u64 {
    valir.inspect().bulk(action, filter).await.unwrap().finish().await.unwrap()
}

async fn dead_letters_are_retried_oldest_first_and_each_once(store: &Store) {
    let valir = store.connect().await;
    let letters = bury(&valir, "q", vec!["no"; 600]).await;
    let mut bulk = valir.inspect().bulk(Action::Retry, of(State::Dead)).await.unwrap();
    assert_eq!((bulk.total(), bulk.changed()), (600, 0));

    assert!(bulk.step().await.unwrap());
    claim(&valir, "q").await.fail("again").await.unwrap();
    assert_eq!(bulk.finish().await.unwrap(), 600);
    assert_eq!(ids(&valir, &of(State::Ready)).await, letters[1..]);
    assert_eq!(ids(&valir, &of(State::Dead)).await, letters[..1]);
}

async fn only_the_jobs_that_match_are_cancelled_in_steps_that_count_up(store: &Store) {
    let valir = store.connect().await;
    let mut jobs = ready(&valir, "q", 0..2000).await;
    jobs.extend(put(&valir, (0..1000).map(|n| raw(&valir, "r", n).delay(HOUR))).await);
    let mut bulk = valir.inspect().bulk(Action::Cancel, Filter::new().text("7}")).await.unwrap();
    let mut seen = vec![0];
    while bulk.step().await.unwrap() {
        seen.push(bulk.examined());
    }
    assert!(seen.len() > 5 && seen.is_sorted(), "{seen:?}");
    assert_eq!((bulk.total(), bulk.examined(), bulk.changed()), (3000, 3000, 300));

    let kept = jobs.iter().enumerate().filter(|(n, _)| n % 10 != 7).map(|(_, id)| *id);
    let left = [ids(&valir, &of(State::Ready)).await, ids(&valir, &of(State::Scheduled)).await];
    assert_eq!(crate::scene::sorted(left.concat()), crate::scene::sorted(kept.collect()));
    assert_eq!(valir.queue("q").len().await.unwrap(), 1800);
}

async fn an_action_leaves_the_jobs_that_it_does_not_apply_to(store: &Store) {
    let valir = store.connect().await;
    let dead = bury(&valir, "q", ["no"; 3]).await;
    let waiting = ready(&valir, "q", 0..2).await;
    let later = raw(&valir, "q", 0).delay(HOUR).await.unwrap().id;
    let by_id = async |action, ids: &[_]| {
        valir.inspect().bulk_by_id(action, ids.iter().copied()).finish().await.unwrap()
    };

    assert_eq!(by_id(Action::Retry, &[dead[0], waiting[0], later, dead[0]]).await, 2);
    assert_eq!(apply(&valir, Action::Retry, of(State::Ready)).await, 0);
    assert_eq!(apply(&valir, Action::Cancel, Filter::new().queue("other")).await, 0);
    assert_eq!(apply(&valir, Action::Cancel, Filter::new()).await, 4);
    assert_eq!(by_id(Action::Cancel, &dead).await, 0);
    assert_eq!(apply(&valir, Action::Delete, Filter::new()).await, 2);
    assert_eq!(valir.inspect().queues().await.unwrap(), []);
}

async fn cancelling_a_whole_line_leaves_its_key_free(store: &Store) {
    let valir = store.connect().await;
    put(&valir, (0..700).map(|n| valir.enqueue(InLine { account: n % 2, n }))).await;
    assert_eq!(apply(&valir, Action::Cancel, Filter::new().name("in_line")).await, 700);
    assert_eq!(valir.inspect().queues().await.unwrap(), []);
    let next = valir.enqueue(InLine { account: 1, n: 0 }).await.unwrap().id;
    assert_eq!(valir.job(next).status().await.unwrap(), Some(JobStatus::Ready));
}

async fn running_jobs_of_one_pack_are_cancelled_with_waiting_ones(store: &Store) {
    let valir = store.connect().await;
    let running = ready(&valir, "q", 0..8).await;
    let obey = async |_, job: JobContext| {
        job.cancelled().await;
        job.check_cancelled()
    };
    valir.worker().queues(["q"]).handle_raw("note", obey).start().await.unwrap();
    let count = async || valir.queue("q").stats().await.unwrap().running;
    eventually("all run", async || count().await == 8).await;
    let waiting = ready(&valir, "other", 0..2).await;

    let chosen = [running[1], waiting[0], running[5], waiting[1]];
    assert_eq!(valir.inspect().bulk_by_id(Action::Cancel, chosen).finish().await.unwrap(), 4);
    eventually("two have stopped", async || count().await == 6).await;
    assert_eq!(apply(&valir, Action::Cancel, of(State::Running)).await, 6);
    eventually("all have stopped", async || count().await == 0).await;
    for id in running {
        assert_eq!(valir.job(id).status().await.unwrap(), None);
    }
}

async fn a_purge_reports_its_progress(store: &Store) {
    let valir = store.connect().await;
    ready(&valir, "q", 0..1000).await;
    let mut purge = valir.inspect().purge("q").await.unwrap();
    assert_eq!((purge.total(), valir.queue("q").len().await.unwrap()), (1000, 1000));
    while purge.step().await.unwrap() {}
    assert_eq!((purge.examined(), purge.changed()), (1000, 1000));
    assert!(valir.queue("q").is_empty().await.unwrap());
}

#[tokio::test]
async fn deleting_every_job_leaves_no_index_or_gap_in_redis() {
    let server = Server::with(&[]);
    let valir = Valir::connect(server.url()).await.unwrap();
    let lasting = || {
        let keys = server.call::<Vec<Vec<u8>>>(&["KEYS", "*"]).into_iter();
        let keys = keys.filter(|key| server.query::<i64>(redis::cmd("PTTL").arg(key)) == -1);
        let names = keys.map(|key| key.escape_ascii().to_string());
        names
            .filter(|name| !name.ends_with(":meta") && !name.contains(":wake:"))
            .collect::<Vec<_>>()
    };
    ready(&valir, "unknown", 0..40).await;
    let worker = valir.worker().queues(["unknown"]).handle_raw("other", async |_, _| {});
    let worker = worker.start().await.unwrap();
    eventually("they are set aside", async || ids(&valir, &of(State::Unhandled)).await.len() == 40)
        .await;
    worker.stop().await.unwrap();
    let other = ready(&valir, "unknown", 0..1).await;
    assert_eq!(apply(&valir, Action::Cancel, of(State::Unhandled)).await, 40);
    assert!(!lasting().iter().any(|key| key.ends_with(":note") || key.ends_with(":counts")));
    assert_eq!(ids(&valir, &Filter::new()).await, other);

    bury(&valir, "q", ["one", "other", "one"]).await;
    ready(&valir, "q", 0..100).await;
    put(&valir, (0..3).map(|n| valir.enqueue(InLine { account: 1, n }))).await;
    assert_eq!(apply(&valir, Action::Delete, Filter::new()).await, 107);
    assert_eq!(lasting(), [""; 0]);
}

async fn cancelling_the_ready_jobs_spares_those_that_it_makes_ready(store: &Store) {
    let valir = store.connect().await;
    put(&valir, (0..3000).map(|n| valir.enqueue(InLine { account: n % 1000, n }))).await;
    assert_eq!(apply(&valir, Action::Cancel, of(State::Ready)).await, 1000);
    assert_eq!(valir.queue("line").len().await.unwrap(), 2000);
}

#[valir::job(queue = "paced", rate(1, window = "1h"))]
struct Paced;

async fn a_rate_adds_no_queue(store: &Store) {
    let valir = store.connect().await;
    put(&valir, [valir.enqueue(Paced), valir.enqueue(Paced)]).await;
    claim(&valir, "paced").await.complete().await.unwrap();
    assert_eq!(valir.inspect().queues().await.unwrap().len(), 1);
}
