//! The verbs that change jobs and queues.

use std::{
    fs::File,
    io::{Read, Write},
};

use serde_json::json;
use valir::JobStatus;

use crate::scene::{HOUR, Scene, assert_says};

#[tokio::test]
async fn retry_takes_ids_or_conditions_and_means_dead_letters_unless_told() {
    let scene = Scene::new().await;
    let dead = scene.dead("mail", &["late 1", "late 2", "late 3", "full", "odd"]).await;
    let later = scene.note("mail", 0).delay(HOUR).await.unwrap().id;

    scene.run("retry").await.failed(2, &["required"]);
    scene.run(&format!("retry {0} {0}", dead[0])).await.printed(&["Retried 1 job."]);
    scene.run(&format!("retry {} {}", dead[0], dead[4])).await.failed(1, &["cannot retry 1 job"]);
    let cause = scene.run("errors --json").await.json()[0]["cause"].as_str().unwrap().to_owned();
    assert_eq!(
        scene.run(&format!("retry --cause {cause} --json")).await.json(),
        json!({ "changed": 2 })
    );
    scene.run("retry --queue mail").await.printed(&["Retried 1 job."]);
    assert_eq!(scene.status(later).await, Some(JobStatus::Scheduled));
    scene.run("retry --state scheduled").await.printed(&["Retried 1 job."]);
    assert_eq!(scene.stats("mail").await.ready, 6);
}

#[tokio::test]
async fn nothing_is_removed_without_consent() {
    let scene = Scene::new().await;
    let dead = scene.dead("mail", &["no", "no"]).await;
    let jobs = scene.ready("mail", 30).await;
    for (line, done, left) in [
        (&*format!("cancel {}", jobs[0]), "Cancelled 1 job.", (29, 2)),
        ("cancel --search 7}", "Cancelled 3 jobs.", (26, 2)),
        (&format!("delete {}", dead[0]), "Deleted 1 job.", (26, 1)),
        ("purge mail", "Purged 26 jobs.", (0, 1)),
        ("delete --state dead", "Deleted 1 job.", (0, 0)),
    ] {
        let before = scene.stats("mail").await;
        scene.feed(line, "y\n").await.failed(2, &["add `--yes`", "nothing was changed"]);
        assert_eq!(scene.stats("mail").await, before);
        scene.run(&format!("{line} --yes")).await.printed(&[done]);
        let after = scene.stats("mail").await;
        assert_eq!((after.ready, after.dead), left);
    }
    scene.run(&format!("cancel -y {}", jobs[0])).await.failed(1, &["not waiting or running"]);
}

#[tokio::test]
async fn a_terminal_is_asked_first_and_then_sees_a_progress_bar() {
    let scene = Scene::new().await;
    scene.ready("mail", 20_000).await;
    for (answer, code, left) in [("\n", 1, 20_000), ("y\n", 0, 0)] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let (mut keyboard, end) =
            (File::from(terminal.master), || terminal.slave.try_clone().unwrap());
        let mut command = scene.command(&["purge", "mail"]);
        let mut child =
            command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        keyboard.write_all(answer.as_bytes()).unwrap();
        // Other tests' children may have inherited the terminal, so its end is no sign.
        let mut screen = Vec::new();
        let last = if code == 0 { "Purged 20,000 jobs." } else { "nothing was changed" };
        drop((command, terminal.slave));
        while !String::from_utf8_lossy(&screen).contains(last) {
            let mut chunk = [0; 4096];
            let length = keyboard.read(&mut chunk).unwrap();
            screen.extend(&chunk[..length]);
        }
        assert_eq!(
            (child.wait().unwrap().code(), scene.stats("mail").await.ready),
            (Some(code), left)
        );
        let screen = String::from_utf8_lossy(&screen);
        assert_says(&screen, &[r#"Really purge 20,000 waiting jobs from "mail"?"#]);
        assert_eq!(screen.contains(" of 20,000, "), code == 0, "{screen}");
    }
}

#[tokio::test]
async fn pause_and_resume_take_several_queues_and_doubt_an_unknown_one() {
    let scene = Scene::new().await;
    scene.ready("mail", 1).await;
    let ran = scene.run("pause mail mial").await;
    ran.printed(&["Paused mail, mial."]);
    assert!(ran.err.contains(r#""mial" has no job"#) && !ran.err.contains(r#""mail""#));
    assert!(scene.stats("mail").await.paused);
    assert_eq!(
        scene.run("resume mail --json").await.json(),
        json!({ "queues": ["mail"], "paused": false })
    );
    assert!(!scene.stats("mail").await.paused);
}
