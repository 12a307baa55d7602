//! Each action, from its button to its effect.

use valir::JobStatus;

use super::browser::Browser;
use crate::scene::{HOUR, Post, Scene};

#[tokio::test]
async fn one_job_is_retried_run_cancelled_or_deleted_once_that_is_confirmed() {
    let scene = Scene::new().await;
    let dead = scene.dead("mail", &["no", "no"]).await;
    let later = scene.note("mail", 0).delay(HOUR).await.unwrap().id;
    let running = scene.ready("slow", 1).await[0];
    scene.busy_worker("slow").await;
    scene.becomes(running, Some(JobStatus::Running)).await;

    let browser = Browser::at(&scene).await;
    browser.open(&format!("/job?id={}", dead[1])).await;
    browser.press("Delete").await;
    browser.says(&["Delete 1 job?", "cannot be undone"]).await;
    browser.press("Go back").await;
    browser.says(&["Facts"]).await;
    assert_eq!(scene.status(dead[1]).await, Some(JobStatus::Dead));

    for (id, button, question, outcome, status) in [
        (dead[0], "Retry", "Retry 1 job?", "Retried 1 job", Some(JobStatus::Ready)),
        (dead[1], "Delete", "Delete 1 job?", "Deleted 1 job", None),
        (later, "Run now", "Run 1 job now?", "Brought forward 1 job", Some(JobStatus::Ready)),
        (later, "Cancel", "Cancel 1 job?", "Cancelled 1 job", None),
        (running, "Cancel", "Cancel 1 job?", "Cancelled 1 job", None),
    ] {
        browser.open(&format!("/job?id={id}")).await;
        browser.press(button).await;
        browser.confirm(question, outcome).await;
        scene.becomes(id, status).await;
    }
}

#[tokio::test]
async fn jobs_are_changed_by_selection_by_cause_by_search_and_all_at_once() {
    let scene = Scene::new().await;
    let dead = scene
        .dead("mail", &["late 1", "late 2", "full 3", "full 4", "full 5", "gone", "odd"])
        .await;
    scene.valir.enqueue_batch((0..3).map(|n| scene.note("later", n).delay(HOUR))).await.unwrap();
    let browser = Browser::at(&scene).await;

    browser.open("/jobs?state=dead").await;
    browser.press_in("Selected", "Retry").await;
    browser.says(&["Nothing is selected"]).await;
    browser.open("/jobs?state=dead").await;
    browser.tick("late 1").await;
    browser.tick("full 3").await;
    browser.press_in("Selected", "Retry").await;
    browser.confirm("Retry 2 jobs?", "Retried 2 jobs").await;
    assert_eq!(scene.status(dead[2]).await, Some(JobStatus::Ready));

    browser.press("Dead letters").await;
    browser.press_in("full 5", "Delete").await;
    browser.confirm("Delete 2 jobs?", "Deleted 2 jobs").await;
    browser.press_in("gone", "Retry").await;
    browser.confirm("Retry 1 job?", "Retried 1 job").await;
    browser.press("Retry all").await;
    browser.confirm("Retry 2 jobs?", "No dead letters").await;
    assert_eq!((scene.stats("mail").await.ready, scene.status(dead[4]).await), (5, None));

    browser.open("/jobs?state=ready&q=late").await;
    browser.press_in("Every match", "Cancel").await;
    browser.confirm("Cancel every match among 5 jobs?", "Cancelled 2 jobs").await;
    browser.open("/jobs?state=scheduled").await;
    browser.press_in("The whole list", "Run now").await;
    browser.confirm("Run 3 jobs now?", "Brought forward 3 jobs").await;
    browser.open("/jobs?state=ready&queue=later").await;
    browser.tick("Attempts").await;
    browser.press_in("Selected", "Cancel").await;
    browser.confirm("Cancel 3 jobs?", "Cancelled 3 jobs").await;
    assert_eq!((scene.stats("mail").await.ready, scene.stats("later").await.waiting()), (3, 0));

    scene.dead("other", &["one", "two"]).await;
    browser.open("/dead").await;
    browser.press("Delete all").await;
    browser.confirm("Delete 2 jobs?", "Deleted 2 jobs").await;
    assert_eq!(scene.stats("mail").await.ready, 3);
}

#[tokio::test]
async fn queues_schedules_and_groups_are_paused_resumed_purged_run_and_ended() {
    let scene = Scene::new().await;
    for (queue, jobs) in [("alpha", 60_000), ("beta", 2), ("gamma", 3)] {
        scene.ready(queue, jobs).await;
    }
    let paused = async || {
        [scene.stats("alpha").await, scene.stats("beta").await, scene.stats("gamma").await]
            .map(|it| it.paused)
    };
    let browser = Browser::at(&scene).await;
    browser.open("/queues").await;
    browser.press_in("beta", "Pause").await;
    browser.confirm("Pause 1 queue?", "Paused 1 queue").await;
    assert_eq!(paused().await, [false, true, false]);
    browser.press_in("beta", "Resume").await;
    browser.confirm("Resume 1 queue?", "Resumed 1 queue").await;
    for (button, outcome, expected) in [("Pause", "Paused 3", true), ("Resume", "Resumed 3", false)]
    {
        browser.tick("Workers").await;
        browser.press_in("Selected", button).await;
        browser.confirm("3 queues?", outcome).await;
        assert_eq!(paused().await, [expected; 3]);
    }
    browser.tick("alpha").await;
    browser.tick("beta").await;
    browser.press_in("Selected", "Purge").await;
    browser.confirm("Purge 60,002 jobs from 2 queues?", "Purged 60,002 jobs").await;
    browser.press_in("gamma", "Purge").await;
    browser.confirm("Purge 3 jobs from 1 queue?", "No queues").await;

    scene.valir.schedule("yearly").cron("0 0 1 1 *").job(Post { account: 1 }).await.unwrap();
    // A worker stores the tick, and the pause keeps it from running.
    scene.valir.queue("ledger").pause().await.unwrap();
    scene.busy_worker("ledger").await;
    browser.press("Schedules").await;
    browser.press("Run now").await;
    browser.confirm("Run 1 job now?", "Brought forward 1 job").await;
    assert_eq!(scene.stats("ledger").await.ready, 1);
    browser.press("Remove").await;
    browser.confirm("Remove 1 schedule?", "No schedules").await;

    let group = scene.valir.group().add(Post { account: 2 }).await.unwrap();
    browser.press("Groups").await;
    browser.press("Cancel").await;
    browser.confirm("Cancel 1 group?", "Cancelled 1 group").await;
    assert!(group.progress().await.unwrap().is_cancelled);
}

#[tokio::test]
async fn a_read_only_dashboard_offers_no_action_and_a_redacted_one_no_secret() {
    let scene = Scene::new().await;
    let request = scene.valir.queue("pay").enqueue_raw("pay", r#"{"card":"4111","order":77}"#);
    let id = scene.bury("pay", request, "declined").await;
    let dashboard = scene.valir.dashboard().read_only().redact(|_, field| field == "card");
    let browser = Browser::of(dashboard.unprotected().router()).await;

    for path in ["/queues", "/dead", "/jobs", &format!("/job?id={id}")] {
        browser.open(path).await;
        browser.says(&["pay"]).await;
        let actions = "return document.querySelectorAll('[href^=confirm], [name=action]').length";
        assert_eq!(browser.run(actions).await, 0, "{path}");
        assert!(
            !browser.client.source().await.unwrap().replace(&id.to_string(), "").contains("4111")
        );
    }
    browser.says(&[r#""card": "[redacted]", "order": 77"#]).await;
    browser.open("/jobs?q=4111").await;
    browser.says(&["No match"]).await;
}
