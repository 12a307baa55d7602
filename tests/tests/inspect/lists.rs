//! Pages of jobs by state, and the list of queues.

use std::time::{Duration, SystemTime};

use valir::{
    Debounce, JobContext, JobStatus, Valir,
    inspect::{Cursor, Filter, Form, State},
};
use valir_tests::{Store, eventually, on_both_backends};

use crate::scene::{HOUR, InLine, all, bury, claim, ids, of, put, raw, ready, sorted};

on_both_backends!(
    each_state_lists_its_own_jobs_and_together_they_are_all,
    ready_jobs_come_in_the_order_of_claims_whatever_the_page_size,
    a_page_goes_on_where_the_last_ended_although_workers_took_jobs,
    scheduled_jobs_of_one_instant_are_paged_past_one_that_is_gone,
    a_running_job_names_its_worker,
    a_queue_is_listed_for_as_long_as_it_has_any_job_or_is_paused,
    a_large_payload_is_listed_by_its_start,
    subscriptions_are_listed_with_their_backlog,
);

async fn each_state_lists_its_own_jobs_and_together_they_are_all(store: &Store) {
    let valir = store.connect().await;
    let dead = bury(&valir, "a", ["first", "second"]).await;
    let (a, b) = (ready(&valir, "a", 0..3).await, ready(&valir, "b", 0..2).await);
    let _running = claim(&valir, "a").await;
    let later = put(&valir, [2, 1].map(|hours| raw(&valir, "a", 0).delay(HOUR * hours))).await;
    let line = put(&valir, (0..200).map(|n| valir.enqueue(InLine { account: 1, n }))).await;
    let debounced = raw(&valir, "c", 0).debounce(Debounce::new(HOUR, 7)).await.unwrap().id;
    let due = raw(&valir, "d", 0).delay(Duration::from_millis(1)).await.unwrap().id;
    eventually("it is due", async || valir.queue("d").stats().await.unwrap().ready == 1).await;

    assert_eq!(ids(&valir, &of(State::Dead)).await, [dead[1], dead[0]]);
    assert_eq!(ids(&valir, &of(State::Running)).await, [a[0]]);
    assert_eq!(ids(&valir, &of(State::Ready)).await, [a[1], a[2], b[0], b[1], line[0], due]);
    assert_eq!(ids(&valir, &of(State::Ready).queue("b")).await, b);
    assert_eq!(ids(&valir, &of(State::Scheduled)).await, [later[1], later[0], debounced]);
    assert_eq!(sorted(ids(&valir, &of(State::Held)).await), sorted(line[1..].into()));
    assert_eq!(ids(&valir, &of(State::Pending)).await, [debounced]);
    assert_eq!(ids(&valir, &of(State::Pending).queue("a")).await, []);
    assert_eq!(ids(&valir, &of(State::Unhandled)).await, []);

    let everything = all(&valir.inspect(), &Filter::new(), 1000).await;
    assert_eq!(valir.inspect().jobs(&Filter::new(), None, 1).await.unwrap().total, 211);
    let expected = [dead, a, b, later, line, vec![debounced, due]].concat();
    assert_eq!(sorted(everything.iter().map(|job| job.id).collect()), sorted(expected));
    for job in everything {
        let details = valir.job(job.id).details().await.unwrap().unwrap();
        assert_eq!((job.status, job.error.as_deref()), (details.status, details.error()));
        assert_eq!((job.name, job.queue), (details.envelope.name, details.envelope.queue));
        assert_eq!(job.payload.text.as_bytes(), details.envelope.payload);
    }
}

async fn ready_jobs_come_in_the_order_of_claims_whatever_the_page_size(store: &Store) {
    let valir = store.connect().await;
    let low = put(&valir, (0..5).map(|n| raw(&valir, "q", n).priority(-3))).await;
    let mut usual = ready(&valir, "q", 0..150).await;
    let high = put(&valir, (0..40).map(|n| raw(&valir, "q", n).priority(9))).await;
    for place in [149, 64, 33, 0] {
        assert!(valir.job(usual.remove(place)).cancel().await.unwrap());
    }
    let expected = [high, usual, low].concat();
    for limit in [1, 7, 32, 40, 191, 1000] {
        let listed = all(&valir.inspect(), &of(State::Ready), limit).await;
        assert_eq!(listed.iter().map(|job| job.id).collect::<Vec<_>>(), expected, "{limit}");
    }
    let whole = valir.inspect().jobs(&of(State::Ready), None, expected.len()).await.unwrap();
    assert_eq!(whole.next, None);
}

async fn a_page_goes_on_where_the_last_ended_although_workers_took_jobs(store: &Store) {
    let valir = store.connect().await;
    // A limit on the length keeps them out of packs, so that the list is longer than one search.
    let builder = Valir::builder().namespace("long").max_len("q", 1 << 20, valir::WhenFull::Fail);
    for (valir, count, taken) in [(valir, 300, 70), (store.connect_with(builder).await, 6200, 4500)]
    {
        let jobs = ready(&valir, "q", 0..count).await;
        let (inspector, filter, mut from) = (valir.inspect(), of(State::Ready), None);
        for _ in 0..count / 200 {
            from = inspector.jobs(&filter, from.as_ref(), 190).await.unwrap().next;
        }
        for _ in 0..taken {
            drop(claim(&valir, "q").await);
        }
        let page = inspector.jobs(&filter, from.as_ref(), 190).await.unwrap();
        assert_eq!(page.jobs[0].id, jobs[count as usize / 200 * 190]);
    }
}

async fn scheduled_jobs_of_one_instant_are_paged_past_one_that_is_gone(store: &Store) {
    let (valir, time) = (store.connect().await, SystemTime::now() + HOUR);
    let jobs = sorted(put(&valir, (0..1200).map(|n| raw(&valir, "q", n).run_at(time))).await);
    assert_eq!(ids(&valir, &of(State::Scheduled)).await, jobs);

    let (inspector, filter) = (valir.inspect(), of(State::Scheduled));
    let first = inspector.jobs(&filter, None, 600).await.unwrap();
    assert!(valir.job(jobs[499]).cancel().await.unwrap());
    let second = inspector.jobs(&filter, first.next.as_ref(), 600).await.unwrap();
    assert_eq!(second.jobs.iter().map(|job| job.id).collect::<Vec<_>>(), jobs[600..]);
}

async fn a_running_job_names_its_worker(store: &Store) {
    let valir = store.connect_with(Valir::builder().lease(Duration::from_secs(3))).await;
    let (jobs, before) =
        (ready(&valir, "q", 0..40).await, SystemTime::now() - Duration::from_secs(1));
    let wait = async |_, job: JobContext| job.cancelled().await;
    let worker = valir.worker().queues(["q"]).handle_raw("note", wait).start().await.unwrap();
    eventually("the worker has said what it runs", async || {
        let running = all(&valir.inspect(), &of(State::Running), 7).await;
        running.len() == 40 && running.iter().all(|job| job.worker.as_deref() == Some(worker.id()))
    })
    .await;
    let job = valir.inspect().job(jobs[39]).await.unwrap().unwrap().summary;
    assert_eq!((job.status, job.worker.as_deref()), (JobStatus::Running, Some(worker.id())));
    assert!(before < job.time && job.time < before + HOUR);
}

async fn a_queue_is_listed_for_as_long_as_it_has_any_job_or_is_paused(store: &Store) {
    let valir = store.connect().await;
    let names = async || {
        let queues = valir.inspect().queues().await.unwrap();
        queues.into_iter().map(|queue| queue.name).collect::<Vec<_>>()
    };
    let mut jobs = bury(&valir, "dead", ["no"]).await;
    let in_line = |queue| valir.enqueue(InLine { account: 1, n: 0 }).queue(queue);
    jobs.extend(put(&valir, ["ready", "held"].map(in_line)).await.iter().rev());
    jobs.push(raw(&valir, "scheduled", 0).delay(HOUR).await.unwrap().id);
    ready(&valir, "running", 0..1).await;
    let running = claim(&valir, "running").await;
    valir.queue("paused").pause().await.unwrap();
    assert_eq!(names().await, ["dead", "held", "paused", "ready", "running", "scheduled"]);

    let queues = valir.inspect().queues().await.unwrap();
    let unserved = queues.iter().filter(|queue| queue.is_unserved() && queue.oldest.is_some());
    assert_eq!(unserved.map(|queue| &queue.name).collect::<Vec<_>>(), ["ready"]);

    for id in jobs {
        assert!(valir.job(id).delete().await.unwrap());
    }
    running.complete().await.unwrap();
    valir.queue("paused").resume().await.unwrap();
    assert_eq!(names().await, [""; 0]);

    valir.worker().queues(["idle"]).handle_raw("note", async |_, _| {}).start().await.unwrap();
    assert_eq!(valir.inspect().queues().await.unwrap()[0].workers, 1);
}

async fn a_large_payload_is_listed_by_its_start(store: &Store) {
    let valir = store.connect().await;
    let payload = format!(r#"{{"title":"minutes","text":"{}"}}"#, "x".repeat(1 << 20));
    let id = valir.queue("q").enqueue_raw("file", &*payload).await.unwrap().id;

    let listed = all(&valir.inspect(), &Filter::new().name("file").text("minutes"), 5).await;
    assert_eq!((listed[0].payload.form, listed[0].payload.size), (Form::Start, payload.len()));
    assert!(payload.starts_with(&listed[0].payload.text) && listed[0].payload.text.len() < 9000);
    let whole = valir.inspect().job(id).await.unwrap().unwrap().summary.payload;
    assert_eq!((whole.form, whole.text), (Form::Json, payload));
}

async fn subscriptions_are_listed_with_their_backlog(store: &Store) {
    let valir = store.connect().await;
    let worker = valir.worker().without_queues().start().await.unwrap();
    worker.subscribe("order.placed", "audit", async |_| {}).await.unwrap();
    worker.stop().await.unwrap();
    valir.publish_raw("order.placed", "{}").await.unwrap();

    let listed = valir.inspect().subscriptions().await.unwrap();
    assert_eq!((listed.len(), &*listed[0].topic, &*listed[0].name), (1, "order.placed", "audit"));
    let queue = listed[0].queue.as_ref().unwrap();
    assert!(queue.is_unserved() && queue.name == "audit@order.placed" && queue.stats.ready == 1);
}

#[test]
fn text_that_is_no_cursor_or_state_is_refused() {
    assert!(
        "nonsense!".parse::<Cursor>().unwrap_err().to_string().contains("start from the first")
    );
    assert!("failed".parse::<State>().unwrap_err().to_string().contains("they are ready, "));
}
