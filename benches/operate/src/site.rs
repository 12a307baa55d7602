//! A private Redis, and the real command serving its dashboard.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use redis::{FromRedisValue, InfoDict};
use ureq::{Agent, Body};

pub struct Site {
    pub url: String,
    dashboard: String,
    agent: Agent,
    _processes: [Process; 2],
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _it_may_have_ended = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Site {
    /// `VALIR_TEST_REDIS` names another program than `redis-server`.
    pub fn start() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let url = format!("redis://127.0.0.1:{port}");
        let mut redis =
            Command::new(std::env::var("VALIR_TEST_REDIS").unwrap_or("redis-server".into()));
        redis.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).stdout(Stdio::null());
        let redis = Process(redis.spawn().context("cannot start Redis")?);

        let mut serve = command(&url, "dashboard --json --listen 127.0.0.1:0")?;
        let mut serve =
            Process(serve.stdout(Stdio::piped()).spawn().context("build all binaries first")?);
        let mut line = String::new();
        BufReader::new(serve.0.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let said: serde_json::Value = serde_json::from_str(&line)?;
        let dashboard = said["url"].as_str().context("the dashboard gave no URL")?.into();
        let agent = Agent::config_builder().proxy(None).max_redirects(0).build().into();
        Ok(Self { url, dashboard, agent, _processes: [serve, redis] })
    }

    pub fn get(&self, page: &str) -> Result<String> {
        Ok(self
            .agent
            .get(format!("{}{page}", self.dashboard))
            .call()?
            .body_mut()
            .read_to_string()?)
    }

    /// Returns once the answer has begun.
    pub fn post(&self, query: &str) -> Result<Body> {
        let request = self.agent.post(format!("{}act?{query}", self.dashboard));
        Ok(request.header("sec-fetch-site", "same-origin").send_empty()?.into_body())
    }

    /// `doctor` ends with 1 here, since most queues have no worker.
    pub fn run(&self, line: &str) -> Result<()> {
        let output = command(&self.url, line)?.output()?;
        let is_fine =
            output.status.success() || (line == "doctor" && output.status.code() == Some(1));
        ensure!(is_fine, "{line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub fn redis<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        Ok(redis::cmd(words[0]).arg(&words[1..]).query(&mut redis::Client::open(&*self.url)?)?)
    }

    pub fn info<T: FromRedisValue>(&self, section: &str, field: &str) -> Result<T> {
        self.redis::<InfoDict>(&["INFO", section])?.get(field).context("INFO lacks a field")
    }

    /// The longest that a call has held Redis since this was last asked, if that was over 1 ms.
    pub fn longest_call(&self) -> Result<Duration> {
        let latest: Vec<Vec<redis::Value>> = self.redis(&["SLOWLOG", "GET", "-1"])?;
        self.redis::<()>(&[
            "CONFIG",
            "SET",
            "slowlog-log-slower-than",
            "1000",
            "slowlog-max-len",
            "100000",
        ])?;
        self.redis::<()>(&["SLOWLOG", "RESET"])?;
        let times =
            latest.into_iter().filter_map(|entry| u64::from_redis_value_ref(entry.get(2)?).ok());
        Ok(Duration::from_micros(times.max().unwrap_or(0)))
    }
}

fn command(url: &str, line: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("valir"));
    command.env_clear().env("VALIR_URL", url).args(line.split(' '));
    Ok(command)
}
