//! A headless Chromium that looks at one dashboard on loopback.

use std::process::Command;

use axum::Router;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;
use valir_tests::{PATIENCE, Process, eventually};

use crate::scene::Scene;

pub const PREFIX: &str = "/admin/background";

pub struct Browser {
    pub client: Client,
    origin: String,
    /// Chromium is on a pipe to it, and ends with it.
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub async fn at(scene: &Scene) -> Self {
        Self::of(scene.valir.dashboard().unprotected().router()).await
    }

    pub async fn of(dashboard: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().nest(PREFIX, dashboard)).into_future());

        let is_installed = Command::new("chromedriver").arg("--version").output().is_ok();
        assert!(is_installed, "chromedriver is missing; `./test` installs it, and chromium");
        let profile = TempDir::new().unwrap();
        let driver = Process::start(
            Command::new("chromedriver").arg("--port=0").env("TMPDIR", profile.path()),
        );
        let port = || {
            let output = driver.output();
            Some(output.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        };
        eventually("chromedriver listens", async || port().is_some()).await;
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--remote-debugging-pipe",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        let wanted = [("goog:chromeOptions".to_owned(), json!({ "args": arguments }))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(wanted.into_iter().collect());
        let client =
            builder.connect(&format!("http://127.0.0.1:{}", port().unwrap())).await.unwrap();
        Self { client, origin, _driver: driver, _profile: profile }
    }

    /// `path` follows the prefix.
    pub async fn open(&self, path: &str) {
        self.client.goto(&format!("{}{PREFIX}{path}", self.origin)).await.unwrap();
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// What the page says, with each run of white space as one space.
    pub async fn text(&self) -> String {
        let text = self
            .client
            .execute("return document.querySelector('main').innerText", Vec::new())
            .await;
        let text = text.unwrap_or_default();
        text.as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub async fn says(&self, parts: &[&str]) {
        self.until(async || {
            let text = self.text().await;
            let missing = parts.iter().find(|part| !text.contains(**part));
            missing.map_or(Ok(()), |part| Err(format!("{part:?} is not in: {text}")))
        })
        .await;
    }

    /// The first link or button that starts with this text.
    pub async fn press(&self, label: &str) {
        self.press_in("", label).await;
    }

    /// The same, in the row or the group of actions that has the text `part`.
    pub async fn press_in(&self, part: &str, label: &str) {
        let within = match part {
            "" => String::new(),
            part => format!("//*[self::tr or contains(@class, 'actions')][contains(., '{part}')]"),
        };
        let control = "*[self::a or self::button or self::summary]";
        self.click(&format!("{within}//{control}[starts-with(normalize-space(), '{label}')]"))
            .await;
    }

    pub async fn tick(&self, row: &str) {
        self.click(&format!("//tr[contains(., '{row}')]//input")).await;
    }

    /// Answers the question, and waits for the word on what was done.
    pub async fn confirm(&self, question: &str, outcome: &str) {
        self.says(&[question]).await;
        self.press("Yes, ").await;
        self.says(&[outcome]).await;
    }

    /// Types into whatever has the focus.
    pub async fn keys(&self, keys: &str) {
        self.client.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    /// A live page may replace the element between the search and the click.
    async fn click(&self, path: &str) {
        self.until(async || {
            let click = async { self.client.find(Locator::XPath(path)).await?.click().await };
            click.await.map_err(|error| format!("cannot click {path}: {error}"))
        })
        .await;
    }

    async fn until(&self, attempt: impl AsyncFn() -> Result<(), String>) {
        let start = std::time::Instant::now();
        while let Err(why) = attempt().await {
            assert!(start.elapsed() < PATIENCE, "{why}");
            tokio::time::sleep(std::time::Duration::from_millis(25)).await;
        }
    }
}
