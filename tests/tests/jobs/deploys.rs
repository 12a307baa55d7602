//! Old and new code share a queue: unknown names wait, and payloads that do not fit fail alone.

use std::time::Duration;

use valir::{JobStatus, Worker};
use valir_tests::{Server, Store, eventually, on_both_backends};

use crate::{
    probe::{Note, notes},
    rig::{Rig, assert_says, becomes, dead_letter, details},
};

on_both_backends!(
    an_unknown_name_waits_visibly_and_runs_on_the_next_deploy,
    a_running_new_worker_takes_what_an_old_one_sets_aside,
    jobs_that_waited_for_a_handler_keep_their_order,
    a_job_that_waited_for_a_handler_keeps_its_place_when_it_is_released,
    a_job_that_waits_for_a_handler_can_be_cancelled_or_purged,
    a_field_that_the_handler_no_longer_has_is_ignored,
    a_payload_that_does_not_decode_is_retried_with_a_clear_error,
);

const NEW: &str = "from_the_next_deploy";

fn new_job(rig: &Rig, n: u8) -> valir::Enqueue {
    rig.queue.enqueue_raw(NEW, [n])
}

async fn start_next_deploy(rig: &Rig) -> Worker {
    let probe = rig.probe.clone();
    let worker = rig.worker().concurrency(1).handle_raw(NEW, move |envelope, job| {
        probe.record(envelope.payload[0].into(), &job);
        async {}
    });
    worker.start().await.unwrap()
}

async fn an_unknown_name_waits_visibly_and_runs_on_the_next_deploy(store: &Store) {
    for rig in Rig::each_way(store).await {
        let unknown = rig.send_all((0..200).map(|n| new_job(&rig, n).max_attempts(1))).await;
        rig.put_all(notes(200..210)).await;
        rig.start().await;
        rig.idle().await;

        let (stats, waiting) = (rig.stats().await, details(&unknown[0]).await);
        assert_eq!((stats.ready, stats.unhandled, rig.probe.numbers().len()), (200, 200, 10));
        assert_eq!((waiting.status, waiting.envelope.attempts), (JobStatus::Unhandled, 0));

        start_next_deploy(&rig).await;
        rig.reach([0; 4]).await;
        rig.probe.assert_each_ran_once(210);
        assert_eq!((rig.probe.attempts(), rig.stats().await.unhandled), (vec![1; 210], 0));
    }
}

async fn a_running_new_worker_takes_what_an_old_one_sets_aside(store: &Store) {
    let rig = Rig::on(store).await;
    for _ in 0..2 {
        rig.start().await;
    }
    start_next_deploy(&rig).await;
    for n in 0..6 {
        becomes(&rig.send(new_job(&rig, n)).await, None).await;
    }
    rig.probe.assert_each_ran_once(6);
}

async fn jobs_that_waited_for_a_handler_keep_their_order(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send_all((1..40).map(|n| new_job(&rig, n))).await;
    rig.send(new_job(&rig, 0).priority(1)).await;
    rig.run_in_order().await;

    start_next_deploy(&rig).await;
    rig.reach([0; 4]).await;
    assert_eq!(rig.probe.numbers(), (0..40).collect::<Vec<_>>());
}

async fn a_job_that_waited_for_a_handler_keeps_its_place_when_it_is_released(store: &Store) {
    let rig = Rig::on(store).await;
    let jobs = rig.send_all((0..2).map(|n| new_job(&rig, n))).await;
    rig.run_in_order().await;

    rig.claim().await.release(Duration::ZERO).await.unwrap();
    assert_eq!(rig.claim().await.envelope().id, jobs[0].id());
}

async fn a_job_that_waits_for_a_handler_can_be_cancelled_or_purged(store: &Store) {
    let rig = Rig::on(store).await;
    let jobs = rig.send_all((0..4).map(|n| new_job(&rig, n))).await;
    rig.run_in_order().await;

    assert!(jobs[0].cancel().await.unwrap());
    assert_eq!(rig.stats().await.unhandled, 3);
    assert_eq!(rig.claim().await.envelope().id, jobs[1].id());
    assert_eq!(rig.queue.purge().await.unwrap(), 2);
    assert_eq!((rig.counts().await, rig.stats().await.unhandled), ([0, 0, 1, 0], 0));
}

#[tokio::test]
async fn workers_do_not_spin_on_an_unknown_name() {
    let server = Server::start();
    let rig = Rig::over(valir::Valir::connect(server.url()).await.unwrap());
    rig.send(new_job(&rig, 0)).await;
    for _ in 0..2 {
        rig.start().await;
    }
    eventually("it is set aside", async || rig.stats().await.unhandled == 1).await;

    server.call::<()>(&["CONFIG", "RESETSTAT"]);
    let start = std::time::Instant::now();
    tokio::time::sleep(Duration::from_millis(500)).await;
    let stats: redis::InfoDict = server.call(&["INFO", "stats"]);
    let commands: u128 = stats.get("total_commands_processed").unwrap();
    assert!(commands < start.elapsed().as_millis() / 2, "Redis ran {commands} commands");
}

async fn a_field_that_the_handler_no_longer_has_is_ignored(store: &Store) {
    let rig = Rig::on(store).await;
    rig.send(rig.queue.enqueue_raw("note", r#"{"n":7,"removed":[1,2]}"#)).await;
    assert_eq!(rig.run_in_order().await, [7]);
}

async fn a_payload_that_does_not_decode_is_retried_with_a_clear_error(store: &Store) {
    let cases: [(&[u8], &[&str]); 6] = [
        (b"{}", &["missing field `n`"]),
        (br#"{"n":"seven"}"#, &["`n`", "expected u32"]),
        (br#"{"n":-7}"#, &["`n`", "expected u32"]),
        (br#"{"n":7} and more"#, &["malformed"]),
        (b"\xff\x00garbage", &["malformed"]),
        (b"", &["malformed"]),
    ];
    let rig = Rig::on(store).await;
    let request = |(payload, _): (&[u8], _)| {
        rig.queue.enqueue_raw("note", payload).max_attempts(2).backoff(Duration::ZERO)
    };
    let sound = rig.valir.enqueue(Note { n: 1 });
    let jobs = rig.send_all(cases.map(request).into_iter().chain([sound])).await;
    assert_eq!(rig.run_in_order().await, [1]);

    for (job, (payload, says)) in jobs.iter().zip(cases) {
        let dead = dead_letter(job).await;
        assert_eq!((dead.envelope.attempts, &*dead.envelope.payload), (2, payload));
        assert_says(dead.error().unwrap(), &[&["decode", "\"note\""], says].concat());
    }
}
