//! What each page shows.

use fantoccini::key::Key;
use valir::{Debounce, JobStatus};

use super::browser::Browser;
use crate::scene::{HOUR, Post, Scene, Tenant};

const SECTIONS: [&str; 8] =
    ["overview", "queues", "jobs", "dead", "workers", "schedules", "subscriptions", "groups"];

#[tokio::test]
async fn empty_pages_say_what_would_be_there_and_fill_by_themselves() {
    let mut scene = Scene::new().await;
    let browser = Browser::at(&scene).await;
    browser.open("").await;
    browser.says(&["Nothing has come to the namespace “default” yet", "None in this time"]).await;
    for (section, text) in [
        ("Queues", "No queues"),
        ("Jobs", "until it succeeds"),
        ("Dead letters", "No dead letters"),
        ("Workers", "No live workers"),
        ("Schedules", "No schedules"),
        ("Subscriptions", "No subscriptions"),
        ("Groups", "No groups"),
        ("Overview", "Nothing has come"),
    ] {
        browser.press(section).await;
        browser.says(&[text]).await;
    }

    browser.run("window.sameVisit = true").await;
    scene.ready("mail", 1234).await;
    browser.says(&["mail has 1,234 ready jobs and no worker"]).await;
    scene
        .valir
        .worker()
        .queues(["mail"])
        .handle_raw("note", async |_, _| {})
        .start()
        .await
        .unwrap();
    browser.says(&["Nothing is stuck", "1,234 runs"]).await;
    assert_eq!(browser.run("return window.sameVisit").await, true);
    let drawn =
        "return [...document.querySelectorAll('.front')].map(path => path.getBBox().height > 0)";
    let drawn = browser.run(drawn).await;
    assert!(drawn[0] == true && drawn[1] == false && drawn[2] == true, "{drawn}");
    browser.press("Last day").await;
    browser.says(&["24 h ago", "1,234 runs"]).await;

    scene.server.kill();
    browser.open("/queues").await;
    browser.says(&["The store does not answer", "cannot reach Redis"]).await;
}

#[tokio::test]
async fn every_page_shows_its_part_of_a_busy_namespace_also_on_a_phone() {
    let scene = Scene::new().await;
    let valir = &scene.valir;
    scene.dead("mail", &["HTTP 503 for user 1", "HTTP 503 for user 2", "no such mailbox"]).await;
    let running = scene.ready("slow", 1).await[0];
    let worker = scene.busy_worker("slow").await;
    worker.subscribe("order.placed", "audit", async |_| {}).await.unwrap();
    scene.note("drafts", 5).debounce(Debounce::new(HOUR, "doc-9")).await.unwrap();
    valir.queue("q".repeat(250)).enqueue_raw("n".repeat(250), "p".repeat(3000)).await.unwrap();
    let nightly = valir.schedule("nightly").cron("0 3 * * *").timezone("Asia/Tokyo");
    Tenant(1).scope(async { nightly.job(Post { account: 1 }).await }).await.unwrap();
    valir.group().name("payroll").add(Post { account: 2 }).add(Post { account: 3 }).await.unwrap();

    let browser = Browser::at(&scene).await;
    for (path, parts) in [
        ("/overview", &["2 dead letters like “HTTP 503 for user 2”", "Longest queues"][..]),
        ("/queues", &["ledger no worker 2", "mail 0 – 0 0 0 3 0", "slow 0 – 1 0 0 0 1"]),
        ("/dead", &["HTTP 503 for user 2 note in mail 2", "no such mailbox note in mail 1"]),
        ("/workers", &[worker.id(), "1 of 100", "Longest runs note"]),
        ("/jobs?state=running", &[worker.id(), r#"{"n":0}"#]),
        ("/jobs?state=pending", &[r#"the debounce or throttle key of note ("doc-9")"#]),
        ("/schedules", &["nightly", "0 3 * * * (Asia/Tokyo)", "post in ledger"]),
        ("/subscriptions", &["audit order.placed 0 – 0 0 0 0 1"]),
        ("/groups", &["payroll", "2 0 0 0"]),
    ] {
        browser.open(path).await;
        browser.says(parts).await;
    }

    browser.client.set_window_size(390, 800).await.unwrap();
    for page in SECTIONS.into_iter().chain([&*format!("job?id={running}")]) {
        browser.open(&format!("/{page}")).await;
        let fits =
            "const page = document.documentElement; return page.scrollWidth <= page.clientWidth";
        assert_eq!(browser.run(fits).await, true, "{page} is wider than the screen");
    }
}

#[tokio::test]
async fn a_job_s_page_has_all_that_is_kept_and_says_why_it_waits() {
    let scene = Scene::new().await;
    let browser = Browser::at(&scene).await;
    let shows = async |id, parts: &[&str]| {
        browser.open(&format!("/job?id={id}")).await;
        browser.says(parts).await;
    };
    let failed = scene.half_done().await;
    shows(
        failed,
        &["its next attempt is due in", "Attempt 1", "row 121 has no price", "1 of 20 used"],
    )
    .await;
    browser
        .says(&[r#""file": "prices.csv""#, r#""row 120""#, "Tenant 7", "download done parse to do"])
        .await;

    let delayed = scene.note("mail", 0).delay(HOUR).await.unwrap().id;
    scene.valir.queue("mail").pause().await.unwrap();
    shows(
        delayed,
        &["scheduled for later", "Its queue is paused", "No live worker serves its queue"],
    )
    .await;

    let line = scene.valir.enqueue_batch([42; 3].map(|account| Post { account })).await.unwrap();
    shows(
        line[2].id,
        &["the serial key of post (42)", "number 2 in line", "The holder is post, which is ready"],
    )
    .await;
    browser.press("post").await;
    browser.says(&[&line[0].id.to_string()]).await;

    let unknown = scene.valir.queue("imports").enqueue_raw("export", "{}").await.unwrap().id;
    scene.becomes(unknown, Some(JobStatus::Unhandled)).await;
    shows(unknown, &["No worker that met it knows its name"]).await;

    assert!(scene.valir.job(unknown).cancel().await.unwrap());
    shows(unknown, &["This job is gone"]).await;
}

#[tokio::test]
async fn jobs_are_paged_filtered_and_searched_by_keyboard() {
    let scene = Scene::new().await;
    let jobs = scene.ready("bulk", 25_000).await;
    scene.dead("mail", &["connection refused"]).await;
    let (browser, enter) = (Browser::at(&scene).await, char::from(Key::Enter));

    browser.open("/jobs?state=ready").await;
    browser.says(&[r#"{"n":49}"#, "Up to 50 of 25,000"]).await;
    browser.press("Next page").await;
    browser.says(&[r#"{"n":50}"#, "Up to 100 of 25,000"]).await;
    browser.keys("/").await;
    browser.keys(&format!(":24999}}{enter}")).await;
    browser.says(&[r#"{"n":24999}"#, "Searched 25,000 of 25,000"]).await;

    browser.open("/jobs").await;
    browser.press("All queues").await;
    browser.press("mail").await;
    browser.says(&["connection refused", "Up to 1 of 1"]).await;

    for (text, found) in [
        ("REFUSED", "connection refused"),
        (&jobs[7].to_string(), r#""n": 7"#),
        ("zebra", "No match The"),
    ] {
        browser.open("/workers").await;
        browser.keys("/").await;
        browser.keys(&format!("{text}{enter}")).await;
        browser.says(&[found]).await;
    }
}

#[tokio::test]
async fn markup_and_control_characters_in_a_name_payload_error_or_queue_stay_text() {
    const TEXT: &str = "\"'><img src=x id=planted>&amp;\r\n\u{1b}[2J\u{202e}";
    const SHOWN: &str = r#""'><img src=x id=planted>&amp;\r \u001b[2J\u202e"#;
    let scene = Scene::new().await;
    let [queue, name, payload, error] =
        ["queue", "name", "payload", "error"].map(|it| format!("{it}{TEXT}"));
    let id = scene.bury(&queue, scene.valir.queue(&queue).enqueue_raw(name, payload), &error).await;

    let browser = Browser::at(&scene).await;
    for (path, parts) in [
        ("/overview", &["queue", "error"][..]),
        ("/dead", &["queue", "name", "error"]),
        ("/jobs", &["queue", "name", "payload", "error"]),
        (&format!("/job?id={id}"), &["queue", "name", "payload", "error"]),
        ("/queues", &["queue"]),
    ] {
        browser.open(path).await;
        for part in parts {
            browser.says(&[&format!("{part}{SHOWN}")]).await;
        }
        assert_eq!(browser.run("return document.querySelectorAll('#planted').length").await, 0);
    }

    // The name comes back from forms and links as it is stored.
    browser.tick("planted").await;
    browser.press_in("Selected", "Pause").await;
    browser.confirm(SHOWN, "Paused 1 queue").await;
    assert!(scene.stats(&queue).await.paused);
    browser.press("queue").await;
    browser.says(&["Up to 1 of 1"]).await;
    browser.press("Search").await;
    browser.says(&["Up to 1 of 1"]).await;
}
