//! The verbs that only look.

use std::process::Stdio;

use serde_json::json;
use valir::Valir;

use super::{bare, finish};
use crate::scene::{Post, Scene, assert_says};

#[tokio::test]
async fn each_listing_has_a_table_json_and_a_word_for_nothing() {
    let scene = Scene::new().await;
    for verb in ["stats", "jobs", "errors", "workers", "schedules", "subscriptions", "groups"] {
        assert!(scene.run(verb).await.out.to_lowercase().contains("no "), "{verb}");
        assert_eq!(scene.run(&format!("{verb} --json")).await.json(), json!([]), "{verb}");
    }

    scene.dead("mail", &["late by 1", "late by 2"]).await;
    scene.ready("mail", 1200).await;
    let worker = scene.busy_worker("slow").await;
    worker.subscribe("order.placed", "audit", async |_| {}).await.unwrap();
    scene.valir.schedule("nightly").cron("0 3 * * *").job(Post { account: 1 }).await.unwrap();
    scene.valir.group().name("payroll").add(Post { account: 2 }).await.unwrap();
    for (line, text, field, value) in [
        ("stats", "mail 1,200", "/2/ready", json!(1200)),
        ("stats mail", "0 0 0 2 0 no worker", "/0/dead", json!(2)),
        ("jobs --state dead", "note mail dead 1/1", "/0/error", json!("late by 2")),
        ("jobs -q mail --search :77}", r#"{"n":77}"#, "/0/payload/n", json!(77)),
        ("errors", "note late by 2", "/0/count", json!(2)),
        ("workers", worker.id(), "/0/concurrency", json!(100)),
        ("schedules", "nightly 0 3 * * *", "/0/job", json!("post")),
        ("subscriptions", "order.placed audit 0 0", "/0/queue/ready", json!(0)),
        ("groups", "payroll 1 0 0 0", "/0/pending", json!(1)),
    ] {
        scene.run(line).await.printed(&[text]);
        assert_eq!(
            scene.run(&format!("--json {line}")).await.json().pointer(field),
            Some(&value),
            "{line}"
        );
    }
    for (options, count) in [("", 50), (" --limit 1100", 1100), (" --all", 1200)] {
        let ran = scene.run(&format!("jobs --json -s ready -q mail{options}")).await;
        assert_eq!(ran.json().as_array().unwrap().len(), count);
        assert_eq!(ran.err.contains("These are the first"), count < 1200);
    }
}

#[tokio::test]
async fn show_prints_a_whole_job_and_why_it_waits() {
    let scene = Scene::new().await;
    let id = scene.half_done().await;
    let parts = ["state scheduled", "waiting It failed", "step download: done", "context Tenant 7"];
    scene.run(&format!("show {id}")).await.printed(&parts);
    let json = scene.run(&format!("show {id} --json")).await.json();
    assert_eq!(
        (&json["payload"]["file"], &json["progress"]),
        (&json!("prices.csv"), &json!("row 120"))
    );
    assert_eq!(
        (&json["waits"][0]["reason"], &json["errors"][0]["attempt"]),
        (&json!("backoff"), &json!(1))
    );

    let line = scene.valir.enqueue_batch([1, 1].map(|account| Post { account })).await.unwrap();
    scene.run(&format!("show {}", line[1].id)).await.printed(&[&format!("holder {}", line[0].id)]);
    scene.run(&format!("show {id} --namespace other")).await.failed(1, &["no job", r#""other""#]);
    scene.run("show 17").await.failed(2, &["32 hexadecimal digits"]);
}

#[tokio::test]
async fn no_control_character_of_a_job_reaches_the_terminal() {
    const TEXT: &str = "a\u{1b}[2J\u{9b}\u{7}\r\u{202e}\nstate ready";
    let scene = Scene::new().await;
    let payload = "{\"text\":\r\n\"\u{9b}\u{202e}\"}";
    let id = scene.bury(TEXT, scene.valir.queue(TEXT).enqueue_raw(TEXT, payload), TEXT).await;
    scene.valir.queue(TEXT).pause().await.unwrap();
    for verb in ["stats", "jobs", "errors", "doctor", &format!("show {id}")] {
        for ran in [scene.run(verb).await, scene.run(&format!("{verb} --json")).await] {
            assert!(ran.out.contains("[2J"), "{ran:?}");
            assert!(
                !ran.out.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')),
                "{ran:?}"
            );
            assert!(!ran.out.contains("\nstate ready"), "{ran:?}");
        }
    }
    let job = &scene.run("jobs --json").await.json()[0];
    assert_eq!((&job["name"], &job["payload"]["text"]), (&json!(TEXT), &json!("\u{9b}\u{202e}")));
}

#[tokio::test]
async fn doctor_looks_past_a_bad_policy_and_ends_with_1_while_there_is_a_fault() {
    let scene = Scene::new().await;
    let checks = [
        "version ok",
        "eviction ok",
        "persistence warning",
        "appendonly yes",
        "latency",
        "queues ok",
    ];
    scene.run("doctor").await.printed(&checks);

    scene.ready("mail", 3).await;
    scene.server.call::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let ran = scene.run("doctor").await;
    ran.failed(1, &["found 2 faults"]);
    assert_says(
        &ran.out,
        &["set `maxmemory-policy noeviction`", r#""mail" has 3 ready and no live worker"#],
    );
    assert_eq!(scene.run("doctor --json").await.json()[1]["status"], "fault");
    scene.run("stats").await.failed(3, &["noeviction"]);
}

#[tokio::test]
async fn the_server_and_the_namespace_come_from_options_or_variables_and_are_never_guessed() {
    let scene = Scene::new().await;
    let url = scene.server.url();
    let shop = Valir::builder().namespace("shop").connect(&url).await.unwrap();
    shop.queue("orders").enqueue_raw("ship", "{}").await.unwrap();
    let run = async |variables: &[(&str, &str)], arguments: &[&str]| {
        let mut command = bare();
        command.envs(variables.iter().copied()).args(arguments);
        finish(command, "").await
    };
    run(&[("VALIR_URL", "nonsense")], &["stats", "--url", &url, "-n", "shop"])
        .await
        .printed(&["orders 1"]);
    run(&[("REDIS_URL", &url)], &["--namespace", "shop", "stats"]).await.printed(&["orders 1"]);
    run(&[], &["stats"]).await.failed(2, &["VALIR_URL"]);

    scene.server.call::<()>(&["CONFIG", "SET", "requirepass", "right"]);
    let wrong = url.replace("://", "://:hunter2@");
    let (refused, help) = (
        run(&[("VALIR_URL", &wrong)], &["stats"]).await,
        run(&[("VALIR_URL", &wrong)], &["--help"]).await,
    );
    refused.failed(3, &["credentials"]);
    assert!(!format!("{refused:?}{help:?}").contains("hunter2"));
    for shell in ["bash", "zsh", "fish"] {
        run(&[], &["completions", shell]).await.printed(&["subscriptions", "idempotency-key"]);
    }
}

#[tokio::test]
async fn a_reader_that_stops_early_is_no_error() {
    let scene = Scene::new().await;
    scene.ready("mail", 2000).await;
    let mut command = scene.command(&["jobs", "--all"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
