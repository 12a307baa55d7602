//! `enqueue`, and the files that people give it.

use tempfile::NamedTempFile;
use valir::{JobStatus, inspect::Filter};

use super::finish;
use crate::scene::Scene;

/// Takes the stored payloads away.
async fn payloads(scene: &Scene) -> Vec<String> {
    let page = scene.valir.inspect().jobs(&Filter::new(), None, 1000).await.unwrap();
    scene.valir.queue("default").purge().await.unwrap();
    page.jobs.into_iter().map(|job| job.payload.text).collect()
}

#[tokio::test]
async fn a_job_from_an_argument_has_its_options_and_runs_on_a_typed_worker() {
    let scene = Scene::new().await;
    let line = r#"enqueue post {"account":7} -q ledger --delay 2h --priority -3 --max-attempts 2 --idempotency-key k"#;
    let ran = scene.run(&format!("{line} --json")).await;
    assert!(ran.err.contains(r#"no live worker serves the queue "ledger""#));
    let id = ran.json()[0]["id"].as_str().unwrap().parse().unwrap();
    let job = scene.valir.job(id).details().await.unwrap().unwrap();
    assert_eq!(
        (job.status, job.envelope.priority, job.envelope.max_attempts),
        (JobStatus::Scheduled, -3, 2)
    );
    scene.run(line).await.printed(&[&format!("the job {id} has this key")]);

    scene.valir.worker().queues(["ledger"]).start().await.unwrap();
    scene.run(&format!("retry {id}")).await.printed(&["Retried 1 job"]);
    scene.becomes(id, None).await;

    let pretty = finish(scene.command(&["enqueue", "note", "{\n  \"n\": 1\n}\n"]), "").await;
    pretty.printed(&["Enqueued "]);
    assert_eq!(payloads(&scene).await, ["{\n  \"n\": 1\n}"]);
}

#[tokio::test]
async fn files_and_pipes_give_the_same_exact_jobs_however_they_were_saved() {
    let scene = Scene::new().await;
    let jobs =
        [r#"{"to":"Zoë","n":340282366920938463463374607431768211455}"#, r#"{"x":0.10}"#, "null"];
    let utf16 = format!("\u{feff}{}\r\n", jobs.join("\r\n"));
    for input in [
        jobs.join("\n").into_bytes(),
        jobs.join("\r").into_bytes(),
        format!("\u{feff}{}\r\n", jobs.join("\r\n")).into(),
        format!("\n  {}  \n\t\n", jobs.join("\n\n")).into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, &input).unwrap();
        for line in [
            "enqueue note",
            "enqueue note -f -",
            &format!("enqueue note --file {}", file.path().display()),
        ] {
            scene.feed(line, &*input).await.printed(&["Enqueued 3 jobs."]);
            assert_eq!(payloads(&scene).await, jobs);
        }
    }
    scene.feed("enqueue note --any-json", "[1]\n2\n").await.printed(&["Enqueued 2 jobs."]);
    assert_eq!(payloads(&scene).await, ["[1]", "2"]);
    scene.feed("enqueue note", "{}\n".repeat(25_000)).await.printed(&["Enqueued 25,000 jobs."]);
    assert_eq!(scene.stats("default").await.ready, 25_000);
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_stored() {
    let scene = Scene::new().await;
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    let huge = format!(r#"{{"a":"{}"}}"#, "x".repeat(10 << 20));
    for (bad, why) in [
        (&b"{'n':1}"[..], "is not JSON: key must be a string at column 2"),
        (b"{} {}", "is not JSON: trailing characters"),
        (b"{\n\"n\": 1\n}", "`jq -c` puts each job on one line"),
        (br#"[{"n":1},{"n":2}]"#, "is an array"),
        (b"42", "is not an object"),
        (b"{\"to\":\"Zo\xeb\"}", "is not UTF-8"),
        (deep.as_bytes(), "recursion limit"),
        (huge.as_bytes(), "over the limit"),
    ] {
        let input = [b"{}\n".repeat(12_000), b"\n".into(), bad.into(), b"\n{}\n".into()].concat();
        let ran = scene.feed("enqueue note", input).await;
        ran.failed(2, &["line 12002 of standard input", why, "nothing was stored"]);
    }
    scene.run("enqueue note").await.failed(2, &["standard input is empty"]);
    scene.run("enqueue note {n:1}").await.failed(2, &["the payload is not JSON"]);
    scene.run("enqueue note -f absent.jsonl").await.failed(2, &["cannot read absent.jsonl"]);
    scene.run("enqueue note {} --delay 5").await.failed(2, &["unit"]);
    scene.run("enqueue note {} --queue=").await.failed(2, &["the queue name is empty"]);
    scene.feed("enqueue note --idempotency-key k", "{}\n{}").await.failed(2, &["is for one job"]);
    assert_eq!(payloads(&scene).await, [""; 0]);

    scene.server.call::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    scene.run("enqueue note {}").await.failed(3, &["out of memory"]);
}
